"""The process of one search: it reads the library from the bus, plans, and prints its `Choice`."""

import asyncio
import os
import pickle
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import aclosing, redirect_stdout
from random import Random

from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, UnavailableError
from mendflow.adapters.bus.goals import digest
from mendflow.adapters.bus.library import AgentLibrary, containing
from mendflow.adapters.bus.runs import Runs
from mendflow.adapters.bus.trials import RemoteTrials
from mendflow.adapters.bus.versions import Versions
from mendflow.adapters.chat import LiteLlmChat
from mendflow.formats.cases import Case
from mendflow.formats.workflow_file import dump_workflow
from mendflow.model.base import BadInputError
from mendflow.model.goals import Choice, GoalCase, KeptPlan, Search
from mendflow.model.library import FIRST_LIFE, AgentInfo
from mendflow.model.messages import RunError
from mendflow.model.plans import Agent, Plan, PlanBudget
from mendflow.model.settings import Settings
from mendflow.planning import life, plan

NICENESS = 10
READS_AT_ONCE = 16
# Enough to be found where nothing else will do, and too little to be chosen over an equal.
LAST_RESORT = 1e-9
NO_AGENTS = "there is no agent to plan with; deploy workflows, or give an executor `--tools`"


class Searcher:
    def __init__(self, settings: Settings, bus: Bus, chat: LiteLlmChat) -> None:
        versions = Versions(bus)
        self._settings = settings
        self._library = AgentLibrary(bus, versions, Runs(bus, versions))
        self._trials = RemoteTrials(bus)
        self._chat = chat if settings.model else None

    async def search(self, search: Search) -> Choice:
        agents, task = await self._agents(), search.task
        # A plan for this very goal would fit it best of all, and only wrap the old way.
        others = _without(agents, {one.workflow for one in search.known})
        if not search.avoid:
            return await self._plan(search, others, task.cases)
        others = _without(others, set(search.avoid))
        old = agents[search.known[0].workflow]
        shown = [
            GoalCase(inputs=one.inputs, expected=one.value) for one in old.examples if one.value
        ]
        if task.expected or task.cases or shown:
            is_checked = task.expected or task.cases
            choice = await self._plan(search, others, task.cases if is_checked else shown)
            if choice.plan:
                return choice
        # Where answers vary, or none is known, only an agent's twin can take its place.
        roles = {_role(agents[name]) for name in search.known[0].uses if name in agents}
        twins = {name: one for name, one in others.items() if _role(one) in roles}
        if {_role(one) for one in twins.values()} != roles:
            return Choice()
        return await self._plan(search, twins, task.cases)

    async def _agents(self) -> dict[str, AgentInfo]:
        census, room = await self._library.census(), asyncio.Semaphore(READS_AT_ONCE)

        archived = {name for name, one in census.agents.items() if not one.life}
        archived = containing(census.agents, archived)

        async def taught(agent: AgentInfo) -> AgentInfo:
            async with room:
                agent = await self._library.taught(agent, census.careers[agent.name])
            weight = LAST_RESORT if agent.name in archived else agent.life / FIRST_LIFE
            return agent.model_copy(update={"life": weight})

        return {one.name: one for one in await asyncio.gather(*map(taught, census.agents.values()))}

    async def _plan(
        self, search: Search, agents: Mapping[str, Agent], cases: Sequence[GoalCase]
    ) -> Choice:
        task, random = search.task, Random(search.task.id)
        if not agents:
            return Choice(error=RunError(step=None, type="unreachable", message=NO_AGENTS))

        def choose(equals: Sequence[Agent]) -> Agent:
            options = {place: (one.life, 1.0) for place, one in enumerate(equals)}
            return equals[life.pick(options, random) or 0]

        tried = [Case(one.inputs, one.expected, f"case {n}") for n, one in enumerate(cases, 1)]
        try:
            found = await plan(
                task.goal,
                agents.values(),
                self._trials,
                cases=[*tried, Case(task.inputs, task.expected, "the task")],
                chat=self._chat,
                model=self._settings.model,
                choose=choose,
                budget=PlanBudget(seconds=self._settings.plan_seconds, usd=self._settings.plan_usd),
            )
        except BadInputError as error:
            return Choice(error=RunError(step=None, type="bad_input", message=str(error)))
        return _choice(found, digest(task.cases) if task.cases else None)


def _choice(found: Plan, cases: str | None) -> Choice:
    if found.workflow is None or found.ambiguous or found.verdict not in ("verified", "unproven"):
        kind = "ambiguous" if found.ambiguous else "unreachable"
        return Choice(error=RunError(step=None, type=kind, message=found.reason), usage=found.usage)
    text = found.workflow.as_written() | {"name": None}
    name = f"{found.workflow.name[:40].rstrip('-_')}-{digest(text)[:8]}"
    kept = KeptPlan(
        workflow=name,
        uses=found.uses,
        effects=found.effects,
        proof="passed" if found.verdict == "verified" else "none",
        cases=cases,
    )
    source = dump_workflow(found.workflow.model_copy(update={"name": name}))
    return Choice(plan=kept, source=source, usage=found.usage)


def _without(agents: Mapping[str, AgentInfo], names: set[str]) -> dict[str, AgentInfo]:
    gone = containing(agents, names)
    return {name: one for name, one in agents.items() if name not in gone}


def _role(agent: Agent) -> tuple[str, frozenset[str]]:
    return " ".join(agent.goal.casefold().split()) or agent.name, frozenset(agent.inputs)


async def _search(settings: Settings, search: Search) -> Choice:
    async with (
        aclosing(await Bus.connect(settings, "planner-search")) as bus,
        aclosing(LiteLlmChat(settings)) as chat,
    ):
        return await Searcher(settings, bus, chat).search(search)


def main() -> int:
    os.nice(NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings, search = pickle.load(sys.stdin.buffer)
    try:
        with redirect_stdout(sys.stderr):
            choice = asyncio.run(_search(settings, search))
    except (UnavailableError, *BUS_ERRORS) as error:
        print(repr(error), end="")
        return os.EX_TEMPFAIL
    sys.stdout.buffer.write(choice.model_dump_json().encode())
    return 0


if __name__ == "__main__":
    sys.exit(main())
