"""Turns each message on the submit subject into a run, or into an answer that says why not."""

import math
import re
import time

from nats.aio.msg import Msg
from nats.js.errors import NotFoundError
from pydantic import ValidationError
from pydantic_core import from_json

from mendflow.adapters.bus import channels, headers, layout
from mendflow.adapters.bus.connection import encode
from mendflow.adapters.bus.layout import M
from mendflow.adapters.bus.results import publish_result
from mendflow.engine.run import admit
from mendflow.model.base import BadInputError, Json, explain
from mendflow.model.events import RunAdmitted
from mendflow.model.goals import GoalTask
from mendflow.model.identity import RunId
from mendflow.model.inputs import check_expected, resolve_inputs
from mendflow.model.messages import GOAL, Rejection, Result, RunError, Task
from mendflow.model.values import UnfitValueError, as_json
from mendflow_services.locks import KeyedLocks
from mendflow_services.planner.goals import Goals
from mendflow_services.planner.releases import Releases
from mendflow_services.service import Service

ADDRESSABLE = re.compile(r"[A-Za-z0-9_-]{1,128}")
QUOTED_CHARACTERS = 2000
RECOUNT_SECONDS = 0.5


class RefusedError(Exception):
    def __init__(self, kind: str, message: object) -> None:
        super().__init__(str(message)[:QUOTED_CHARACTERS])
        self.kind = kind


class Admissions:
    def __init__(self, service: Service, releases: Releases, goals: Goals) -> None:
        self._service = service
        self._releases = releases
        self._goals = goals
        self._turns = KeyedLocks()
        self._open_runs = 0
        self._counted_at = -math.inf

    async def receive(self, message: Msg) -> None:
        try:
            fields, trace = await self._unwrap(message)
            workflow, task = _address(fields)
        except RefusedError as refusal:
            await self._reject_message(message, str(refusal))
            return
        # Tasks are admitted many at once, but a duplicate must not overtake its original.
        async with self._turns[workflow, task]:
            try:
                if workflow == GOAL:
                    await self._admit_goal(fields, trace)
                else:
                    await self._service.runs.open(await self._admit(fields, trace))
            except RefusedError as refusal:
                await self._reject_task(message, workflow, task, refusal)
        await self._service.bus.drop_blob(message.headers)

    async def _unwrap(self, message: Msg) -> tuple[Json, headers.TraceParent | None]:
        sent = message.headers
        try:
            body = await self._service.bus.body_of(message.data, sent)
            fields = from_json(body.decode("utf-8-sig"))
        except (ValueError, NotFoundError) as error:
            raise RefusedError("bad_task", f"the message is not JSON ({error})") from None
        trace = headers.header(sent, "traceparent") or headers.header(sent, "ce-traceparent")
        if isinstance(fields, dict) and "specversion" in fields and "data" in fields:
            fields, trace = fields["data"], trace or fields.get("traceparent")
        return fields, headers.trace_parent(trace)

    async def _admit_goal(self, fields: Json, trace: headers.TraceParent | None) -> None:
        """This only stores it. It is planned from a queue of its own."""
        task = _parsed(GoalTask, {key: one for key, one in fields.items() if key != "workflow"})
        await self._require_room()
        await self._goals.admit(task, trace)

    async def _admit(self, fields: Json, trace: headers.TraceParent | None) -> RunAdmitted:
        task = _parsed(Task, fields)
        try:
            version = task.version or (await self._releases.of(task.workflow)).version_for(task.id)
            workflow = await self._service.versions.workflow(task.workflow, version)
        except BadInputError as error:
            raise RefusedError("unknown_workflow", error) from None
        try:
            check_expected(workflow, task.expected or {})
            task = task.model_copy(update={"inputs": resolve_inputs(workflow, task.inputs)})
        except BadInputError as error:
            raise RefusedError("bad_input", error) from None
        await self._require_room()
        admitted = admit(task, version)
        if trace is None:
            return admitted
        continued = {"trace_id": trace.trace_id, "parent_span_id": trace.span_id}
        return admitted.model_copy(update=continued)

    async def _require_room(self) -> None:
        limit = self._service.settings.backlog
        is_stale = time.monotonic() - self._counted_at > RECOUNT_SECONDS
        if is_stale:
            self._counted_at, before = time.monotonic(), self._open_runs
            info = await self._service.bus.js.stream_info(layout.TICKETS.name)
            self._open_runs += info.state.messages - before
        if self._open_runs >= limit:
            raise RefusedError(
                "backlog",
                f"{limit:,} runs are open, which is the limit; send the task again later, "
                "add executors, or raise `backlog`",
            )
        self._open_runs += 1

    async def _reject_task(
        self, message: Msg, workflow: str, task: str, refusal: RefusedError
    ) -> None:
        run = str(RunId(workflow, task))
        # A task that was admitted keeps its own Result, whatever is sent under its id later.
        if workflow == GOAL and await self._goals.exists(task):
            return
        if await self._service.runs.exists(run):
            await self._service.runs.reopen(run)
            return
        error = RunError(step=None, type=refusal.kind, message=str(refusal))
        result = Result(id=task, workflow=workflow, status="rejected", error=error)
        await publish_result(self._service.bus, result, _delivery_id(message))

    async def _reject_message(self, message: Msg, reason: str) -> None:
        quoted = message.data[:QUOTED_CHARACTERS].decode(errors="replace")
        await self._service.bus.store(
            channels.REJECTION.subject,
            encode(Rejection(reason=reason, message=quoted)),
            headers.cloud_event("rejection", "tasks", _delivery_id(message)),
        )


def _parsed(model: type[M], fields: Json) -> M:
    try:
        return model.model_validate(as_json(fields))
    except ValidationError as error:
        raise RefusedError("bad_task", explain(error)) from None
    except UnfitValueError as error:
        raise RefusedError("bad_task", error) from None


def _address(fields: Json) -> tuple[str, str]:
    """The workflow and the id, if a Result can be published under them."""
    if not isinstance(fields, dict):
        shape = '{"id": …, "workflow": …, "inputs": {…}}'
        raise RefusedError("bad_task", f"the message is not a JSON object; send {shape}")
    address = {"workflow": GOAL if "goal" in fields else None, "id": None}
    for name in address:
        value = address[name] = fields.get(name, address[name])
        if not isinstance(value, str) or not ADDRESSABLE.fullmatch(value):
            cause = "is missing" if value is None else "is not usable"
            fix = "give text of 1 to 128 letters, digits, `_` or `-`"
            raise RefusedError("bad_task", f"`{name}` {cause}; {fix}")
    return str(address["workflow"]), str(address["id"])


def _delivery_id(message: Msg) -> str:
    """The same each time this message is delivered, so that it is answered once."""
    meta = message.metadata
    return f"rejected-{meta.sequence.stream}-{meta.timestamp.timestamp()}"
