import pytest

from tests.support.mocks import MockServer


@pytest.fixture
def server():
    with MockServer() as server:
        yield server
