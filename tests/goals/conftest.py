import httpx
import pytest

from tests.goals.office import TOOLS
from tests.support.cluster import PATIENCE, Cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("goals")
    with Cluster(folder, env={"MENDFLOW_AGENT_REST_SECONDS": "3600"}) as cluster:
        cluster.start("planner", "executor", "monitor", tools=TOOLS)
        yield cluster
        assert "Traceback" not in cluster.log, cluster.log


@pytest.fixture(scope="module")
def http(cluster):
    address = f"http://127.0.0.1:{cluster.http_port}"
    with httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client:
        yield client
