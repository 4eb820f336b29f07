import re

import pytest

from tests.healing.desk import SECRET, Desk
from tests.support.cluster import Cluster
from tests.support.mocks import MockServer


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    env = {"MENDFLOW_SECRET_SHOP": SECRET, "MENDFLOW_REPAIR_SECONDS": "10"}
    with Cluster(tmp_path_factory.mktemp("healing"), env=env) as cluster:
        cluster.start("planner", "executor", "diagnoser", "diagnoser", "repairer")
        yield cluster
        assert "Traceback" not in cluster.log, cluster.log


@pytest.fixture
def shop():
    with MockServer() as shop:
        yield shop


@pytest.fixture
def desk(cluster, shop, request):
    return Desk(cluster, shop, re.sub(r"\W+", "-", request.node.name.lower())[5:50].strip("-_"))
