import math
from functools import partial

import pytest

from mendflow.engine import strands
from tests.engine.world import World
from tests.support.mocks import MockServer
from tests.support.running import run_yaml


@pytest.fixture(autouse=True)
def no_time_slices(monkeypatch):
    """The order of strands must not depend on how busy the machine is."""
    monkeypatch.setattr(strands, "TIME_SLICE_SECONDS", math.inf)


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
