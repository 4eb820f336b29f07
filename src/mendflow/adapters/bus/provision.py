"""Creates the streams and object stores that are missing, and refuses those of a later format."""

import re

from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from mendflow.adapters.bus import layout
from mendflow.model.base import MendflowError

DESCRIPTION = "mendflow format "
DUPLICATE_SECONDS = 120
OURS = re.compile(r"MENDFLOW_|(KV|OBJ)_mendflow_")
# This stream exists from the start of a restore until its end.
RESTORING = "MENDFLOW_RESTORING"


async def provision(js: JetStreamContext, replicas: int) -> None:
    present = {info.config.name for info in await readable_streams(js)}
    if RESTORING in present:
        raise MendflowError(
            "a backup is being restored here, or that was cut short; "
            "wait for `mendflow restore`, or run it again"
        )
    for stream in layout.STREAMS:
        if stream.name not in present:
            await js.add_stream(_config(stream, replicas))
    stores = {
        layout.BLOBS: None,
        layout.COLLECTIONS: None,
        layout.CHECKPOINTS: None,
        layout.PASSING_BLOBS: layout.PASSING_BLOB_SECONDS,
    }
    for name, ttl in stores.items():
        if f"OBJ_{name}" not in present:
            await js.create_object_store(name, ttl=ttl, replicas=replicas, description=_marked())


async def readable_streams(js: JetStreamContext) -> list[api.StreamInfo]:
    """Every stream, bucket and object store of mendflow's. One of a later format is refused."""
    found: list[api.StreamInfo] = []
    while page := await js.streams_info(offset=len(found)):
        found += page
    ours = [info for info in found if OURS.match(info.config.name or "")]
    for info in ours:
        require_format(info.config.name, info.config.description)
    return ours


async def provision_bucket(js: JetStreamContext, name: str, replicas: int) -> None:
    try:
        await js.stream_info(f"KV_{name}")
    except NotFoundError:
        await js.create_key_value(bucket=name, replicas=replicas, description=_marked())


def _config(stream: layout.Stream, replicas: int) -> api.StreamConfig:
    queue = stream.work_queue
    return api.StreamConfig(
        name=stream.name,
        description=_marked(),
        subjects=list(stream.subjects),
        retention=api.RetentionPolicy.WORK_QUEUE if queue else api.RetentionPolicy.LIMITS,
        discard=api.DiscardPolicy.NEW if queue else api.DiscardPolicy.OLD,
        max_msgs=layout.QUEUE_MESSAGES if queue else -1,
        max_msgs_per_subject=1 if stream.latest_only else -1,
        max_age=stream.max_age,
        duplicate_window=DUPLICATE_SECONDS,
        storage=api.StorageType.FILE,
        num_replicas=replicas,
    )


def _marked() -> str:
    return f"{DESCRIPTION}{layout.FORMAT}"


def require_format(stream: str | None, description: str | None) -> None:
    found = (description or "").removeprefix(DESCRIPTION)
    if found.isdigit() and int(found) > layout.FORMAT:
        raise MendflowError(
            f"the stream {stream} has format {found}, and this release reads up to "
            f"{layout.FORMAT}; upgrade mendflow, or point it at another NATS server"
        )
