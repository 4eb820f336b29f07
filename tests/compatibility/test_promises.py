"""Programs written for a release keep working, and what it stored opens whole."""

import shutil
import tarfile

import pytest

from mendflow.testing import replay
from tests.compatibility.stored import HERE
from tests.compatibility.surface import released, surface
from tests.support.cluster import PATIENCE, Cluster, eventually


def test_nothing_that_was_released_is_gone_and_nothing_is_added_unawares():
    assert sorted(released() - surface()) == []
    assert sorted(surface() - released()) == [], "run `python -m tests.compatibility.surface`"


@pytest.mark.parametrize("archive", sorted(HERE.glob("*.tar.xz")), ids=lambda path: path.name)
@pytest.mark.parametrize("source", ["folder", "backup"])
def test_what_a_release_stored_opens_whole(archive, source, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, filter="data")
    assert replay(tmp_path / "deployed.yaml", tmp_path / "run.json").outputs["total"] == 1
    if source == "backup":
        for name in ("nats0", "data"):
            shutil.rmtree(tmp_path / name)
    with Cluster(tmp_path, env={"MENDFLOW_RETENTION_DAYS": "100000"}) as cluster:
        if source == "backup":
            cluster.json("restore", "backup.zip")
        cluster.start("planner", "executor", "monitor")
        client = cluster.client
        assert client.result("orders", "t2").outputs == {"total": 2, "asked": False}
        eventually(lambda: len(client.sql("SELECT run FROM runs")) == 5)
        (incident,) = client.incidents()
        assert incident["workflow"] == "orders"
        assert client.experiment(client.experiments()[0]["id"])["report"]["workflow"] == "orders"

        client.approve("orders", "waiting", "ask")
        assert client.wait("orders", "waiting", timeout=PATIENCE).outputs["asked"] is True
        client.promote("orders", 2)
        # Promoting finishes the run only while the archive is young; this holds at any age.
        cluster.json("retry", incident["id"])
        eventually(
            lambda: client.result("orders", "broken").outputs == {"total": 7, "asked": False}
        )
