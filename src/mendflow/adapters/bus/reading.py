"""Reading streams: a subject's last message, all that match a filter, or all as they come."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass

from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, patiently
from mendflow.adapters.bus.jetstream import NO_SUCH_MESSAGE
from mendflow.adapters.bus.layout import M

# A consumer costs about as much to set up as this many single reads.
SINGLE_READS = 24
IDLE_HEARTBEAT_SECONDS = 2.0
NOT_DELETED = frozenset({10043, 10057})


@dataclass(frozen=True, slots=True)
class Entry:
    subject: str
    sequence: int
    headers: Mapping[str, str]
    data: bytes
    at: float | None = None

    async def read(self, bus: Bus, message: type[M]) -> M:
        return message.model_validate_json(await bus.body_of(self.data, self.headers))


async def last(bus: Bus, stream: str, subject: str) -> Entry | None:
    return await _get(bus, stream, subject, None)


async def at(bus: Bus, stream: str, sequence: int) -> Entry | None:
    return await _get(bus, stream, None, sequence)


async def _get(bus: Bus, stream: str, subject: str | None, start: int | None) -> Entry | None:
    is_next = bool(subject) and start is not None
    try:
        found = await bus.js.get_msg(stream, seq=start, subject=subject, next=is_next)
    except NotFoundError as error:
        # A stream may seem to be missing while its cluster elects a leader.
        if error.err_code != NO_SUCH_MESSAGE:
            raise
        return None
    return Entry(found.subject or "", found.seq or 0, found.headers or {}, found.data or b"")


async def singly(
    bus: Bus, stream: str, subject: str, after: int = 0
) -> AsyncGenerator[Entry, None]:
    """The messages that match `subject`, with a request for each and no consumer."""
    while entry := await _get(bus, stream, subject, after + 1):
        after = entry.sequence
        yield entry


async def history(bus: Bus, stream: str, subject: str, after: int = 0) -> list[Entry]:
    """The messages of one subject that follow the sequence `after`."""
    final = await last(bus, stream, subject)
    entries: list[Entry] = []
    while final and after < final.sequence:
        # Single reads also finish the job if a consumer sat on a replica that was behind.
        found = await scan(bus, stream, subject, after) if len(entries) == SINGLE_READS else []
        if not found:
            following = await _get(bus, stream, subject, after + 1)
            if following is None:
                break
            found = [following]
        entries += found
        after = entries[-1].sequence
    return entries


async def scan(bus: Bus, stream: str, subject: str, after: int = 0) -> list[Entry]:
    """Every message now stored that matches `subject`, which may hold wildcards."""
    entries = []
    async with aclosing(_consume(bus, stream, subject, after)) as messages:
        async for entry in messages:
            if entry is None:
                break
            entries.append(entry)
    return entries


async def follow(
    bus: Bus, stream: str, subject: str, after: int = 0
) -> AsyncGenerator[Entry | None, None]:
    """Every message after a sequence, in order, for ever and through outages.

    None is yielded once, on catching up with what was stored when following began.
    """
    caught_up = False
    while True:
        with suppress(*BUS_ERRORS):
            async with aclosing(_consume(bus, stream, subject, after)) as messages:
                async for entry in messages:
                    if entry is not None:
                        after = entry.sequence
                    elif caught_up:
                        continue
                    else:
                        caught_up = True
                    yield entry
        await asyncio.sleep(0.2)


async def end_of(bus: Bus, stream: str) -> int:
    """The sequence to follow from in order to see only what is new."""
    return (await patiently(lambda: bus.js.stream_info(stream), stream)).state.last_seq


async def _consume(
    bus: Bus, stream: str, subject: str, after: int
) -> AsyncGenerator[Entry | None, None]:
    """Raises a bus error on a gap or on silence, where nats-py's ordered consumer may hang."""
    inbox = bus.client.new_inbox()
    arrivals: asyncio.Queue[Msg] = asyncio.Queue()
    subscription = await bus.client.subscribe(inbox, cb=arrivals.put)
    try:
        info = await bus.js.add_consumer(stream, _ephemeral(inbox, subject, after))
        behind, delivered = True, 0
        if not info.num_pending and not (info.delivered and info.delivered.consumer_seq):
            behind = False
            yield None
        while True:
            async with asyncio.timeout(1.75 * IDLE_HEARTBEAT_SECONDS):
                message = await arrivals.get()
            if message.subject == inbox:
                await _answer_status(bus, message, delivered)
                is_last = not message.reply and "Nats-Consumer-Stalled" not in _headers(message)
            else:
                delivered += 1
                entry, is_last = delivered_entry(message, delivered)
                yield entry
            if behind and is_last:
                behind = False
                yield None
    finally:
        with suppress(*BUS_ERRORS):
            await subscription.unsubscribe()


def delivered_entry(message: Msg, number: int) -> tuple[Entry, bool]:
    """What a consumer delivered as its message `number`, and whether no more are pending."""
    # Msg.metadata costs more than all else that is done with a message.
    fields = message.reply.split(".")
    sequence, delivered, nanoseconds, pending = fields[5:9] if len(fields) == 9 else fields[7:11]
    if int(delivered) != number:
        raise ConnectionError(f"the message before {message.subject} was missed")
    at = int(nanoseconds) / 1e9
    entry = Entry(message.subject, int(sequence), _headers(message), message.data, at)
    return entry, pending == "0"


def _headers(message: Msg) -> Mapping[str, str]:
    return message.headers or {}


async def _answer_status(bus: Bus, message: Msg, delivered: int) -> None:
    headers = _headers(message)
    if int(headers.get("Nats-Last-Consumer", delivered)) != delivered:
        raise ConnectionError("a message was missed")
    if flow_control := message.reply or headers.get("Nats-Consumer-Stalled"):
        await bus.client.publish(flow_control)


def _ephemeral(inbox: str, subject: str, after: int) -> api.ConsumerConfig:
    return api.ConsumerConfig(
        deliver_subject=inbox,
        filter_subject=subject,
        deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=after + 1,
        ack_policy=api.AckPolicy.NONE,
        max_deliver=1,
        flow_control=True,
        idle_heartbeat=IDLE_HEARTBEAT_SECONDS,
        inactive_threshold=2,
        mem_storage=True,
        num_replicas=1,
    )


async def delete(bus: Bus, stream: str, sequence: int, *, overwrite: bool = False) -> None:
    """Remove a message if it is still there; `overwrite` also destroys its bytes on disk."""
    request = json.dumps({"seq": sequence, "no_erase": not overwrite}).encode()
    subject = f"{api.DEFAULT_PREFIX}.STREAM.MSG.DELETE.{stream}"
    try:
        await bus.requests.make(subject, request)
    except APIError as error:
        # nats-server 2.9 deletes nothing while it makes a backup.
        if error.err_code not in NOT_DELETED or "snapshot" in (error.description or ""):
            raise
