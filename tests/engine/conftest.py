from functools import partial

import pytest

from tests.engine.world import World
from tests.support.mocks import MockServer
from tests.support.running import run_yaml


@pytest.fixture
def world():
    return World()


@pytest.fixture
def run(world):
    return partial(run_yaml, tools=world.tools)


@pytest.fixture
def server():
    with MockServer() as mock:
        yield mock
