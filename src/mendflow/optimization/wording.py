"""Says in words what a search found, and what it could not see or try."""

from collections.abc import Collection, Iterator

from mendflow.model.problems import listed
from mendflow.model.steps import ChatStep
from mendflow.model.workflow import walk
from mendflow.optimization.arena import Arena
from mendflow.optimization.candidates import Candidate
from mendflow.optimization.statistics import difference
from mendflow.optimization.tuning import Ladder
from mendflow.optimization.verdict import Verdict

_FEW_TEST_CASES = 20


def reason_for(verdict: Verdict, best: Candidate, cut: Collection[str], confidence: float) -> str:
    if verdict.chosen.moves:
        versus = verdict.versus
        gain = difference(versus.gains, confidence)
        return (
            f"On {len(versus.pairs)} test cases quality changes by {gain.mean * 100:+.1f} points "
            f"({gain.low * 100:+.1f} to {gain.high * 100:+.1f}), cost by {versus.cost - 1:+.0%} "
            f"and the longest chain of calls by {versus.in_a_row - 1:+.0%}."
        )
    if "test" in cut:
        return "The budget ended before a candidate could be tested; raise it, and run this again."
    if best.moves:
        return f"Nothing beats the original. The best candidate did not hold up: {verdict.refusal}."
    return "Nothing beats the original" + (" within the budget." if "search" in cut else ".")


def notes_on(
    arena: Arena, ladder: Ladder, sources: Collection[str], cut: Collection[str]
) -> Iterator[str]:
    steps = dict(walk(arena.original.workflow.steps))
    has_models = any(isinstance(step, ChatStep) for step in steps.values())
    if not sources:
        yield (
            "Nothing scores the outputs, so only changes that leave them as they are could be "
            "made; give the cases `expected`, or add checks, a metric or a judge."
        )
    elif reasons := sorted({one.dropped for one in arena.candidates if one.deviates}):
        yield (
            f"Some candidates were dropped because {reasons[0]}; "
            f"a metric or a judge would score it."
        )
    if arena.survey.ran and (unseen := [name for name in steps if name not in arena.survey.ran]):
        yield (
            f"No trial reached {listed(unseen, 'and', 6)}, so nothing there was changed; add cases "
            "that go that way, or recorded runs if it follows an effect."
        )
    if has_models and len(ladder.models) < 2:
        yield 'No other model is permitted; list some under [models."NAME"] in mendflow.toml.'
    if has_models and not arena.options.model:
        yield "Instructions were not rewritten; name a model for that with --model."
    if any(run.usage.usd is None for one in arena.candidates for run in one.runs.values()):
        yield "A model's price is unknown, so cost was counted in tokens; give it in mendflow.toml."
    if len(arena.cases.test) < _FEW_TEST_CASES:
        yield (
            f"With {len(arena.cases.test)} test case(s) the intervals "
            f"are wide; more cases narrow them."
        )
    if "search" in cut:
        yield "The budget ended the search; with a larger one it may find more."
    if "evidence" in cut:
        yield "The budget ended before all credit, ablations and robustness runs were made."
