"""Sending tasks, reading their Results, and acting on them."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Body, HTTPException, Query, Request, Response
from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic import BeforeValidator

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import UnavailableError
from mendflow.adapters.bus.goals import GoalStore, task_of
from mendflow.model.allocation import Nothing
from mendflow.model.base import Authored, BadInputError, Json, Record
from mendflow.model.goals import GoalTask
from mendflow.model.identity import RunId
from mendflow.model.incidents import Done
from mendflow.model.inputs import check_expected, resolve_inputs
from mendflow.model.messages import (
    GOAL,
    Action,
    Control,
    Controlled,
    NameOrGoal,
    Result,
    Task,
    TaskId,
    TaskRef,
)
from mendflow.model.values import UnfitValueError, as_json
from mendflow_services.monitor.deps import Deps, Given

LONGEST_WAIT_SECONDS = 86_400

router = APIRouter(prefix="/v1/tasks", tags=["tasks"])


class Accepted(Record):
    """The task cannot be lost, and has no Result yet."""

    id: str
    workflow: str
    status: Literal["accepted"] = "accepted"


class Act(Authored):
    step: str | None = None
    data: Json = None


class Log(Record):
    run: str
    events: list[dict[str, Json]]


def _either_task(body: Json) -> Task | GoalTask:
    """A plain union would list what is wrong with the body as both kinds."""
    if isinstance(body, dict) and "goal" in body and body.get("workflow", GOAL) == GOAL:
        return GoalTask.model_validate({key: one for key, one in body.items() if key != "workflow"})
    return Task.model_validate(body)


PENDING: dict[int | str, dict[str, Json]] = {202: {"model": Accepted, "description": "Accepted."}}


@router.post("", response_model=None, responses={200: {"model": Result}} | PENDING)
async def submit(
    task: Annotated[Task | GoalTask, BeforeValidator(_either_task), Body()],
    deps: Given,
    request: Request,
    response: Response,
    wait: Annotated[bool, Query(description="Answer with the Result.")] = False,
    healing: Annotated[bool, Query(description="Wait for a repair's Result too.")] = False,
    timeout: Annotated[
        float, Query(gt=0, le=LONGEST_WAIT_SECONDS, description="Seconds to wait, before a 202.")
    ] = 3600,
) -> Result | Accepted:
    """Send a task, for a workflow or a goal. Sending its id again starts no second run."""
    await hand_in(deps, task, request)
    sent = TaskRef(workflow=task.workflow if isinstance(task, Task) else GOAL, id=task.id)
    result = await _wait(deps, sent, request, healing, timeout) if wait or healing else None
    if result is None:
        return accepted(sent.workflow, sent.id, response)
    if result.status == "rejected" and result.error:
        is_passing = result.error.type == "backlog"
        raise (UnavailableError if is_passing else BadInputError)(result.error.message)
    return result


@router.get("/{workflow}/{id}", response_model=None, responses={200: {"model": Result}} | PENDING)
async def result(
    workflow: NameOrGoal, id: TaskId, deps: Given, response: Response
) -> Result | Accepted:
    """A task's latest Result."""
    if found := await deps.client.result(workflow, id):
        return found
    is_goal = workflow == GOAL and await GoalStore(deps.bus).states.get(id)
    if not (is_goal or await deps.runs.exists(str(RunId(workflow, id)))):
        raise HTTPException(404, f"{workflow} has admitted no task {id!r}; check both names")
    return accepted(workflow, id, response)


@router.get("/{workflow}/{id}/logs")
async def logs(workflow: NameOrGoal, id: TaskId, deps: Given) -> list[Log]:
    """The events of each of a task's runs, the oldest first."""
    state = await GoalStore(deps.bus).states.get(id) if workflow == GOAL else None
    if task := state and task_of(id, state):
        workflow, id = task.workflow, task.id
    return [
        Log(run=log.run, events=[one.model_dump(exclude={"redactions"}) for one in log.events])
        for log in await deps.runs.of_task(workflow, id)
    ]


@router.delete("/{workflow}/{id}")
async def erase(workflow: NameOrGoal, id: TaskId, deps: Given) -> Nothing:
    """Delete an ended task's data everywhere."""
    await deps.client.erase(workflow, id)
    return Nothing()


@router.post("/{workflow}/{id}/retry")
async def retry(workflow: NameOrGoal, id: TaskId, deps: Given) -> Done:
    """Have a failed task go on in the live version, making no effect again."""
    return Done(message=await deps.client.retry(workflow, id))


@router.post("/{workflow}/{id}/{action}")
async def control(
    workflow: NameOrGoal, id: TaskId, action: Action, deps: Given, act: Act | None = None
) -> Controlled:
    """Act on a task. `step` and `data` are those of the subject `mendflow.tasks.control`."""
    fields = _as_json(dict(act or Act()))
    return await deps.bus.ask(
        channels.CONTROL, Control(workflow=workflow, id=id, action=action, **fields)
    )


def accepted(workflow: str, id: str, response: Response) -> Accepted:
    response.status_code = 202
    response.headers["location"] = f"{router.prefix}/{workflow}/{id}"
    return Accepted(id=id, workflow=workflow)


async def hand_in(deps: Deps, task: Task | GoalTask, request: Request) -> None:
    """Refuse now what the planner would reject later; or publish the task."""
    fields = _as_json(task.model_dump(exclude_defaults=True))
    # A task that was admitted keeps its own Result, whatever is sent under its id later.
    if isinstance(task, Task) and not await deps.runs.exists(str(RunId(task.workflow, task.id))):
        release = await deps.versions.release(task.workflow)
        version = task.version or release.version_for(task.id)
        workflow = await deps.versions.workflow(task.workflow, version)
        check_expected(workflow, task.expected)
        await asyncio.to_thread(resolve_inputs, workflow, task.inputs)
    fields.pop("expected_text", None)
    # The client continues the trace that is current.
    token = context.attach(TraceContextTextMapPropagator().extract(request.headers))
    try:
        await (deps.client.submit if isinstance(task, Task) else deps.client.submit_goal)(**fields)
    finally:
        context.detach(token)


async def _wait(
    deps: Deps, task: TaskRef, request: Request, healing: bool, timeout: float
) -> Result | None:
    """None if the time runs out, the caller hangs up or the monitor stops."""
    waiting = asyncio.create_task(deps.client.wait(task.workflow, task.id, healing=healing))
    ends = [waiting, *map(asyncio.ensure_future, (request.receive(), deps.stopping.wait()))]
    try:
        await asyncio.wait(ends, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        return waiting.result() if waiting.done() else None
    finally:
        for one in ends:
            one.cancel()


def _as_json(fields: Json) -> dict[str, Json]:
    """Python's parser lets through what JSON cannot hold, such as NaN."""
    try:
        checked: dict[str, Json] = as_json(fields)
    except UnfitValueError as error:
        raise BadInputError(f"the body cannot be used: {error}") from None
    return checked
