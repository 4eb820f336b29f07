"""Backup and restore, dead letters, short storage, probes, logs and the doctor."""

import json
import zipfile

import httpx
import pytest

from mendflow import MendflowError
from mendflow.adapters.bus import channels, layout
from mendflow.model.messages import DeadLetter
from tests.support.cluster import COMMAND, PATIENCE, Cluster, eventually, free_port, mendflow

ASK = """
name: ask
inputs: {text: {type: string}}
steps:
  ask: {kind: approval, ask: "Go on?"}
outputs: {size: "${{ len(inputs.text) if steps.ask.approved else 0 }}"}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(
        tmp_path_factory.mktemp("operations"), env={"MENDFLOW_LOG_FORMAT": "json"}
    ) as cluster:
        cluster.probe_port = free_port()
        cluster.start("planner", "executor", flags=["--probe-port", cluster.probe_port])
        cluster.deploy(ASK)
        yield cluster


def waiting(cluster, task, text="ab"):
    cluster.client.submit("ask", {"text": text}, id=task)
    eventually(lambda: cluster.board().parked)


def approved(cluster, task):
    cluster.client.approve("ask", task, "ask")
    return cluster.client.wait("ask", task, timeout=PATIENCE)


def test_a_backup_of_a_running_system_is_restored_whole(cluster, tmp_path):
    waiting(cluster, "done")
    done = approved(cluster, "done")
    waiting(cluster, "open", "x" * 2_000_000)
    backup = tmp_path / "all.zip"
    assert cluster.cli("backup", backup).returncode == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    approved(cluster, "open")
    assert "has data here already" in cluster.cli("restore", backup).stderr

    with Cluster(tmp_path / "elsewhere") as other:
        assert other.cli("restore", backup).returncode == 0
        other.start("planner", "executor")
        assert other.client.result("ask", "done") == done
        assert approved(other, "open").outputs == {"size": 2_000_000}
    assert mendflow("restore", backup, "--data", "folder", cwd=tmp_path).returncode == 0

    (tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-100])
    with zipfile.ZipFile(tmp_path / "later.zip", "w") as later:
        later.writestr("manifest.json", '{"format": 2, "at": 0, "streams": {}}')
    for name, words in (("cut.zip", "not a whole backup"), ("later.zip", "a later release")):
        refused = mendflow("restore", name, cwd=tmp_path)
        assert (refused.returncode, words in refused.stderr) == (2, True)


def test_a_dead_letter_is_listed_and_replayed_or_dropped(cluster):
    def bury(consumer):
        task = json.dumps({"id": "lazarus", "workflow": "ask", "inputs": {"text": "abc"}})
        letter = DeadLetter(
            subject=channels.SUBMIT.subject,
            service="planner",
            error="RuntimeError()",
            body=task,
            consumer=consumer,
            delivery=f"$JS.ACK.{layout.TASKS.name}.{consumer}.5.9.9.1.0",
        )
        cluster.on_bus(lambda bus: bus.send(channels.DEAD, letter, service="planner"))

    bury("planner-Task")
    bury("planner-Gone")
    assert [one["outcome"] for one in cluster.json("dead", "--replay")] == ["handled", "kept"]
    eventually(lambda: cluster.board().parked)
    assert approved(cluster, "lazarus").outputs == {"size": 3}
    findings = {one["check"]: one["status"] for one in cluster.json("doctor")}
    assert [findings[name] for name in ("planner", "monitor", "dead letters")] == [
        "ok",
        "warning",
        "warning",
    ]
    [left] = cluster.json("dead")
    assert cluster.json("dead", left["number"], "--drop")[0]["outcome"] == "dropped"
    assert cluster.json("dead") == []


def test_short_storage_refuses_new_tasks_and_lets_open_ones_end(tmp_path):
    """The disk's free space is made up; all else is real."""
    (tmp_path / "data" / "nats").mkdir(parents=True)
    (tmp_path / "planner.py").write_text(
        "import os, shutil, sys, types\n"
        "from mendflow_services.cli.main import main\n"
        "free = lambda: 1e6 if os.path.exists('full') else 1e9\n"
        "shutil.disk_usage = lambda path: types.SimpleNamespace(free=free(), total=1e10)\n"
        "sys.exit(main())\n"
    )

    def refusal():
        try:
            cluster.client.submit("nowhere")
        except MendflowError as error:
            return str(error)

    with Cluster(tmp_path) as cluster:
        cluster.spawn("planner", program=[COMMAND[0], "planner.py"])
        cluster.start("executor")
        cluster.deploy(ASK)
        waiting(cluster, "open")
        (tmp_path / "full").touch()
        assert "out of storage" in eventually(refusal, every=0.3)
        assert approved(cluster, "open").status == "succeeded"
        (tmp_path / "full").unlink()
        eventually(lambda: not refusal(), every=0.3)


def test_a_service_answers_probes_and_logs_each_run_with_its_trace(cluster):
    for path in ("healthz", "readyz"):
        assert httpx.get(
            f"http://127.0.0.1:{cluster.probe_port}/{path}", trust_env=False
        ).is_success
    waiting(cluster, "logged")
    result = approved(cluster, "logged")
    [line] = eventually(lambda: [one for one in cluster.log.splitlines() if result.trace_id in one])
    assert (json.loads(line)["service"], json.loads(line)["run"]) == ("executor", result.run)


def test_the_doctor_says_when_there_is_no_nats(tmp_path):
    env = {"MENDFLOW_NATS_URL": f"nats://127.0.0.1:{free_port()}"}
    done = mendflow("doctor", cwd=tmp_path, env=env)
    assert (done.returncode, "start it with `mendflow up`" in done.stdout) == (1, True)
