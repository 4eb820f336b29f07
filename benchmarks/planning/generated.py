"""Plans for generated problems, and tries each plan on cases that the planner did not see."""

import time
from dataclasses import dataclass, replace
from functools import cache, partial
from random import Random

from benchmarks.planning.parts import Part, Problem, tool_of, workflow_of
from benchmarks.planning.pipelines import Pipelines
from benchmarks.planning.records import Records
from mendflow.engine.ports import Runtime
from mendflow.engine.trial import run_trial
from mendflow.local import run_task, task_for
from mendflow.model.plans import Agent, Plan
from mendflow.planning import agent_of_tool, agent_of_workflow, plan

STYLES = {
    "named fields": Records(),
    "only the ends": Records(lists_steps=False, is_declared=False),
    "renamed, tools": Records(renames=True, has_tools=True),
    "arithmetic": Pipelines(is_text=False),
    "text": Pipelines(is_text=True),
}
BANDS = {
    "linear 2-3": ("linear", 2, 3),
    "linear 4-6": ("linear", 4, 6),
    "linear 7-12": ("linear", 7, 12),
    "nested 1-2": ("nested", 1, 2),
    "nested 3-4": ("nested", 3, 4),
    "nested 5-6": ("nested", 5, 6),
}
SIZES = (10, 50, 500)
_UNSEEN = 6


@dataclass(frozen=True)
class Outcome:
    rank: int | None
    """The place of the first plan that passes every unseen case, from 1."""
    uses_known: bool | None
    seconds: float
    plan: Plan


class Shelf:
    """A library in memory."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self.workflows = {p.name: workflow_of(p) for p in parts if p.kind == "workflow"}
        self.tools = {p.name: tool_of(p) for p in parts if p.kind != "workflow"}

    async def find(self, name, version):
        return self.workflows[name], None

    def agents(self) -> list[Agent]:
        effects = {name: tool.effect for name, tool in self.tools.items()}
        return [
            _agent(part)
            if isinstance(part.body, str)
            else agent_of_workflow(workflow_of(part), self.workflows, effects)
            for part in self.parts
        ]


@cache
def _agent(part):
    if part.kind == "workflow":
        return agent_of_workflow(workflow_of(part), {}, {})
    return agent_of_tool(tool_of(part))


def generate(style: str, band: str, size: int, seed: int) -> tuple[Problem, Shelf]:
    random, (shape, least, most) = Random(f"{style} {band} {size} {seed}"), BANDS[band]
    problem = getattr(STYLES[style], shape)(random, random.randint(least, most))
    return problem, stocked(problem, STYLES[style].filler(), size, random)


def stocked(problem: Problem, filler: list[Part], size: int, random: Random) -> Shelf:
    """The library is larger than `size` where the problem and its look-alikes need more."""
    parts = {}
    for part in problem.parts:
        parts.setdefault(part.name, part)
    near = filler[: 2 * size]
    for part in random.sample(near, len(near)):
        if len(parts) < size:
            parts.setdefault(part.name, part)
    return Shelf(list(parts.values()))


async def attempt(
    problem: Problem, shelf: Shelf, runtime: Runtime, agents=None, **options
) -> Outcome:
    runtime = replace(runtime, library=shelf, tools=shelf.tools)
    cases = problem.cases(Random(problem.goal), problem.examples + _UNSEEN)
    seen, unseen = cases[: problem.examples], cases[problem.examples :]
    agents, trials = agents or shelf.agents(), partial(run_trial, runtime=runtime)
    started = time.process_time()
    made = await plan(problem.goal, agents, trials, cases=seen, **options)
    seconds = time.process_time() - started
    uses_known = set(problem.known) <= set(made.uses) if problem.known else None
    for rank, one in enumerate([made, *made.alternatives][:5] if made.workflow else [], 1):
        if set(problem.effects) <= set(one.uses) and await _passes(one.workflow, unseen, runtime):
            return Outcome(rank, uses_known, seconds, made)
    return Outcome(None, uses_known, seconds, made)


async def _passes(workflow, cases, runtime):
    for case in cases:
        if (await run_task(workflow, task_for(workflow, case), runtime))[-1].result.error:
            return False
    return True
