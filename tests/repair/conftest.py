import pytest

from tests.support.mocks import MockServer


@pytest.fixture
def server():
    with MockServer() as server:
        yield server


@pytest.fixture(autouse=True)
def no_generator_fails(caplog):
    yield
    failed = [one for one in caplog.get_records("call") if one.name.startswith("mendflow.repair")]
    assert not failed, failed[0].exc_text
