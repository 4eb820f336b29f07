"""Check this machine and the running system, and say what to do about anything that is wrong."""

import argparse
import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing, redirect_stdout
from typing import Literal, NamedTuple

from mendflow.adapters.bus import layout, storage
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus
from mendflow.adapters.bus.dead_letters import read_dead_letters
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.adapters.bus.provision import readable_streams
from mendflow.adapters.bus.status import read_status
from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.nats_binary import OLDEST_VERSION
from mendflow.adapters.runtime import open_runtime
from mendflow.formats.settings_file import load_settings
from mendflow.model.base import MendflowError
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings
from mendflow_services.cli import console
from mendflow_services.supervisor import SERVICES

_RUNS_NEED = ("planner", "executor")


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "error"]
    message: str


def configure(parser: argparse.ArgumentParser) -> None:
    console.add_tools_flag(parser)


def main(args: argparse.Namespace) -> int:
    # What tools print must not get into the report.
    with redirect_stdout(sys.stderr):
        findings = asyncio.run(_examine(load_settings(tools=args.tools)))
    if args.json:
        console.print_json([one._asdict() for one in findings])
    else:
        console.print_table(("check", "status", ""), findings)
    return int(any(one.status == "error" for one in findings))


async def _examine(settings: Settings) -> list[Finding]:
    findings = []
    for part, checks in (("tools", _this_machine), ("nats", _the_system)):
        try:
            async for finding in checks(settings):
                findings.append(finding)
        except MendflowError as error:
            findings.append(Finding(part, "error", str(error)))
        except BUS_ERRORS as error:
            message = f"JetStream does not answer ({cause_of(error)}); start NATS with it turned on"
            findings.append(Finding(part, "error", message))
    return findings


async def _this_machine(settings: Settings) -> AsyncIterator[Finding]:
    async with open_runtime(settings, FolderLibrary([])) as runtime:
        yield Finding("tools", "ok", f"{len(runtime.tools)} loaded")
        try:
            await runtime.sandbox.run("python", "def main():\n    return 1", {}, 60)
        except StepError as error:
            yield Finding("sandbox", "warning", f"code steps would fail here: {error}")
        else:
            is_safe = settings.sandbox == "required"
            said = "code steps run" if is_safe else "it is set to `unsafe`; run only code you trust"
            yield Finding("sandbox", "ok" if is_safe else "warning", said)


async def _the_system(settings: Settings) -> AsyncIterator[Finding]:
    async with aclosing(await Bus.connect(settings, "mendflow-doctor")) as bus:
        version = bus.client.connected_server_version
        said = f"version {version.major}.{version.minor}.{version.patch}"
        if (version.major, version.minor) < OLDEST_VERSION:
            yield Finding("nats", "error", f"{said} is too old; use 2.9 or later")
            return
        yield Finding("nats", "ok", said)
        streams = {one.config.name: one for one in await readable_streams(bus.js)}
        if layout.RUNS.name not in streams:
            yield Finding("streams", "error", "there are none; start the services, which make them")
            return
        replicas = [
            peer for one in streams.values() if one.cluster for peer in one.cluster.replicas or ()
        ]
        if behind := sorted({peer.name or "" for peer in replicas if peer.offline}):
            yield Finding(
                "streams", "warning", f"{', '.join(behind)} is away; bring that server back"
            )
        else:
            copies = min(one.config.num_replicas or 1 for one in streams.values())
            yield Finding("streams", "ok", f"{len(streams)}, kept on {copies} server(s)")
        yield await _storage(bus, settings)
        async for finding in _services(bus):
            yield finding
        dead = len(await read_dead_letters(bus))
        said = f"{dead} message(s) were set aside; see `mendflow dead`" if dead else "none"
        yield Finding("dead letters", "warning" if dead else "ok", said)


async def _storage(bus: Bus, settings: Settings) -> Finding:
    if await storage.is_closed(bus):
        return Finding(
            "storage", "error", "new tasks are refused; free disk space or raise NATS's limit"
        )
    if room := await storage.room_left(bus, settings):
        return Finding("storage", "ok", f"{room.free:,.0f} MB is free")
    return Finding(
        "storage", "warning", "what is left cannot be seen; give the NATS account a `max_file`"
    )


async def _services(bus: Bus) -> AsyncIterator[Finding]:
    status = await read_status(bus)
    alive = Counter(one["service"] for one in status["services"])
    for name in SERVICES:
        if alive[name]:
            yield Finding(name, "ok", f"{alive[name]} running")
        else:
            fix = f"none is running; start one with `mendflow serve {name}`"
            yield Finding(name, "error" if name in _RUNS_NEED else "warning", fix)
    for one in status.get("waiting", ()):
        yield Finding(
            "runs", "warning", f"{one['runs']:,} of {one['workflow']} wait: {one['reason']}"
        )
