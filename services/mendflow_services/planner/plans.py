"""Chooses a goal task's plan: a known one by its life, or else one that a search finds."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from random import Random

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import UnavailableError
from mendflow.adapters.bus.evidence import Evidence
from mendflow.adapters.bus.goals import GoalStore, digest, key_of
from mendflow.adapters.bus.leases import Leases
from mendflow.adapters.bus.library import AgentLibrary
from mendflow.adapters.bus.trials import RemoteTrials
from mendflow.engine.state import RunState
from mendflow.engine.trial import Trial
from mendflow.model.allocation import Nothing
from mendflow.model.base import BadInputError, Json
from mendflow.model.goals import Choice, GoalTask, KeptPlan, Plans, Search
from mendflow.model.inputs import check_expected, resolve_inputs
from mendflow.model.library import Career, Life
from mendflow.model.messages import Task
from mendflow.model.workflow import Workflow
from mendflow.planning import agent_of_workflow, life, rewards
from mendflow_services.locks import KeyedLocks
from mendflow_services.planner.lives import Lives
from mendflow_services.planner.releases import Releases
from mendflow_services.planner.searches import Searches
from mendflow_services.service import Service

PLANS_KEPT = 8
# After so many trials that a plan passed, the tasks' own runs are check enough.
TRUSTED_AFTER = 3
AVOID_AGAIN_SECONDS = 60
PROOFS = ("passed", "none", "refuted")


class Planning:
    def __init__(
        self,
        service: Service,
        releases: Releases,
        library: AgentLibrary,
        store: GoalStore,
        lives: Lives,
    ) -> None:
        self._service = service
        self._releases = releases
        self._library = library
        self._store = store
        self._lives = lives
        self._evidence = Evidence(service.bus, service.versions, service.runs)
        self._trials = RemoteTrials(service.bus)
        self._searches = Searches(service.settings)
        self._leases = Leases(service.bus, service.id)
        self._turns = KeyedLocks()

    def needs_approval(self, choice: Choice) -> bool:
        has_effects = choice.source and choice.plan and choice.plan.effects
        return bool(has_effects) and not self._service.settings.allow_plan_effects

    async def choose(self, task: GoalTask) -> Choice:
        """A new plan is kept at once, unless it needs approval."""
        fitting = await self._fitting(task)
        lives = await self._lives.of({name for one in fitting for name in _agents(one)})
        all_ail = fitting and all(_ailing(one, lives) for one in fitting)
        if all_ail and (choice := await self._plan_around(task, fitting, lives)):
            return choice
        failures: dict[str, RunState] = {}
        if plan := await self._first_to_pass(task, fitting, lives, failures):
            choice = Choice(plan=plan)
        else:
            choice = await self._plan_anew(task, failures)
        for plan in fitting:
            # The run then fails as any other would, and is diagnosed and perhaps repaired.
            if choice.plan is None and plan.workflow in failures and not _is_unmet(task, plan):
                choice = Choice(plan=plan)
                del failures[plan.workflow]
        for failure in failures.values():
            await self._lives.penalize(failure)
        return choice

    async def keep(self, task: GoalTask, choice: Choice) -> None:
        """Deploy a new plan, which makes it an agent too. Doing so again changes nothing."""
        assert choice.plan is not None
        assert choice.source is not None
        plan, name = choice.plan, choice.plan.workflow
        await self._library.careers.create(digest(name), Career(name=name, is_plan=True))
        await self._releases.deploy_plan(choice.source)
        await self._change(task, lambda old: [*(p for p in old if p.workflow != name), plan])

    async def workflow_of(self, plan: KeptPlan) -> Workflow:
        release = await self._releases.of(plan.workflow)
        return await self._service.versions.workflow(plan.workflow, release.live)

    async def _known(self, task: GoalTask) -> Plans:
        return await self._store.plans.get(key_of(task)) or Plans()

    async def _fitting(self, task: GoalTask) -> list[KeptPlan]:
        fitting = []
        for plan in (await self._known(task)).plans:
            workflow = await self.workflow_of(plan)
            if _takes(workflow, task) and not await self._has_gained_effects(plan, workflow):
                fitting.append(plan)
        return fitting

    async def _has_gained_effects(self, plan: KeptPlan, workflow: Workflow) -> bool:
        """An agent that only read when the plan was accepted may have been changed since."""
        if self._service.settings.allow_plan_effects:
            return False
        if (tools := await self._library.tools()) is None:
            raise UnavailableError("no executor is running")
        called = {
            name: one for name, (one, _) in (await self._evidence.called_by(workflow)).items()
        }
        effects = {name: tool.effect for name, tool in tools.items()}
        effects |= {
            name: agent_of_workflow(one, called, effects).effect for name, one in called.items()
        }
        return any(effects.get(name) != "read" for name in plan.uses if name not in plan.effects)

    async def _first_to_pass(
        self,
        task: GoalTask,
        plans: list[KeptPlan],
        lives: dict[str, Life],
        failures: dict[str, RunState],
    ) -> KeptPlan | None:
        random, left = Random(task.id), list(plans)
        while left:
            plan = left.pop(_drawn(left, lives, task, random))
            is_trusted = plan.passes >= TRUSTED_AFTER and not _ailing(plan, lives)
            if (failure := await self._try(task, plan, is_trusted)) is None:
                return plan
            failures[plan.workflow] = failure
        return None

    async def _try(self, task: GoalTask, plan: KeptPlan, is_trusted: bool) -> RunState | None:
        """The trial that fails, of the task's cases that the plan has not passed before."""
        cases: list[tuple[dict[str, Json], dict[str, Json]]] = []
        cases += [(one.inputs, one.expected) for one in task.cases if _is_unmet(task, plan)]
        cases += [(task.inputs, task.expected)] if task.expected and not is_trusted else []
        workflow, is_decided = await self.workflow_of(plan), bool(cases)
        for inputs, expected in cases:
            given = resolve_inputs(workflow, inputs)
            case = Task(id=task.id, workflow=workflow.name, inputs=given, expected=expected)
            case = case.model_copy(update={"budget": task.budget})
            run = RunState.of(await self._trials(Trial(workflow=workflow, task=case)))
            if run.finished is None or run.finished.failure:
                if rewards.is_wrong(run):
                    await self._amend(task, plan, proof="refuted", passes=0)
                return run
            is_decided &= not run.finished.undecided
        if is_decided:
            await self._amend(task, plan, proof="passed", passes=plan.passes + 1)
        if _is_unmet(task, plan):
            await self._amend(task, plan, cases=digest(task.cases))
        return None

    async def _plan_anew(self, task: GoalTask, failures: dict[str, RunState]) -> Choice:
        async with self._turn(task):
            # Of many tasks that came at once, the first has searched for all.
            fresh = [one for one in await self._fitting(task) if one.workflow not in failures]
            lives = await self._lives.of({name for one in fresh for name in _agents(one)})
            if plan := await self._first_to_pass(task, fresh, lives, failures):
                return Choice(plan=plan)
            choice = await self._search(Search(task=task, known=(await self._known(task)).plans))
            if choice.plan and not self.needs_approval(choice):
                await self.keep(task, choice)
            return choice

    async def _plan_around(
        self, task: GoalTask, plans: list[KeptPlan], lives: dict[str, Life]
    ) -> Choice | None:
        """Another way to the goal. One task looks for it, while the others take the old ways."""
        avoid, now = sorted({name for one in plans for name in _ailing(one, lives)}), time.time()

        def claim(old: Plans | None) -> Plans:
            old = old or Plans()
            is_recent = old.avoided == avoid and now < old.avoided_at + AVOID_AGAIN_SECONDS
            return (
                old if is_recent else old.model_copy(update={"avoided": avoid, "avoided_at": now})
            )

        if (await self._store.plans.update(key_of(task), claim)).avoided_at != now:
            return None
        known = sorted(plans, key=lambda one: PROOFS.index(one.proof))
        async with self._turn(task):
            choice = await self._search(Search(task=task, known=known, avoid=avoid))
        if choice.plan is None:
            return None
        if self.needs_approval(choice):
            # No task waits for a person while an approved plan may still work.
            return None if any(_vitality(one, lives) for one in plans) else choice
        if not task.expected and not task.cases:
            # Only the old plan's answers speak for it, so neither may crowd the other out.
            heir = choice.plan.model_copy(update={"proof": known[0].proof})
            choice = choice.model_copy(update={"plan": heir})
        await self.keep(task, choice)
        return choice

    async def _search(self, search: Search) -> Choice:
        if not (await self._service.bus.ask(channels.BOARD, Nothing(), timeout=5)).executors:
            raise UnavailableError("no executor is running, and a plan needs one for its trials")
        return await self._searches.search(search)

    @asynccontextmanager
    async def _turn(self, task: GoalTask) -> AsyncIterator[None]:
        key = key_of(task)
        async with self._turns[key], self._leases.hold(f"planning.{key}", wait=True):
            yield

    async def _amend(self, task: GoalTask, plan: KeptPlan, **changes: object) -> None:
        def amended(one: KeptPlan) -> KeptPlan:
            return one.model_copy(update=changes) if one.workflow == plan.workflow else one

        await self._change(task, lambda old: list(map(amended, old)))

    async def _change(
        self, task: GoalTask, change: Callable[[list[KeptPlan]], list[KeptPlan]]
    ) -> None:
        def changed(old: Plans | None) -> Plans:
            old = old or Plans()
            return old.model_copy(update={"plans": change(old.plans)[-PLANS_KEPT:]})

        await self._store.plans.update(key_of(task), changed)


def _drawn(plans: list[KeptPlan], lives: dict[str, Life], task: GoalTask, random: Random) -> int:
    """A task that nothing checks gets only a best-proven plan; an archived one is a last resort."""
    best = min((one.proof for one in plans), key=PROOFS.index)
    fit = [float(bool(task.expected) or one.proof == best) for one in plans]
    options = {at: (_vitality(one, lives), fit[at]) for at, one in enumerate(plans)}
    drawn = life.pick(options, random)
    return fit.index(1) if drawn is None else drawn


def _agents(plan: KeptPlan) -> list[str]:
    return [plan.workflow, *plan.uses]


def _ailing(plan: KeptPlan, lives: dict[str, Life]) -> list[str]:
    return [name for name in _agents(plan) if lives[name].is_ailing or not lives[name].value]


def _vitality(plan: KeptPlan, lives: dict[str, Life]) -> float:
    return (
        life.vitality(lives[name] for name in set(plan.uses)) if lives[plan.workflow].value else 0
    )


def _is_unmet(task: GoalTask, plan: KeptPlan) -> bool:
    return bool(task.cases) and plan.cases != digest(task.cases)


def _takes(workflow: Workflow, task: GoalTask) -> bool:
    try:
        cases = [(one.inputs, one.expected) for one in task.cases]
        for inputs, expected in [(task.inputs, task.expected), *cases]:
            resolve_inputs(workflow, inputs)
            check_expected(workflow, expected)
    except BadInputError:
        return False
    return True
