"""Acts on tasks: decisions, events, cancels, feedback, and settling an effect in doubt."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from mendflow.adapters.bus import channels, layout
from mendflow.engine.state import RunState
from mendflow.model.base import BadInputError, Json
from mendflow.model.events import Fork, Settlement, Signalled
from mendflow.model.failures import IN_DOUBT
from mendflow.model.graph import compile_workflow
from mendflow.model.identity import step_id
from mendflow.model.inputs import check_expected
from mendflow.model.messages import Control, Controlled, FeedbackGiven, TaskRef, TaskRuns
from mendflow.model.problems import listed
from mendflow.model.values import UnfitValueError, as_json
from mendflow_services.service import Service

T = TypeVar("T")

# A task is acknowledged before it is admitted, so a request may get here first.
ADMISSION_SECONDS = 5.0


class Controls:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._runs = service.runs

    async def runs_of(self, task: TaskRef) -> TaskRuns:
        logs = await self._runs.of_task(task.workflow, task.id)
        cancelled = [log.run for log in logs if log.state.cancelled]
        return TaskRuns(runs=[log.run for log in logs], cancelled=cancelled)

    async def apply(self, control: Control) -> Controlled:
        act = {
            "approve": self._decide,
            "reject": self._decide,
            "event": self._deliver_event,
            "cancel": self._cancel,
            "feedback": self._take_feedback,
            "settle": self._settle,
        }[control.action]
        try:
            as_json(control.data)
        except UnfitValueError as error:
            raise BadInputError(f"data: {error}") from None
        state = await self._latest(control)
        if state.admitted.fork and state.claim is None:
            # Whoever began this run may have died before issuing its ticket.
            await self._runs.wake(state)
        return await act(control, state)

    async def _latest(self, control: Control) -> RunState:
        find = partial(self._runs.of_task, control.workflow, control.id)
        return (await admitted_soon(self._service, control, find))[-1].state

    async def _signal(self, control: Control, state: RunState, signal: Signalled) -> RunState:
        """Append a signal, and return the state that the log then shows."""
        await self._runs.signal(state.admitted.run, signal)
        state = await self._latest(control)
        if state.finished is None:
            await self._runs.wake(state)
        return state

    async def _decide(self, control: Control, state: RunState) -> Controlled:
        path = _approval_path(control, state)
        if path in state.waiting:
            action = "approve" if control.action == "approve" else "reject"
            signal = Signalled(at=time.time(), action=action, step=path, data=control.data)
            state = await self._signal(control, state, signal)
        elif state.finished is None:
            # An earlier request may have got as far as the log, and no further.
            await self._runs.wake(state)
        decision = state.executions[path].signal
        if decision is None or decision.action == "expire":
            raise BadInputError(f"{path} no longer waits: it expired, or its run ended")
        done = "approved" if decision.action == "approve" else "rejected"
        if decision.action != control.action:
            raise BadInputError(f"{path} was already {done}, and the first decision stands")
        return Controlled(run=state.admitted.run, message=f"{path} is {done}")

    async def _deliver_event(self, control: Control, state: RunState) -> Controlled:
        if state.finished:
            raise BadInputError(f"the task {control.id} has ended, so it waits for no event")
        signal = Signalled(at=time.time(), action="event", step=control.step, data=control.data)
        await self._signal(control, state, signal)
        return Controlled(run=state.admitted.run, message="the event is delivered")

    async def _cancel(self, control: Control, state: RunState) -> Controlled:
        if state.finished and state.finished.result.status == "succeeded":
            return Controlled(run=state.admitted.run, message="it had already succeeded")
        if state.cancelled and state.finished is None:
            await self._runs.wake(state)
        # Once more if a repair began another run of the task meanwhile.
        while not state.cancelled:
            state = await self._signal(control, state, Signalled(at=time.time(), action="cancel"))
        failed = state.finished and state.finished.result.status == "failed"
        message = "it had failed, and will not be healed" if failed else "it is cancelled"
        return Controlled(run=state.admitted.run, message=message)

    async def _take_feedback(self, control: Control, state: RunState) -> Controlled:
        admitted = state.admitted
        if state.finished is None:
            raise BadInputError(f"the task {control.id} has not ended; wait for its Result")
        workflow = await self._service.versions.workflow(control.workflow, admitted.version or 0)
        expected = control.data
        if isinstance(expected, dict) and expected.keys() == {"expected"} - workflow.outputs.keys():
            expected = expected.get("expected")
        if not isinstance(expected, dict) or not expected:
            raise BadInputError('data: give the right outputs, like {"name": "value"}')
        check_expected(workflow, expected)
        signal = Signalled(at=time.time(), action="feedback", data=expected)
        await self._runs.signal(admitted.run, signal)
        await self._service.bus.send(channels.FEEDBACK, FeedbackGiven(run=admitted.run))
        return Controlled(run=admitted.run, message="the feedback is recorded")

    async def _settle(self, control: Control, state: RunState) -> Controlled:
        admitted, failure = state.admitted, state.finished and state.finished.failure
        if not failure or failure.type not in IN_DOUBT:
            raise BadInputError(f"the task {control.id} has no effect in doubt to settle")
        path = failure.step or ""
        if control.step not in (None, path, step_id(path)):
            raise BadInputError(f"the effect in doubt is {path}, not {control.step}")
        word = _settlement(control.data)
        workflow = await self._service.versions.workflow(control.workflow, admitted.version or 0)
        read = compile_workflow(workflow).fields_read(step_id(path))
        # The first word stands, so one on which the run must fail could not be taken back.
        if word.happened and word.value is None and read:
            raise BadInputError(
                f"the workflow reads {listed(read, 'and', 4)}; give the answer that {path} got as "
                "its value (--value JSON), or cancel the task"
            )
        fork = Fork(of=admitted.run, by_person=True, settled={path: word})
        run = await self._runs.fork(state, admitted.version or 0, fork)
        if run is None:
            raise BadInputError(f"{path} was already settled, and the first word stands")
        return Controlled(run=run, message=f"{path} is settled, and the task goes on")


async def admitted_soon(
    service: Service, control: Control, find: Callable[[], Awaitable[T | None]]
) -> T:
    """What `find` knows of the task, once the tasks that are still queued have been admitted."""
    deadline = time.monotonic() + ADMISSION_SECONDS
    while not (found := await find()):
        if time.monotonic() > deadline:
            raise BadInputError(
                f"{control.workflow} has no task {control.id!r}: it was never admitted, "
                "or it was erased; check the workflow's name and the id"
            )
        if not (await service.bus.js.stream_info(layout.TASKS.name)).state.messages:
            deadline = 0
        await asyncio.sleep(0.05)
    return found


def _approval_path(control: Control, state: RunState) -> str:
    asked = [
        one.path for one in state.executions.values() if one.waiting and one.kind == "approval"
    ]
    if control.step in asked:
        return control.step
    named = [path for path in asked if control.step in (None, step_id(path))]
    matches = [path for path in named if path in state.waiting] or named
    if len(matches) == 1:
        return matches[0]
    waiting = ", ".join([path for path in asked if path in state.waiting][:20])
    fix = f"name one of these: {waiting}" if waiting else "none of its approvals is waiting"
    raise BadInputError(f"the task {control.id} has no single approval {control.step!r}; {fix}")


def _settlement(data: Json) -> Settlement:
    try:
        return Settlement.model_validate(data, strict=True)
    except ValidationError:
        raise BadInputError(
            'data: send {"happened": true, "value": <its answer>} or {"happened": false}'
        ) from None
