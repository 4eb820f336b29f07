"""A run's steps and tokens as server-sent events."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header
from fastapi.sse import EventSourceResponse, ServerSentEvent

from mendflow.model.identity import RunId
from mendflow.model.messages import TaskId, Token
from mendflow.model.steps import Name
from mendflow_services.monitor.api.following import Logged, Outbox, following
from mendflow_services.monitor.deps import Given

router = APIRouter(prefix="/v1/tasks", tags=["tasks"])


async def _outbox(
    workflow: Name, id: TaskId, deps: Given, last_event_id: Annotated[int, Header()] = 0
) -> AsyncIterator[Outbox]:
    """As a dependency, this listens before the first byte of the answer is sent."""
    await deps.versions.release(workflow)
    run = RunId(workflow, id)
    while await deps.runs.exists(str(run.following())):
        run = run.following()
    async with following(deps, run, last_event_id) as outbox:
        yield outbox


@router.get("/{workflow}/{id}/events", response_class=EventSourceResponse)
async def events(outbox: Annotated[Outbox, Depends(_outbox)]) -> AsyncIterator[ServerSentEvent]:
    """The log of a task's latest run from its start to `run.finished`, and live `token` events."""
    while (item := await outbox.get()) is not None:
        if isinstance(item, Logged):
            data = item.event.model_dump_json(exclude={"redactions"})
            place = str(item.place) if item.place else None
            yield ServerSentEvent(event=item.event.type, raw_data=data, id=place)
        elif isinstance(item, Token):
            yield ServerSentEvent(event="token", data=item)
        else:
            yield ServerSentEvent(event="error", data={"detail": str(item)})
