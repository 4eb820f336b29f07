"""A run's steps and tokens as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header
from fastapi.sse import EventSourceResponse, ServerSentEvent
from nats.aio.msg import Msg

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.model.events import Batch, RunFinished
from mendflow.model.identity import RunId
from mendflow.model.messages import TaskId, Token
from mendflow.model.steps import Name
from mendflow_services.monitor.deps import Deps, Given

QUEUED_EVENTS = 256
# Tokens are not kept, so a client opens the stream first and sends its task then.
ADMISSION_SECONDS = 30

Outbox = asyncio.Queue[ServerSentEvent | None]
router = APIRouter(prefix="/v1/tasks", tags=["tasks"])


async def _outbox(
    workflow: Name, id: TaskId, deps: Given, last_event_id: Annotated[int, Header()] = 0
) -> AsyncIterator[Outbox]:
    """As a dependency, this listens before the first byte of the answer is sent."""
    await deps.versions.release(workflow)
    run = RunId(workflow, id)
    while await deps.runs.exists(str(run.following())):
        run = run.following()
    outbox: Outbox = asyncio.Queue(QUEUED_EVENTS)

    async def relay_token(message: Msg) -> None:
        await outbox.put(
            ServerSentEvent(event="token", data=Token.model_validate_json(message.data))
        )

    async def end_with_monitor() -> None:
        await deps.stopping.wait()
        await outbox.put(None)

    subject = channels.TOKEN.to(workflow=workflow, id=id)
    subscription = await deps.bus.client.subscribe(subject, cb=relay_token)
    relays = (_relay_log(deps, run, last_event_id, outbox), end_with_monitor())
    tasks = [asyncio.create_task(one) for one in relays]
    try:
        yield outbox
    finally:
        for task in tasks:
            task.cancel()
        with suppress(*BUS_ERRORS):
            await subscription.unsubscribe()


@router.get("/{workflow}/{id}/events", response_class=EventSourceResponse)
async def events(outbox: Annotated[Outbox, Depends(_outbox)]) -> AsyncIterator[ServerSentEvent]:
    """The log of a task's latest run from its start to `run.finished`, and live `token` events."""
    while event := await outbox.get():
        yield event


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
                    place = str(entry.sequence) if event is batch[-1] else None
                    data = event.model_dump_json(exclude={"redactions"})
                    await outbox.put(ServerSentEvent(event=event.type, raw_data=data, id=place))
                if any(isinstance(event, RunFinished) for event in batch):
                    break
    except BUS_ERRORS:
        detail = f"the log of {run} cannot be read; check that the task was admitted"
        await outbox.put(ServerSentEvent(event="error", data={"detail": detail}))
    await outbox.put(None)
