"""Takes a goal task from admission to its run: planned, perhaps approved, and then started.

Its plan runs as an ordinary task, whose executor publishes each Result under `_goal` too. Every
stage is stored before it is acted on, so any planner can repeat or finish what another began.
"""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from mendflow.adapters.bus import headers
from mendflow.adapters.bus.connection import BUS_ERRORS, UnavailableError, patiently
from mendflow.adapters.bus.goals import QUEUED, GoalStore, task_of
from mendflow.adapters.bus.results import notify, publish_result, read_results
from mendflow.engine.run import admit
from mendflow.model.base import BadInputError
from mendflow.model.goals import (
    PLAN_STEP,
    Choice,
    GoalRef,
    GoalRequest,
    GoalState,
    GoalTask,
    standing,
)
from mendflow.model.identity import RunId
from mendflow.model.inputs import resolve_inputs
from mendflow.model.messages import (
    GOAL,
    Control,
    Controlled,
    Notice,
    Result,
    RunError,
    Task,
    TaskRef,
)
from mendflow_services.planner.control import admitted_soon
from mendflow_services.planner.plans import Planning
from mendflow_services.planner.releases import Releases
from mendflow_services.planner.searches import INTERNAL
from mendflow_services.service import Service

logger = logging.getLogger(__name__)
T = TypeVar("T")

GOALS_AT_ONCE = 256
OPEN = ("planning", "waiting")


class Goals:
    def __init__(
        self, service: Service, releases: Releases, store: GoalStore, planning: Planning
    ) -> None:
        self._service = service
        self._releases = releases
        self._store = store
        self._planning = planning

    def attach(self) -> None:
        self._service.consume(QUEUED, self._work_on, workers=GOALS_AT_ONCE)
        self._service.in_background(partial(patiently, self._requeue_decided, "resuming goals"))

    async def admit(self, task: GoalTask, trace: headers.TraceParent | None) -> None:
        request = GoalRequest(
            task=task,
            trace_id=trace.trace_id if trace else None,
            parent_span_id=trace.span_id if trace else None,
        )
        await self._store.add(request)
        await self._store.states.create(task.id, GoalState(at=time.time()))
        await self._service.bus.send(QUEUED, GoalRef(id=task.id))

    async def exists(self, goal: str) -> bool:
        return await self._store.states.get(goal) is not None

    def passing_on(
        self, handler: Callable[[TaskRef], Awaitable[T]]
    ) -> Callable[[TaskRef], Awaitable[T]]:
        """A request about a goal becomes one about the task that carries it out."""

        async def handle(task: TaskRef) -> T:
            state = await self._store.states.get(task.id) if task.workflow == GOAL else None
            return await handler((state and task_of(task.id, state)) or task)

        return handle

    async def control(
        self, control: Control, on_run: Callable[[Control], Awaitable[Controlled]]
    ) -> Controlled:
        if control.workflow != GOAL:
            return await on_run(control)
        goal = control.id
        state = await admitted_soon(self._service, control, partial(self._store.states.get, goal))
        decides = control.action in ("approve", "reject") and (
            control.step == PLAN_STEP or (control.step is None and state.stage != "started")
        )
        if decides:
            return await self._decide(control)
        if control.action == "cancel":
            state = await self._move(goal, OPEN, stage="cancelled")
        await self._follow_up(goal, state)
        if task := task_of(goal, state):
            return await on_run(control.model_copy(update=task.model_dump()))
        if control.action != "cancel":
            raise BadInputError(f"the goal {goal} has no run: {standing(goal, state.stage)}")
        return Controlled(run="", message=standing(goal, state.stage))

    async def erased_with(self, task: TaskRef) -> list[TaskRef]:
        """A goal and the task that carries it out are erased together, whichever is named."""
        goal: str | None = task.id
        if task.workflow != GOAL:
            logs = await self._service.runs.of_task(task.workflow, task.id)
            goal = logs[0].state.admitted.goal if logs else None
        if goal is None or (state := await self._store.states.get(goal)) is None:
            return [task]
        await self._follow_up(goal, state)
        return list(filter(None, [task_of(goal, state), TaskRef(workflow=GOAL, id=goal)]))

    async def ended_at(
        self, goal: str, of_task: Callable[[TaskRef], Awaitable[float | None]]
    ) -> float | None:
        """None while it is open, and 0 if it was never admitted."""
        if (state := await self._store.states.get(goal)) is None:
            return 0
        if task := task_of(goal, state):
            ended_at = await of_task(task)
            return None if ended_at is None else max(ended_at, state.at)
        return None if state.stage in OPEN else state.at

    async def forget(self, goal: str, *, overwrite: bool) -> None:
        await self._store.forget(goal, overwrite=overwrite)

    async def _requeue_decided(self) -> None:
        """A planner may have died between storing a decision and carrying it out."""
        for goal, queued in (await self._store.asked.items()).items():
            if (state := await self._store.states.get(goal)) and state.stage != "waiting":
                await self._service.bus.send(QUEUED, queued)

    async def _work_on(self, queued: GoalRef) -> None:
        goal = queued.id
        request, state = await self._store.request(goal), await self._store.states.get(goal)
        if request is None or state is None:
            return
        if state.stage == "planning":
            choice = await self._choose(request.task)
            stage = "waiting" if self._planning.needs_approval(choice) else "started"
            stage = stage if choice.plan else "failed"
            state = await self._move(goal, ("planning",), stage=stage, choice=choice)
        await self._follow_up(goal, state)

    async def _choose(self, task: GoalTask) -> Choice:
        """Only an outage leaves a goal without an answer, and then it is delivered again."""
        try:
            return await self._planning.choose(task)
        except (UnavailableError, *BUS_ERRORS):
            raise
        except Exception:
            logger.exception("the goal %s could not be planned", task.id)
            return Choice(error=INTERNAL)

    async def _decide(self, control: Control) -> Controlled:
        goal, is_approved = control.id, control.action == "approve"
        stage = "started" if is_approved else "rejected"
        state = await self._move(goal, ("waiting",), stage=stage)
        await self._follow_up(goal, state)
        if state.stage != stage:
            raise BadInputError(
                f"the goal {goal} waits for no decision: {standing(goal, state.stage)}"
            )
        task = task_of(goal, state)
        run = str(RunId(task.workflow, task.id)) if task else ""
        return Controlled(run=run, message=f"its plan is {'approved' if is_approved else stage}")

    async def _move(self, goal: str, stages: tuple[str, ...], **changes: object) -> GoalState:
        """Only from one of these stages, so the first of two racing changes stands."""

        def change(old: GoalState | None) -> GoalState:
            if old is None:
                raise BadInputError(f"the goal {goal} was erased")
            moved = old.model_copy(update=changes | {"at": time.time()})
            return moved if old.stage in stages else old

        return await self._store.states.update(goal, change)

    async def _follow_up(self, goal: str, state: GoalState) -> None:
        """Do what its stage calls for. Doing so again changes nothing."""
        bus, once = self._service.bus, f"{goal}-{state.at}"
        results = await read_results(bus, GOAL, goal)
        request = await self._store.request(goal)
        if request is None or any(one.status != "rejected" for one in results.values()):
            return
        if state.stage == "waiting":
            await self._store.asked.create(goal, GoalRef(id=goal))
            await notify(bus, _asking(request.task, state), once=f"plan-{once}", task=goal)
        elif task := task_of(goal, state):
            await self._start(request, state.choice, task)
        elif state.stage != "planning":
            await publish_result(bus, _result(goal, state), f"{GOAL}-{once}")
        if state.stage not in OPEN and self._planning.needs_approval(state.choice):
            await self._store.asked.delete(goal)

    async def _start(self, request: GoalRequest, choice: Choice, ref: TaskRef) -> None:
        goal = request.task
        if await self._service.runs.exists(run := str(RunId(ref.workflow, ref.id))):
            await self._service.runs.reopen(run)
            return
        if choice.source:
            await self._planning.keep(goal, choice)
        version = (await self._releases.of(ref.workflow)).version_for(ref.id)
        workflow = await self._service.versions.workflow(ref.workflow, version)
        task = Task(
            id=ref.id,
            workflow=ref.workflow,
            inputs=resolve_inputs(workflow, goal.inputs),
            expected=goal.expected,
            budget=goal.budget,
            priority=goal.priority,
        )
        traced = request.model_dump(exclude={"task"}, exclude_none=True)
        await self._service.runs.open(
            admit(task, version).model_copy(update={"goal": goal.id, **traced})
        )


def _asking(task: GoalTask, state: GoalState) -> Notice:
    plan = state.choice.plan
    assert plan is not None
    return Notice(
        workflow=GOAL,
        kind="approval",
        message=f"the plan for {task.id} has effects ({', '.join(plan.effects)}); to let it "
        f"run, now and for the same goal later: mendflow approve {GOAL} {task.id} {PLAN_STEP}",
        data={
            "id": task.id,
            "step": PLAN_STEP,
            "goal": task.goal,
            "source": state.choice.source,
            **plan.model_dump(include={"uses", "effects"}),
        },
    )


def _result(goal: str, state: GoalState) -> Result:
    error = state.choice.error
    if state.stage == "rejected":
        error = RunError(step=PLAN_STEP, type="plan_rejected", message="its plan was turned down")
    status = "cancelled" if state.stage == "cancelled" else "failed"
    return Result(id=goal, workflow=GOAL, status=status, error=error, usage=state.choice.usage)
