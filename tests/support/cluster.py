"""Real nats-server and service processes on loopback, each started and ended by its id.

with Cluster(tmp_path) as cluster:
    cluster.start("planner", "executor", tools=TOOLS)
    cluster.deploy(TEXT)
    assert cluster.client.run("name", {...}, timeout=30).status == "succeeded"
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from textwrap import dedent

from mendflow import BlockingClient, MendflowError
from mendflow.adapters.bus import channels
from mendflow.adapters.nats_binary import find_nats_server
from mendflow.adapters.processes import claim_port, end_with_parent
from mendflow.model.allocation import Nothing

COMMAND = [sys.executable, "-P", "-m", "mendflow_services"]
PATIENCE = 90


def free_port():
    return claim_port("127.0.0.1", 0)


def eventually(probe, seconds=PATIENCE, every=0.05):
    """Return what `probe` gives as soon as that is true."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(every)
    return found


def clean_environment():
    """Nothing from the developer's shell may point a test at another server."""
    prefixes = ("MENDFLOW_", "OTEL_", "OPENAI_")
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def mendflow(*arguments, cwd, env=None, timeout=PATIENCE):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=clean_environment() | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


class Cluster:
    """One broker with the default limits, or `nodes` of them with replicated streams."""

    def __init__(self, folder, *, env=None, nodes=1):
        self.folder = Path(folder)
        self.ports = [free_port() for _ in range(nodes)]
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports)
        self.http_port = free_port()
        self.env = {
            "MENDFLOW_NATS_URL": self.url,
            "MENDFLOW_DATA": str(self.folder / "data"),
            "MENDFLOW_PORT": str(self.http_port),
            "MENDFLOW_REPLICAS": str(nodes),
            **(env or {}),
        }
        self.brokers = [None] * nodes
        self.services = {}
        """The processes started for each service, dead ones too."""
        self._route_ports = [free_port() for _ in range(nodes)]
        self._stack = ExitStack()

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._stack as stack:
            self._log = stack.enter_context((self.folder / "services.log").open("a"))
            stack.callback(self._end_all)
            for node in range(len(self.ports)):
                self.start_broker(node)
            self.client = stack.enter_context(self.connected())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()
        print(self.log[-20_000:] if error[0] else "", end="")

    @property
    def log(self):
        return (self.folder / "services.log").read_text(errors="replace")

    def connected(self):
        return BlockingClient(self.url)

    def start_broker(self, node=0):
        command = [find_nats_server(print), "-js", "-a", "127.0.0.1", "-p", str(self.ports[node])]
        command += ["-sd", self.folder / f"nats{node}", "-l", self.folder / f"nats{node}.log"]
        if len(self.ports) > 1:
            routes = [f"nats://127.0.0.1:{port}" for port in self._route_ports]
            command += ["-n", f"n{node}", "--cluster_name", "test", "--cluster", routes[node]]
            command += ["--routes", ",".join(routes[:node] + routes[node + 1 :])]
        self.brokers[node] = self._spawn(command, {})
        eventually(lambda: is_listening(self.ports[node]))

    def spawn(self, service, *arguments, env=None, program=COMMAND):
        """Start a service without waiting for it."""
        process = self._spawn([*program, "serve", service, *arguments], env or {})
        self.services.setdefault(service, []).append(process)
        return process

    def start(self, *services, tools=None, flags=(), env=None):
        """Start services and wait for them. `tools` (Python source) and `flags` are executors'."""
        if tools:
            path = self.folder / f"tools{len(self.services.get('executor', []))}.py"
            path.write_text("import mendflow\n" + dedent(tools))
            flags = ["--tools", path, *flags]
        started = [
            self.spawn(name, *(flags if name == "executor" else ()), env=env) for name in services
        ]
        self.await_running(*started)
        return started[-1]

    def await_running(self, *processes):
        def are_running():
            assert all(one.poll() is None for one in processes), self.log
            log = self.log
            return all(
                re.search(rf"is running as process {one.pid}[\n\"]", log) for one in processes
            )

        eventually(are_running)
        if self.alive("planner"):
            eventually(self.board)

    def alive(self, service):
        return [one for one in self.services.get(service, []) if one.poll() is None]

    def board(self):
        with suppress(MendflowError):
            return self.on_bus(lambda bus: bus.ask(channels.BOARD, Nothing(), timeout=0.5))

    def on_bus(self, work):
        """Await `work(bus)` on the client's connection."""
        return self.client._portal.call(work, self.client._client._bus)

    def deploy(self, text):
        """The line `mendflow: 1` may be left out."""
        text = dedent(text)
        path = self.folder / "deployed.yaml"
        path.write_text(text if "mendflow: 1" in text else f"mendflow: 1\n{text}")
        return self.client.deploy(path)

    def cli(self, *arguments):
        return mendflow(*arguments, cwd=self.folder, env=self.env)

    def json(self, *arguments):
        done = self.cli(*arguments, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    @staticmethod
    def kill(process, number=signal.SIGKILL):
        process.send_signal(number)
        process.wait(PATIENCE)

    def _spawn(self, command, env):
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=clean_environment() | self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            preexec_fn=end_with_parent,
        )

    def _end_all(self):
        services = [one for started in self.services.values() for one in started]
        for process in [*services, *filter(None, self.brokers)]:
            self.kill(process)
