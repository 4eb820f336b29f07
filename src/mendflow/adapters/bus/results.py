"""Results and notices: publishing each once, and reading them back."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from nats.aio.msg import Msg

from mendflow.adapters.bus import channels, headers, layout, reading
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, encode
from mendflow.model.identity import span_id
from mendflow.model.messages import Notice, Result

# A subscription misses what is published while its connection is down.
RECHECK_SECONDS = 2.0


async def publish_result(bus: Bus, result: Result, message_id: str) -> None:
    trace = None
    if result.trace_id and result.run:
        trace = headers.TraceParent(result.trace_id, span_id(result.run))
    await bus.store(
        channels.RESULT.to(workflow=result.workflow, id=result.id),
        encode(result),
        headers.cloud_event("result", f"{result.workflow}.{result.id}", message_id, trace),
        stand_in=lambda: encode(result.model_copy(update={"outputs": None})),
    )


async def read_results(bus: Bus, workflow: str, task: str) -> dict[int, Result]:
    """A task's Results by their sequence, oldest first."""
    subject = channels.RESULT.to(workflow=workflow, id=task)
    entries = reading.singly(bus, layout.RESULTS.name, subject)
    return {entry.sequence: await entry.read(bus, Result) async for entry in entries}


async def follow_singly(
    bus: Bus, stream: str, subject: str, after: int
) -> AsyncGenerator[reading.Entry, None]:
    """Like `reading.follow`, but with no consumer, which a client's NATS user may not make.

    Whoever makes a consumer chooses the subject that it delivers to, be it another's.
    """
    async with Bell(bus, subject) as bell:
        while True:
            with suppress(*BUS_ERRORS):
                end = (await bus.js.stream_info(stream)).state.last_seq
                async for entry in reading.singly(bus, stream, subject, after):
                    after = entry.sequence
                    yield entry
                after = max(after, end)
            await bell.wait()


class Bell:
    """Rings when a subject may have a new message."""

    def __init__(self, bus: Bus, subject: str) -> None:
        self._bus = bus
        self._subject = subject
        self._rung = asyncio.Event()

    async def __aenter__(self) -> "Bell":
        self._subscription = await self._bus.client.subscribe(self._subject, cb=self._ring)
        return self

    async def __aexit__(self, *error: object) -> None:
        with suppress(*BUS_ERRORS):
            await self._subscription.unsubscribe()

    async def wait(self) -> None:
        # A subscriber hears a message a moment before the stream has it.
        seconds = 0.02 if self._rung.is_set() else RECHECK_SECONDS
        self._rung.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._rung.wait(), seconds)

    async def _ring(self, _: Msg) -> None:
        self._rung.set()


async def notify(
    bus: Bus, notice: Notice, *, once: str | None = None, task: str | None = None
) -> None:
    """`once` keeps a repeat from being stored. A notice about a `task` is erased with it."""
    sent = headers.cloud_event(f"notice.{notice.kind}", notice.workflow, once)
    subject = channels.NOTICE.to(workflow=notice.workflow, kind=notice.kind)
    await bus.store(subject, encode(notice), sent | ({headers.TASK: task} if task else {}))
