"""`mendflow up` and `mendflow demo`, as a person starts and stops them."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager

from mendflow import BlockingClient
from mendflow_services.supervisor import SERVICES
from tests.support.cluster import COMMAND, clean_environment, eventually, is_listening, mendflow

WORKFLOW = (
    "mendflow: 1\nname: w\nsteps:\n  a: {kind: tool, use: one}\noutputs: {a: '${{ steps.a }}'}"
)
TOOLS = "import mendflow\n@mendflow.tool\ndef one() -> int:\n    print('noise')\n    return 1\n"
ANY_PORTS = ("--port=0", "--nats-port=0")


@contextmanager
def up(folder):
    command = [*COMMAND, "up", "--json", *ANY_PORTS, "--data=my data", "--tools=tools.py"]
    with subprocess.Popen(
        command, cwd=folder, env=clean_environment(), stdout=subprocess.PIPE
    ) as process:
        try:
            yield process, json.loads(process.stdout.readline())["nats_url"]
        finally:
            process.kill()


def pids(client):
    return {one["service"]: one["pid"] for one in client.status()["services"]}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and b"Z" not in state


def test_up_restarts_what_dies_keeps_its_data_and_leaves_no_process(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "w.yaml").write_text(WORKFLOW)
    with up(tmp_path) as (process, url):
        with BlockingClient(url) as client:
            first = pids(client)
            assert first.keys() == set(SERVICES)
            assert len(set(first.values())) == len(SERVICES)
            client.deploy(tmp_path / "w.yaml")
            os.kill(first["executor"], signal.SIGKILL)
            assert client.run("w", id="t", timeout=90).outputs == {"a": 1}
            eventually(lambda: len(client.status()["services"]) == len(SERVICES))
            started = pids(client)
        twin = mendflow("up", *ANY_PORTS, "--data=my data", cwd=tmp_path)
        assert (twin.returncode, "another `mendflow up`" in twin.stderr) == (2, True)

        process.send_signal(signal.SIGINT)
        assert process.wait(90) == 0
        assert process.stdout.read() == b""
    assert not any(map(is_running, started.values()))
    assert not is_listening(int(url.rpartition(":")[2]))

    with up(tmp_path) as (_, url), BlockingClient(url) as client:
        assert client.result("w", "t").outputs == {"a": 1}
        assert client.sql("SELECT status FROM runs") == [{"status": "succeeded"}]
        assert client.run("w", timeout=90).version == 1
        started = pids(client)
    eventually(lambda: not any(map(is_running, started.values())))


def test_up_names_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = mendflow("up", "--port=0", f"--nats-port={port}", cwd=tmp_path)
    assert done.returncode == 2
    assert f"{port}: Address already in use; choose another with --nats-port" in done.stderr


def test_up_stops_if_the_tools_cannot_be_loaded(tmp_path):
    (tmp_path / "tools.py").write_text("import nothing_like_this\n")
    done = mendflow("up", *ANY_PORTS, "--tools=tools.py", cwd=tmp_path)
    assert done.returncode == 2
    assert "tools.py:1" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_demo_heals_and_pays_nobody_twice(tmp_path):
    (tmp_path / "mendflow.toml").write_text('tools = ["absent.py"]\n')
    done = mendflow("demo", "--json", cwd=tmp_path, timeout=170)
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    assert outcome["healed"] == outcome["failed"] == 4
    assert set(outcome["refunds"].values()) == {1}
    [incident] = outcome["incidents"]
    assert (incident["runs"], incident["repair"]) == (4, {"verdict": "verified", "version": 2})
    assert incident["diagnosis"]["cause"] == "interface_mismatch"
    assert "recordings of" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mendflow.toml"]
