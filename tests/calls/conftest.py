import pytest

from tests.support.mocks import MockServer


@pytest.fixture
def server():
    with MockServer() as server:
        yield server


@pytest.fixture
def endpoint(server, monkeypatch):
    """The server, as the provider of litellm's OpenAI models."""
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    return server
