"""Runs NATS and the six services as child processes, and restarts any that dies."""

import asyncio
import fcntl
import json
import os
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import Bus, UnavailableError
from mendflow.adapters.bus.storage import STORE_FOLDER
from mendflow.adapters.nats_binary import find_nats_server
from mendflow.adapters.processes import claim_port
from mendflow.model import limits
from mendflow.model.allocation import Nothing
from mendflow.model.base import BadInputError, MendflowError
from mendflow.model.settings import Settings
from mendflow_services.child import Child, Say
from mendflow_services.ports import taking_port

SERVICES = ("planner", "executor", "monitor", "diagnoser", "repairer", "optimizer")
START_SECONDS = 120
STOP_SECONDS = 10
MAX_PAYLOAD = 8 * limits.MIB
# The planner watches the disk. NATS's own limit would be a share of what was free at its start,
# which after a restart may be less than it holds already.
NO_LIMIT = 2**50


@dataclass(frozen=True)
class System:
    nats_url: str
    http_url: str
    data: Path


@asynccontextmanager
async def run_system(
    settings: Settings,
    say: Say,
    *,
    env: Mapping[str, str] | None = None,
    output: IO[str] | None = None,
    alone_in: Path | None = None,
) -> AsyncIterator[System]:
    """Enter when all is ready; on leaving, no process is left. Their logs go to `output`.

    `alone_in` a folder, the services see neither our mendflow.toml nor our MENDFLOW_* variables.
    """
    data, output = settings.data.absolute(), output or sys.stderr
    async with AsyncExitStack() as stack:
        stack.enter_context(_locked(data))
        port = _free(settings.host, settings.port, "--port")
        children: list[Child] = []
        url = settings.nats_url
        if url is None:
            url, broker = await _start_broker(data, settings.nats_port, say, output)
            stack.push_async_callback(broker.stop, STOP_SECONDS)
            children.append(broker)
        passed_on = {
            "MENDFLOW_NATS_URL": url,
            "MENDFLOW_DATA": str(data),
            "MENDFLOW_PORT": str(port),
            "MENDFLOW_MODEL": settings.model or "",
        }
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not (alone_in and name.startswith("MENDFLOW_"))
        }
        env = {**inherited, **(env or {}), **passed_on}
        served = [Child(name, _serve(name, settings), env, output, alone_in) for name in SERVICES]
        for child in served:
            await child.start()
        stack.push_async_callback(_stop_all, served, settings.drain_seconds + STOP_SECONDS)
        children += served
        await _until_ready(settings.model_copy(update={"nats_url": url}), children, served)
        for child in children:
            stack.callback(asyncio.create_task(child.keep_alive(say)).cancel)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield System(url, f"http://{host}:{port}", data)


def _serve(name: str, settings: Settings) -> list[str]:
    # -P keeps files in the working folder from standing in for modules that we import.
    command = [sys.executable, "-P", "-m", "mendflow_services", "serve", name]
    tools = settings.tools if name == "executor" else []
    return [*command, *(f"--tools={path}" for path in tools)]


async def _stop_all(children: Sequence[Child], patience: float) -> None:
    await asyncio.gather(*(child.stop(patience) for child in children))


@asynccontextmanager
async def open_folder(data: Path, say: Say) -> AsyncIterator[Bus]:
    """The streams in a data folder, with no service at work on them."""
    with _locked(data):
        url, broker = await _start_broker(data.absolute(), 0, say, sys.stderr)
        try:
            async with aclosing(await Bus.connect(Settings(nats_url=url), "mendflow", 60)) as bus:
                yield bus
        finally:
            await broker.stop(STOP_SECONDS)


async def _start_broker(data: Path, port: int, say: Say, output: IO[str]) -> tuple[str, Child]:
    address = f"127.0.0.1:{_free('127.0.0.1', port, '--nats-port')}"
    program = await asyncio.to_thread(find_nats_server, say)
    config = {
        "listen": address,
        "max_payload": MAX_PAYLOAD,
        "log_file": str(data / "nats.log"),
        "jetstream": {"store_dir": str(data / STORE_FOLDER), "max_file_store": NO_LIMIT},
    }
    path = data / "nats.conf"
    try:
        path.write_text(json.dumps(config, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    except OSError as error:
        raise MendflowError(f"{path}: {error.strerror}; make room, or pass --data") from None
    broker = Child("NATS server", [str(program), "--config", str(path)], {}, output)
    await broker.start()
    return f"nats://{address}", broker


@contextmanager
def _locked(data: Path) -> Iterator[None]:
    try:
        data.mkdir(parents=True, exist_ok=True)
        lock = (data / "lock").open("w")
    except OSError as error:
        raise BadInputError(f"{data}: {error.strerror}; choose another with --data") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInputError(
                f"{data}: another `mendflow up` uses this folder; stop it, or pass --data"
            ) from None
        yield


def _free(host: str, port: int, flag: str) -> int:
    with taking_port(host, port, flag):
        return claim_port(host, port)


async def _until_ready(settings: Settings, children: list[Child], served: list[Child]) -> None:
    ready = asyncio.create_task(_answers(settings))
    exits = {asyncio.create_task(child.process.wait()): child for child in children}
    try:
        await asyncio.wait([ready, *exits], timeout=START_SECONDS, return_when="FIRST_COMPLETED")
        for exited, child in exits.items():
            if exited.done():
                problem = BadInputError if exited.result() == 2 else MendflowError
                log = settings.data / "nats.log" if child not in served else "the lines above"
                raise problem(f"the {child.name} did not start; see {log}")
        if not ready.done():
            raise MendflowError(f"not ready after {START_SECONDS} s; see the lines above")
        ready.result()
    finally:
        for task in (ready, *exits):
            task.cancel()


async def _answers(settings: Settings) -> None:
    """Return when every service is heard from, and a task would be assigned at once."""
    async with aclosing(await Bus.connect(settings, "mendflow-up", 30)) as bus:
        while True:
            with suppress(UnavailableError):
                roster = await bus.ask(channels.ROSTER, Nothing(), timeout=1)
                if {one.service for one in roster.services}.issuperset(SERVICES):
                    board = await bus.ask(channels.BOARD, Nothing(), timeout=0.3)
                    if board.executors:
                        return
            await asyncio.sleep(0.1)
