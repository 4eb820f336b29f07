"""Creates the streams and object stores that are missing, and refuses those of a later format."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from nats.js import api
from nats.js.errors import APIError, NotFoundError

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.jetstream import JetStream, cause_of
from mendflow.model.base import BadInputError, MendflowError

T = TypeVar("T")

DESCRIPTION = "mendflow format "
DUPLICATE_SECONDS = 120
OURS = re.compile(r"MENDFLOW_|(KV|OBJ)_mendflow_")
# This stream exists from the start of a restore until its end.
RESTORING = "MENDFLOW_RESTORING"

_EARLY_TRIES = (0.5, 1)
# The refusals that waiting does not cure, by JetStream's code.
_REMEDIES: dict[int | None, str] = {
    10027: "raise the NATS account's `max_streams`",
    10065: "remove the other stream, or give mendflow a NATS account of its own",
    10074: "set `replicas` (MENDFLOW_REPLICAS) to 1, or name a cluster in MENDFLOW_NATS_URL",
    10113: "turn off the NATS account's `max_bytes_required`",
}


async def provision(js: JetStream, replicas: int) -> None:
    present = await our_streams(js)
    if RESTORING in present:
        raise MendflowError(
            "a backup is being restored here, or that was cut short; "
            "wait for `mendflow restore`, or run it again"
        )
    await _readable(js, present)
    stores = {
        layout.BLOBS: None,
        layout.COLLECTIONS: None,
        layout.CHECKPOINTS: None,
        layout.PASSING_BLOBS: layout.PASSING_BLOB_SECONDS,
    }
    store = partial(js.create_object_store, replicas=replicas, description=_marked())
    makers: dict[str, Callable[[], Awaitable[object]]] = {
        **{one.name: partial(js.add_stream, _config(one, replicas)) for one in layout.STREAMS},
        **{f"OBJ_{name}": partial(store, name, ttl=ttl) for name, ttl in stores.items()},
    }
    # Together, since in a cluster each of them waits for an election.
    await _all(_create(name, make) for name, make in makers.items() if name not in present)


async def our_streams(js: JetStream) -> set[str]:
    """The name of every stream, bucket and object store of mendflow's, be it offline."""
    return set(filter(OURS.match, await js.stream_names()))


async def readable_streams(js: JetStream) -> list[api.StreamInfo]:
    """All of ours, or an error. One of a later format is refused."""
    return await _readable(js, await our_streams(js))


async def _readable(js: JetStream, names: set[str]) -> list[api.StreamInfo]:
    async def describe(name: str) -> api.StreamInfo:
        try:
            return await _through_election(partial(js.stream_info, name))
        except (APIError, TimeoutError) as error:
            raise ConnectionError(f"the stream {name} is away ({cause_of(error)})") from None

    ours = await _all(map(describe, sorted(names)))
    for info in ours:
        require_format(info.config.name, info.config.description)
    return ours


async def provision_bucket(js: JetStream, name: str, replicas: int) -> None:
    try:
        await _through_election(partial(js.stream_info, f"KV_{name}"))
    except NotFoundError:
        make = partial(js.create_key_value, bucket=name, replicas=replicas, description=_marked())
        await _create(f"KV_{name}", make)


async def _create(stream: str, make: Callable[[], Awaitable[object]]) -> None:
    try:
        await _through_election(make)
    except APIError as error:
        if error.err_code not in _REMEDIES:
            raise
        raise BadInputError(
            f"the stream {stream} cannot be made ({cause_of(error)}); {_REMEDIES[error.err_code]}"
        ) from None


async def _through_election(request: Callable[[], Awaitable[T]]) -> T:
    """A request that meets a stream with no leader yet is dropped, so it is soon sent again."""
    for seconds in _EARLY_TRIES:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await request()
    return await request()


async def _all(requests: Iterable[Awaitable[T]]) -> list[T]:
    """Unlike a plain `gather`, this leaves none running when it raises."""
    answers = []
    for answer in await asyncio.gather(*requests, return_exceptions=True):
        if isinstance(answer, BaseException):
            raise answer
        answers.append(answer)
    return answers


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
