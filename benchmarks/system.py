"""What the benchmarks share: the whole system as `mendflow up` starts it, and a plain client."""

import asyncio
import json
import subprocess
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import nats

from mendflow import BlockingClient
from tests.support.cluster import COMMAND, clean_environment


@dataclass
class Up:
    url: str
    folder: Path
    pid: int

    def deploy(self, text: str) -> None:
        path = self.folder / "workflow.yaml"
        path.write_text(text, encoding="utf-8")
        with BlockingClient(self.url) as client:
            client.deploy(path)

    def pids(self) -> dict[str, int]:
        with BlockingClient(self.url) as client:
            named = {one["pid"]: one["service"] for one in client.status()["services"]}
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return {"up": self.pid} | {named.get(int(pid), "nats"): int(pid) for pid in children}


@contextmanager
def up(tools: str = "", env: Mapping[str, str] | None = None) -> Iterator[Up]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "tools.py").write_text(tools, encoding="utf-8")
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [*COMMAND, "up", "--json", "--port=0", "--nats-port=0", "--tools=tools.py"],
                cwd=folder,
                env=clean_environment() | dict(env or {}),
                stdout=subprocess.PIPE,
                stderr=log,
            )
        try:
            announced = process.stdout.readline()
            if not announced:
                raise RuntimeError(f"mendflow did not start:\n{(folder / 'log').read_text()}")
            yield Up(json.loads(announced)["nats_url"], folder, process.pid)
        finally:
            process.terminate()
            process.wait()


def cpu_seconds(pid: int) -> float:
    # Linux's id for the clock of a whole process, whose ended threads still count.
    return time.clock_gettime((~pid << 3) | 2)


def megabytes(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


class PlainClient:
    """Publishes JSON and hears Results with nats-py alone."""

    def __init__(self, connection) -> None:
        self.connection = connection
        self._stream = connection.jetstream()
        self._results: dict[str, asyncio.Queue] = {}

    async def submit(self, workflow: str, inputs: dict) -> str:
        task = {"id": uuid.uuid4().hex, "workflow": workflow, "inputs": inputs}
        self._results[task["id"]] = asyncio.Queue()
        await self._stream.publish("mendflow.tasks.submit", json.dumps(task).encode())
        return task["id"]

    async def next_result(self, task: str) -> dict:
        return await self._results[task].get()

    async def run(self, workflow: str, inputs: dict) -> dict:
        return await self.next_result(await self.submit(workflow, inputs))

    async def hear(self, message) -> None:
        result = json.loads(message.data)
        if queue := self._results.get(result["id"]):
            queue.put_nowait(result)


@asynccontextmanager
async def plain_client(url: str) -> AsyncIterator[PlainClient]:
    async def ignore(error: Exception) -> None:
        """It reconnects by itself."""

    connection = await nats.connect(url.split(","), error_cb=ignore, reconnect_time_wait=0.2)
    client = PlainClient(connection)
    await connection.subscribe("mendflow.results.>", cb=client.hear)
    try:
        yield client
    finally:
        await connection.close()
