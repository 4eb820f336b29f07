"""Everything that mendflow keeps in NATS as one file, made of JetStream's own snapshots."""

import asyncio
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

from nats.js import api
from nats.js.errors import APIError
from pydantic import ValidationError

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.adapters.bus.provision import RESTORING, our_streams, readable_streams, require_format
from mendflow.adapters.bus.requests import Requests
from mendflow.model.base import BadInputError, Json, MendflowError, Record

_MANIFEST = "manifest.json"
_CHUNK_BYTES = 128 * 1024
_SECONDS_FOR_A_CHUNK = 120
# A later server's snapshot may have another layout, or settings that this one does not know.
_UNREADABLE = frozenset({10062, 10025})
# The system may be at work meanwhile. So a stream is copied before those that it leads to: a task
# before its ticket, a Result before the log that explains it, and a log before its version.
_FIRST = (layout.TASKS.name, layout.GOALS.name, layout.TICKETS.name)
_LAST = (layout.RUNS.name, "KV_mendflow_releases", "KV_mendflow_versions", f"OBJ_{layout.BLOBS}")

Say = Callable[[str], None]


class Manifest(Record):
    format: Literal[1] = 1
    at: float
    streams: dict[str, dict[str, Json]]
    """The `config` and `state` of each."""

    @property
    def messages(self) -> int:
        return sum(one["state"]["messages"] for one in self.streams.values())


async def back_up(bus: Bus, file: IO[bytes], say: Say) -> Manifest:
    """Whatever had been acknowledged when this began is in the backup."""
    names = {one.config.name or "" for one in await readable_streams(bus.js)}
    if layout.RUNS.name not in names:
        raise BadInputError("this NATS server holds nothing of mendflow's; check its address")
    between = sorted(names - {*_FIRST, *_LAST, f"OBJ_{layout.PASSING_BLOBS}"})
    manifest = Manifest(at=time.time(), streams={})
    with ZipFile(file, "w") as archive:
        for name in filter(names.__contains__, (*_FIRST, *between, *_LAST)):
            say(f"copying {name}")
            with archive.open(name, "w", force_zip64=True) as entry:
                manifest.streams[name] = await _snapshot(bus, name, entry)
        archive.writestr(_MANIFEST, manifest.model_dump_json())
    return manifest


async def _snapshot(bus: Bus, stream: str, into: IO[bytes]) -> dict[str, Json]:
    inbox = bus.client.new_inbox()
    chunks = await bus.client.subscribe(inbox)
    try:
        request = {"deliver_subject": inbox, "chunk_size": _CHUNK_BYTES}
        answer = await _ask(bus, f"SNAPSHOT.{stream}", request)
        while (chunk := await chunks.next_msg(_SECONDS_FOR_A_CHUNK)).data:
            into.write(chunk.data)
            if chunk.reply:
                await bus.client.publish(chunk.reply)
    finally:
        await chunks.unsubscribe()
    if (status := chunk.headers or {}).get("Status", "204") != "204":
        raise MendflowError(f"NATS broke off the copy of {stream} ({status}); try again")
    return {part: answer[part] for part in ("config", "state")}


def read_manifest(path: Path) -> Manifest:
    """Only of a backup that is whole, and of a format that this release reads."""
    try:
        with ZipFile(path) as archive:
            text = archive.read(_MANIFEST)
            if damaged := archive.testzip():
                raise BadInputError(f"{path}: its copy of {damaged} is damaged; use another backup")
        manifest = Manifest.model_validate_json(text)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}; name a backup file") from None
    except (BadZipFile, KeyError):
        raise BadInputError(f"{path}: this is not a whole backup; use another") from None
    except ValidationError:
        raise BadInputError(f"{path}: a later release made it; upgrade mendflow") from None
    for name, stream in manifest.streams.items():
        require_format(name, stream["config"].get("description"))
    return manifest


async def restore(bus: Bus, path: Path, manifest: Manifest, say: Say) -> None:
    """Services refuse to start until it has ended, and one that was cut short can be repeated."""
    present = await our_streams(bus.js)
    if present and RESTORING not in present:
        raise BadInputError(
            "mendflow has data here already, and nothing was changed; restore into an empty "
            "folder or NATS server, before any service starts"
        )
    for name in present - {RESTORING}:
        await bus.js.delete_stream(name)
    await bus.js.add_stream(name=RESTORING, subjects=["mendflow.restoring"])
    with ZipFile(path) as archive:
        for name, stream in manifest.streams.items():
            say(f"restoring {name}")
            try:
                with archive.open(name) as entry:
                    await _upload(bus, name, stream, entry)
            except APIError as error:
                if error.err_code not in _UNREADABLE:
                    raise
                raise MendflowError(
                    f"{path}: this NATS server cannot take its copy of {name} ({cause_of(error)}); "
                    "restore it into a server that is no older than the one that made it"
                ) from None
    await bus.js.delete_stream(RESTORING)


async def _upload(bus: Bus, name: str, stream: dict[str, Json], snapshot: IO[bytes]) -> None:
    config = stream["config"] | {"num_replicas": bus.replicas}
    target = (await _ask(bus, f"RESTORE.{name}", stream | {"config": config}))["deliver_subject"]
    while chunk := await asyncio.to_thread(snapshot.read, _CHUNK_BYTES):
        if refusal := (await bus.client.request(target, chunk, _SECONDS_FOR_A_CHUNK)).data:
            raise MendflowError(f"NATS refused {name} ({refusal.decode()}); make room")
    await Requests(bus.client, _SECONDS_FOR_A_CHUNK).make(target, b"")


async def _ask(bus: Bus, action: str, request: Json) -> Json:
    subject = f"{api.DEFAULT_PREFIX}.STREAM.{action}"
    return await bus.requests.make(subject, json.dumps(request).encode())
