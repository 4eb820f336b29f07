"""Dify's service API for workflows, so that its callers need only another base URL."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID, uuid4

from fastapi import APIRouter, Depends, HTTPException, Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from mendflow.adapters.bus.connection import UnavailableError
from mendflow.formats.dify_service import App, Narrator, RunRequest, app_of, task_inputs
from mendflow.formats.library_folder import is_callable_name
from mendflow.formats.workflow_file import parse_workflow
from mendflow.model.base import Json
from mendflow.model.events import RunAdmitted
from mendflow.model.identity import RunId
from mendflow.model.messages import Task, Token
from mendflow_services.monitor.api.dify_access import AppKeys, bearer_of, error_body
from mendflow_services.monitor.api.following import Logged, Outbox, following
from mendflow_services.monitor.api.tasks import hand_in
from mendflow_services.monitor.deps import Deps, Given
from mendflow_services.recent import Recent

PING_SECONDS = 10
_LAST_EVENTS = ("workflow_finished", "workflow_paused", "error")

router = APIRouter(prefix="/workflows", tags=["dify"])


async def _workflow(request: Request, deps: Given) -> str:
    """To Dify the key alone says which app is meant."""
    keys: AppKeys = request.app.state.app_keys
    opened, named = keys.workflow_of(request), request.path_params.get("app")
    if opened and named and opened != named:
        raise HTTPException(403, "this key belongs to another workflow; check the base URL")
    if name := opened or named:
        if not is_callable_name(name) or not await deps.versions.releases.get(name):
            raise HTTPException(404, f"no workflow {name!r} is deployed; run `mendflow deploy`")
        return str(name)
    key = bearer_of(request)
    for name in (key, key.removeprefix("app-")):
        if is_callable_name(name) and await deps.versions.releases.get(name):
            return name
    if key and not keys and len(deployed := await deps.versions.releases.items()) == 1:
        return next(iter(deployed))
    raise HTTPException(
        401,
        "the key names no workflow; list it under [dify_keys] in mendflow.toml, or use the base "
        "URL /v1/apps/<workflow>",
    )


Opened = Annotated[str, Depends(_workflow)]


async def _followed(workflow: Opened, deps: Given) -> AsyncIterator[tuple[str, Outbox]]:
    """As a dependency, this lasts until the last byte of a stream is sent."""
    task_id = str(uuid4())
    async with following(deps, RunId(workflow, task_id)) as outbox:
        yield task_id, outbox


@router.post("/run")
async def dify_run(
    body: RunRequest,
    workflow: Opened,
    followed: Annotated[tuple[str, Outbox], Depends(_followed)],
    request: Request,
    deps: Given,
) -> Response:
    """Run the workflow that the key names, and answer as Dify does: at the end, or in a stream."""
    task_id, outbox = followed
    version = (await deps.versions.release(workflow)).version_for(task_id)
    app = await _app(request, deps, workflow, version)
    inputs = task_inputs(body, app.workflow, task_id)
    await hand_in(deps, Task(id=task_id, workflow=workflow, inputs=inputs), request)
    admitted, early = await _admission(deps, workflow, task_id, outbox)
    app = await _app(request, deps, workflow, admitted.version or version)
    messages = _messages(Narrator(app, admitted), early, outbox)
    if body.response_mode == "streaming":
        headers = {"x-accel-buffering": "no"}
        return StreamingResponse(_lines(messages), media_type="text/event-stream", headers=headers)
    last: Json = None
    async for message in messages:
        if message is None and await request.is_disconnected():
            return Response()
        last = message
    if last.pop("event") == "error":
        raise UnavailableError(last["message"])
    return JSONResponse(last)


@router.get("/run/{id:uuid}")
async def dify_run_detail(id: UUID, workflow: Opened, request: Request, deps: Given) -> Response:
    """How a task stands. Once it is healed, that is its latest run."""
    logs = await deps.runs.of_task(workflow, str(id))
    if not logs:
        raise _no_run(workflow, id)
    admitted = logs[-1].state.admitted
    narrator = Narrator(await _app(request, deps, workflow, admitted.version or 0), admitted)
    for told in (narrator.opening(), *map(narrator.tell, logs[-1].events[1:])):
        list(told)
    inputs = json.dumps(admitted.task.inputs, ensure_ascii=False)
    return JSONResponse(narrator.summary() | {"inputs": inputs})


@router.post("/tasks/{id:uuid}/stop")
async def dify_stop(id: UUID, workflow: Opened, deps: Given) -> dict[str, str]:
    """Cancel a task. One that has ended stays as it is."""
    if not await deps.runs.exists(str(RunId(workflow, str(id)))):
        raise _no_run(workflow, id)
    result = await deps.client.result(workflow, str(id))
    if result is None or result.may_heal:
        await deps.client.cancel(workflow, str(id))
    return {"result": "success"}


def _no_run(workflow: str, id: UUID) -> HTTPException:
    return HTTPException(404, f"{workflow} has no run {id}; check the id and the key")


async def _app(request: Request, deps: Deps, workflow: str, version: int) -> App:
    apps: Recent[tuple[str, int], App] = request.app.state.dify_apps
    if (workflow, version) not in apps:
        # Only the file's text has the origin, and in it the nodes' ids and titles.
        source = (await deps.versions.version(workflow, version)).source
        app = await asyncio.to_thread(lambda: app_of(parse_workflow(source, workflow)))
        apps[workflow, version] = app
    return apps[workflow, version]


async def _admission(
    deps: Deps, workflow: str, task_id: str, outbox: Outbox
) -> tuple[RunAdmitted, list[Token]]:
    """The log's first event, and the tokens that overtook it. A rejected task has no log."""
    early: list[Token] = []
    while True:
        try:
            item = await asyncio.wait_for(outbox.get(), 1)
        except TimeoutError:
            result = await deps.client.result(workflow, task_id)
            if result and result.status == "rejected" and result.error:
                is_passing = result.error.type == "backlog"
                raise HTTPException(429 if is_passing else 400, result.error.message) from None
            continue
        if isinstance(item, Logged) and isinstance(item.event, RunAdmitted):
            return item.event, early
        if not isinstance(item, Token):
            raise UnavailableError(
                f"the task {task_id} is stored, and runs when a planner admits it; start one"
            )
        early.append(item)


async def _messages(
    narrator: Narrator, early: list[Token], outbox: Outbox
) -> AsyncIterator[dict[str, Json] | None]:
    """None stands for a while with nothing to tell."""
    told = [*narrator.opening(), *(one for token in early for one in narrator.tell(token))]
    while True:
        for message in told:
            yield message
        if told and told[-1]["event"] in _LAST_EVENTS:
            return
        try:
            item = await asyncio.wait_for(outbox.get(), PING_SECONDS)
        except TimeoutError:
            told = []
            yield None
            continue
        if isinstance(item, Logged | Token):
            told = list(narrator.tell(item.event if isinstance(item, Logged) else item))
        else:
            run = narrator.summary()["id"]
            why = f"{item or 'the monitor is stopping'}; the run goes on, so ask for run/{run}"
            told = [{"event": "error", "workflow_run_id": run} | error_body(503, why)]


async def _lines(messages: AsyncIterator[dict[str, Json] | None]) -> AsyncIterator[str]:
    async for message in messages:
        yield f"data: {json.dumps(message)}\n\n" if message else "event: ping\n\n"
