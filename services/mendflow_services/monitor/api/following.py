"""Follows one run for as long as a request lasts: its log from the start, and its tokens."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import NamedTuple

from nats.aio.msg import Msg

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import BUS_ERRORS, UnavailableError
from mendflow.model.events import Batch, Event, RunFinished
from mendflow.model.identity import RunId
from mendflow.model.messages import Token
from mendflow_services.monitor.deps import Deps

QUEUED_EVENTS = 256
# Tokens are not kept, so a client begins to follow first and sends its task then.
ADMISSION_SECONDS = 30


class Logged(NamedTuple):
    event: Event
    place: int | None
    """Where to resume after it, if it is the last of its message."""


# None comes last: the run has ended, or the monitor stops.
Outbox = asyncio.Queue[Logged | Token | UnavailableError | None]


@asynccontextmanager
async def following(deps: Deps, run: RunId, seen: int = 0) -> AsyncIterator[Outbox]:
    outbox: Outbox = asyncio.Queue(QUEUED_EVENTS)

    async def relay_token(message: Msg) -> None:
        await outbox.put(Token.model_validate_json(message.data))

    async def end_with_monitor() -> None:
        await deps.stopping.wait()
        await outbox.put(None)

    subject = channels.TOKEN.to(workflow=run.workflow, id=run.task)
    subscription = await deps.bus.client.subscribe(subject, cb=relay_token)
    relays = (_relay_log(deps, run, seen, outbox), end_with_monitor())
    tasks = [asyncio.create_task(one) for one in relays]
    try:
        yield outbox
    finally:
        for task in tasks:
            task.cancel()
        with suppress(*BUS_ERRORS):
            await subscription.unsubscribe()


async def _relay_log(deps: Deps, run: RunId, seen: int, outbox: Outbox) -> None:
    # From the message that was seen last, which may be the one that ends the run.
    log = reading.follow(deps.bus, layout.RUNS.name, channels.LOG.to(run=run), max(seen - 1, 0))
    try:
        async with asyncio.timeout(ADMISSION_SECONDS) as admission, aclosing(log) as entries:
            async for entry in entries:
                if entry is None:
                    continue
                admission.reschedule(None)
                batch = (await entry.read(deps.bus, Batch)).events
                for event in batch if entry.sequence > seen else ():
                    await outbox.put(Logged(event, entry.sequence if event is batch[-1] else None))
                if any(isinstance(event, RunFinished) for event in batch):
                    break
    except BUS_ERRORS:
        detail = f"the log of {run} cannot be read; check that the task was admitted"
        await outbox.put(UnavailableError(detail))
    await outbox.put(None)
