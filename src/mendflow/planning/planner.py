"""Plans a workflow for a goal: reads the goal, searches, weighs the rivals, and verifies.

`reading.py` finds the agents that the words speak of, `search.py` joins them between the inputs
and the outputs, and `finding.py` brings in the three hypotheses when that is not enough.
"""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import get_args

from mendflow.engine.ports import ChatModel
from mendflow.engine.trial import TrialRunner
from mendflow.formats.cases import Case
from mendflow.formats.platforms.naming import slug
from mendflow.model.base import BadInputError
from mendflow.model.goals import GOAL_CHARACTERS
from mendflow.model.plans import Agent, Hypothesis, Plan, PlanBudget
from mendflow.planning.adviser import Adviser
from mendflow.planning.bench import Bench, OutOfBudgetError
from mendflow.planning.catalogue import Catalogue, Entry
from mendflow.planning.clauses import clauses_of
from mendflow.planning.drafts import Draft
from mendflow.planning.exploring import survey
from mendflow.planning.finding import Finder, is_settled
from mendflow.planning.meaning import Embed, closeness_by
from mendflow.planning.rivals import Choose, Rival, fold, liveliest, weigh_rivals
from mendflow.planning.scene import Scene
from mendflow.planning.search import Findings
from mendflow.planning.verdicts import Examiner, Perform

GOAL_CLAUSES = 100

# The search sees this many cases. The plan is verified on all.
_BENCH_CASES = 24
_SECONDS_TO_LOOK_OVER = 10


async def plan(
    goal: str,
    agents: Iterable[Agent],
    trials: TrialRunner,
    *,
    cases: Sequence[Case] = (),
    name: str | None = None,
    chat: ChatModel | None = None,
    model: str | None = None,
    embed: Embed | None = None,
    choose: Choose = liveliest,
    perform: Perform | None = None,
    hypotheses: Collection[Hypothesis] = get_args(Hypothesis),
    budget: PlanBudget | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> Plan:
    """Nothing has an effect, unless `perform` is given: then each case runs for real, once."""
    started, budget, clauses = time.monotonic(), budget or PlanBudget(), _clauses(goal)
    alive = sorted({one.name: one for one in agents if one.life > 0}.values(), key=lambda a: a.name)
    bench = Bench(_spread(cases), trials, budget)
    closeness = closeness_by(embed, alive) if embed else None
    scene = Scene(clauses, Catalogue(map(Entry, alive)), bench, closeness)
    adviser = Adviser(chat, model, budget.model_calls, bench) if chat and model else None
    findings = Findings()
    with suppress(OutOfBudgetError):
        scene = await survey(scene)
        await _find(scene, goal, findings, Finder(hypotheses, progress), adviser)
    bench.lift_limits(_SECONDS_TO_LOOK_OVER)
    draft, rivals = await _best(scene, goal, findings, choose, adviser)
    examiner = Examiner(scene, goal, name or _name_for(goal, alive), cases, trials, progress)
    result = await examiner.report(draft, rivals, findings, perform)
    usage = bench.usage + examiner.usage
    failure = f"; {adviser.failure}" if adviser and adviser.failure else ""
    return result.model_copy(
        update={
            "reason": result.reason + failure,
            "probes": bench.probes,
            "usage": usage.model_copy(update={"seconds": round(time.monotonic() - started, 3)}),
        }
    )


async def _find(
    scene: Scene, goal: str, findings: Findings, finder: Finder, adviser: Adviser | None
) -> None:
    if scene.wanted or not adviser:
        await finder.quickly(scene, findings)
    if adviser and not findings.proven:
        finder.progress("asking the model to split the goal")
        if clauses := await adviser.decompose(scene, goal):
            await finder.quickly(scene.reread(clauses[:GOAL_CLAUSES]), findings)
        if not scene.wanted and not findings.sound:
            await finder.quickly(scene, findings)
    if scene.wanted and not is_settled(findings):
        await finder.thoroughly(scene, findings)


async def _best(
    scene: Scene, goal: str, findings: Findings, choose: Choose, adviser: Adviser | None
) -> tuple[Draft | None, list[Rival]]:
    if not findings.sound:
        return None, []
    draft, rivals = findings.sound[0], list[Rival]()
    if not draft.arms:
        with suppress(OutOfBudgetError):
            if findings.proven and "nesting" not in draft.hypotheses:
                draft = await fold(scene, draft)
            draft, rivals = await weigh_rivals(scene, draft, choose)
    tied = [rival for rival in rivals if rival.is_tied]
    if adviser and tied:
        drafts = [draft, *(rival.draft for rival in tied)]
        at = await adviser.choose(goal, [[call.entry for call in one.notes] for one in drafts])
        if at is not None:
            others = [rival._replace(is_tied=False) for rival in rivals]
            return drafts[at], [rival for rival in others if rival.draft is not drafts[at]]
    return draft, rivals


def _clauses(goal: str) -> Sequence[str]:
    if not goal.strip():
        raise BadInputError("the goal is empty; say in a sentence what the workflow is to do")
    if len(goal) > GOAL_CHARACTERS or len(clauses := clauses_of(goal)) > GOAL_CLAUSES:
        raise BadInputError(
            f"the goal is over the limit of {GOAL_CHARACTERS:,} characters or {GOAL_CLAUSES} "
            "clauses; plan its parts one by one, and pass long texts as inputs"
        )
    return clauses


def _spread(cases: Sequence[Case]) -> Sequence[Case]:
    """From all over the file, which may be sorted, and first those that expect something."""
    telling = [case for case in cases if case.expected] or cases
    return telling[:: -(-len(telling) // _BENCH_CASES) or 1]


def _name_for(goal: str, agents: Sequence[Agent]) -> str:
    taken = {agent.name for agent in agents}
    name = "-".join(slug(goal, "plan").split("-")[:6])
    while name in taken:
        name += "-plan"
    return name
