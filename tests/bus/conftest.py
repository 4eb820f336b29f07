import pytest

from tests.support.cluster import Cluster
from tests.support.mocks import MockServer

TOOLS = """
import asyncio, os, time

@mendflow.tool(effect="read")
def blob(size: int) -> str:
    return "x" * size

@mendflow.tool(effect="read")
def pid() -> int:
    return os.getpid()
"""


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """A planner and an executor for a whole module, whose tests use workflows of their own."""
    env = {"MENDFLOW_SECRET_SHOP": "s3cret/key+1"}
    with Cluster(tmp_path_factory.mktemp("system"), env=env) as cluster:
        cluster.start("planner", "executor", tools=TOOLS)
        yield cluster


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def shop():
    with MockServer() as server:
        yield server
