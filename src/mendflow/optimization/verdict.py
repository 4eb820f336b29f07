"""The look at the test cases, which decides whether the search's best replaces the original."""

from dataclasses import dataclass

from mendflow.optimization.arena import Arena
from mendflow.optimization.candidates import Candidate
from mendflow.optimization.lab import all_of
from mendflow.optimization.merit import Comparison, merit
from mendflow.optimization.runs import Run

MOST_LOOKS = 3
# A gain that this many standard errors leave standing comes by luck one time in ten.
_ERRORS = 1.28


@dataclass
class Verdict:
    chosen: Candidate
    before: list[Run]
    after: list[Run]
    looks: int = 0
    refusal: str = ""
    """Why the search's best was not chosen."""

    @property
    def versus(self) -> Comparison:
        return Comparison(list(zip(self.before, self.after, strict=True)))


async def decide(arena: Arena, best: Candidate, verdict: Verdict) -> None:
    """Fills `verdict` as it goes, since the budget may end at any trial."""
    arena.progress(f"trying the original on the {len(arena.cases.test)} test cases")
    runs = await all_of(arena.trial(arena.original, case) for case in arena.cases.test)
    cases = [
        case for case, run in zip(arena.cases.test, runs, strict=True) if not run.met_an_outage
    ]
    arena.cases = arena.cases._replace(test=cases)
    verdict.before = verdict.after = [run for run in runs if not run.met_an_outage]
    for candidate in _finalists(arena, best) if cases else ():
        arena.progress(f"trying candidate {candidate.number} on the test cases")
        after = await all_of(arena.trial(candidate, case) for case in cases)
        verdict.looks += 1
        why = _refusal(arena, candidate, Comparison(list(zip(verdict.before, after, strict=True))))
        if not why:
            verdict.chosen, verdict.after = candidate, after
            return
        candidate.dropped = why
        verdict.refusal = verdict.refusal or why


def _finalists(arena: Arena, best: Candidate) -> list[Candidate]:
    """The best, and as fallbacks its ancestors that won; last the latest that moved no score."""
    winners = [one for one in reversed(best.lineage[1:]) if not one.dropped]
    original = arena.original.runs
    safe = [
        one
        for one in winners
        if all(run.score == original[key].score for key, run in one.runs.items() if key in original)
    ]
    return list(dict.fromkeys([*winners[: MOST_LOOKS - 1], *safe[:1], *winners]))[:MOST_LOOKS]


def _refusal(arena: Arena, candidate: Candidate, versus: Comparison) -> str:
    objective, count = arena.options.objective, len(versus.pairs)
    for old, new in versus.pairs:
        measured = arena.scorer.measured(old, by_checks=True)
        if why := arena.survey.deviation(old, new, measured, candidate.stand_ins):
            return f"on a test case {why}"
    worth = merit(versus, objective, 0)
    if versus.gain < 0 and worth <= 0:
        return f"it lost {-versus.gain * 100:.1f} points on the {count} test cases"
    is_faster = objective.aim == "latency" and versus.latency < 0.98
    is_forced = merit(Comparison([(old, old) for old, _ in versus.pairs]), objective) < 0
    if worth < 0 or (worth == 0 and not is_forced):
        return f"the objective does not prefer it on the {count} test cases"
    if not (versus.is_thriftier or is_faster or is_forced or versus.sure_gain(_ERRORS) > 0):
        return f"its gain on the {count} test cases could be luck"
    return ""
