"""Writes a small data folder, as a user of this release would have one.

`python -m tests.compatibility.stored NAME` adds NAME.tar.xz here. Run it for each release that
changes a stored format, and never replace an earlier one.
"""

import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from mendflow.testing import record
from tests.support.cluster import PATIENCE, Cluster, eventually

HERE = Path(__file__).parent
WORKFLOW = """\
mendflow: 1
name: orders
inputs:
  order: {type: object}
steps:
  large: {kind: switch, cases: {"yes": "inputs.order.total > 100"}}
  ask: {kind: approval, after: [large.yes], ask: Go on?}
outputs:
  total: ${{ inputs.order.total }}
  asked: ${{ first(steps.ask) is not None }}
"""
KEPT = ("nats0", "data/analytics.duckdb", "deployed.yaml", "run.json", "backup.zip")


def write(archive):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with Cluster(scratch) as cluster:
            cluster.start("planner", "executor", "monitor", "diagnoser", "repairer", "optimizer")
            client = cluster.client
            cluster.deploy(WORKFLOW)
            for number in range(3):
                client.run(
                    "orders", {"order": {"total": number}}, id=f"t{number}", timeout=PATIENCE
                )
            client.submit("orders", {"order": {"total": 500}}, id="waiting")
            client.run("orders", {"order": {"sum": {"total": 7}}}, id="broken", timeout=PATIENCE)
            eventually(lambda: len(client.versions("orders")) == 2)
            eventually(lambda: len(client.sql("SELECT run FROM runs")) == 5)
            experiment = client.start_experiment("orders")["id"]
            eventually(lambda: client.experiment(experiment)["ended_at"])
            cluster.json("backup", "backup.zip")
            record("deployed.yaml", {"order": {"total": 1}}, to="run.json")
            for process in [
                *(one for some in cluster.services.values() for one in some),
                *cluster.brokers,
            ]:
                process.terminate()
                process.wait()
        with tarfile.open(archive, "x:xz") as tar:
            for name in KEPT:
                tar.add(name, filter=lambda one: one.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    write(HERE.absolute() / f"{sys.argv[1]}.tar.xz")
