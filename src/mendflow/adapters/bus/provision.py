"""Creates the streams and object stores that are missing, and refuses those of a later format."""

from nats.js import JetStreamContext, api
from nats.js.errors import BucketNotFoundError, NotFoundError

from mendflow.adapters.bus import layout
from mendflow.model.base import MendflowError

DESCRIPTION = "mendflow format "
DUPLICATE_SECONDS = 120


async def provision(js: JetStreamContext, replicas: int) -> None:
    for stream in layout.STREAMS:
        try:
            _require_format(await js.stream_info(stream.name))
        except NotFoundError:
            await js.add_stream(_config(stream, replicas))
    stores = {
        layout.BLOBS: None,
        layout.COLLECTIONS: None,
        layout.PASSING_BLOBS: layout.PASSING_BLOB_SECONDS,
    }
    for name, ttl in stores.items():
        try:
            await js.object_store(name)
        except BucketNotFoundError:
            await js.create_object_store(name, ttl=ttl, replicas=replicas, description=_marked())


async def provision_bucket(js: JetStreamContext, name: str, replicas: int) -> None:
    try:
        _require_format(await js.stream_info(f"KV_{name}"))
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


def _require_format(info: api.StreamInfo) -> None:
    found = (info.config.description or "").removeprefix(DESCRIPTION)
    if found.isdigit() and int(found) > layout.FORMAT:
        raise MendflowError(
            f"the stream {info.config.name} has format {found}, and this release reads up to "
            f"{layout.FORMAT}; upgrade mendflow, or point it at another NATS server"
        )
