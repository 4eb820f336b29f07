"""Counterfactual trials: what each step of the original adds, and each change to the result."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from mendflow.model.kinds import OUTSIDE
from mendflow.model.messages import Usage
from mendflow.model.optimization import Ablation, Credit
from mendflow.optimization.arena import Arena
from mendflow.optimization.candidates import Candidate
from mendflow.optimization.figures import gain_of
from mendflow.optimization.lab import all_of
from mendflow.optimization.merit import Comparison
from mendflow.optimization.order import Order
from mendflow.optimization.pruning import Pruning
from mendflow.optimization.runs import Run
from mendflow.optimization.verdict import Verdict
from mendflow.repair import RecordedCase

_MOST_CASES = 16


async def credits(arena: Arena) -> AsyncIterator[Credit]:
    original, cases = arena.original, arena.cases.validation[:_MOST_CASES]
    order, runs = Order(original.workflow, arena.survey.reads), await arena.run(original, cases)
    pruning = Pruning(order, arena.survey.ran)
    for name, node in order.nodes.items():
        if node.step.kind not in OUTSIDE | {"agent", "call"} or name not in arena.survey.reads:
            continue
        arena.progress(f"measuring what {name} adds")
        ways = []
        for move in pruning.without(name) if pruning.may_go(name) else ():
            if workflow := arena.made(original.workflow, [move]):
                ways.append(await arena.run(Candidate(-1, workflow), cases))
        sound = [way for way in ways if sum(bool(run.failure) for run in way) <= len(way) / 2]
        if sound:
            without = max(sound, key=lambda way: sum(run.score for run in way))
        elif not (without := await _shuffled(arena, name, cases, runs)):
            continue
        adds = gain_of(Comparison(list(zip(without, runs, strict=True))))
        yield Credit(step=name, method="removed" if sound else "shuffled", adds=adds)


async def _shuffled(
    arena: Arena, name: str, cases: Sequence[RecordedCase], runs: Sequence[Run]
) -> list[Run]:
    values = [value for run in runs for value in run.values_of(name)[:1]]

    async def one(at: int, case: RecordedCase) -> Run:
        other = {name: values[(at + 1) % len(values)]}
        run = await arena.lab.run(arena.original.workflow, case, overrides=other)
        free = [c._replace(usage=Usage()) if c.execution.path == name else c for c in run.calls]
        return await arena.scorer.score(replace(run, calls=free))

    return await all_of(one(*pair) for pair in enumerate(cases)) if len(values) > 1 else []


async def ablations(arena: Arena, verdict: Verdict) -> AsyncIterator[Ablation]:
    """On the test cases, once all is decided. A change that later ones build on is left out."""
    chosen, cases = verdict.chosen, arena.cases.test[: 2 * _MOST_CASES]
    for move in chosen.moves:
        arena.progress(f"measuring the result without one change: {move.summary}")
        others = [one for one in chosen.moves if one is not move]
        if workflow := arena.made(arena.original.workflow, others):
            without = await arena.run(Candidate(-1, workflow, chosen), cases)
            adds = gain_of(Comparison(list(zip(without, verdict.after, strict=False))))
            yield Ablation(change=move.change, adds=adds)
