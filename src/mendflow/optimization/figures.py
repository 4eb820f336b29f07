"""Sums runs up for the report: a workflow's figures, a gain, and the candidates' front."""

from collections.abc import Callable, Sequence
from statistics import fmean

from mendflow.model.optimization import Figures, Gain, Tried
from mendflow.optimization.candidates import Candidate
from mendflow.optimization.merit import Comparison
from mendflow.optimization.runs import Run
from mendflow.optimization.statistics import difference, estimate, share


def figures_of(runs: Sequence[Run]) -> Figures:
    usd = _prices(runs)
    successes = sum(run.score for run in runs)
    return Figures(
        cases=len(runs),
        quality=share([run.score for run in runs]),
        usd=estimate(usd) if usd else None,
        tokens=estimate([run.usage.tokens for run in runs]),
        seconds=estimate([run.graph.critical_path_seconds for run in runs]),
        model_calls=fmean(run.model_calls for run in runs),
        calls_in_a_row=fmean(run.calls_in_a_row for run in runs),
        usd_per_success=sum(usd) / successes if usd and successes else None,
    )


def gain_of(versus: Comparison, confidence: float = 0.95) -> Gain:
    def gains(figure: Callable[[Run], float]) -> list[float]:
        return [figure(new) - figure(old) for old, new in versus.pairs]

    is_priced = _prices([run for pair in versus.pairs for run in pair])
    return Gain(
        cases=len(versus.pairs),
        quality=difference(versus.gains, confidence),
        usd=estimate(gains(lambda run: run.usage.usd or 0), confidence) if is_priced else None,
        tokens=estimate(gains(lambda run: run.usage.tokens), confidence),
        seconds=estimate(gains(lambda run: run.graph.critical_path_seconds), confidence),
        better=sum(gain > 0 for gain in versus.gains),
        worse=sum(gain < 0 for gain in versus.gains),
    )


def tried(candidates: Sequence[Candidate], chosen: Candidate) -> list[Tried]:
    """The front is drawn among those that ran to the end."""
    rows = [row for one in candidates if (row := _tried(one, chosen))]
    whole = [row for row in rows if row.status != "dropped"]
    is_priced = all(row.usd is not None for row in whole)

    def point(row: Tried) -> tuple[float, float, float]:
        return -row.quality, (row.usd or 0) if is_priced else row.tokens, row.seconds

    def is_beaten(row: Tried) -> bool:
        others = (point(other) for other in whole if point(other) != point(row))
        return any(all(a <= b for a, b in zip(other, point(row), strict=True)) for other in others)

    front = {row.number for row in whole if not is_beaten(row)}
    return [row.model_copy(update={"on_front": row.number in front}) for row in rows]


def _tried(candidate: Candidate, chosen: Candidate) -> Tried | None:
    fitted = candidate.fitted
    if not (runs := [run for key, run in candidate.runs.items() if key not in fitted]):
        return None
    usd = _prices(runs)
    status = "chosen" if candidate is chosen else "dropped" if candidate.dropped else "kept"
    return Tried(
        number=candidate.number,
        parent=candidate.parent.number if candidate.parent else None,
        change=candidate.move.change if candidate.move else None,
        status=status if candidate.move else "original",
        reason=candidate.dropped,
        cases=len(runs),
        quality=fmean(run.score for run in runs),
        usd=fmean(usd) if usd else None,
        tokens=fmean(run.usage.tokens for run in runs),
        seconds=fmean(run.graph.critical_path_seconds for run in runs),
    )


def _prices(runs: Sequence[Run]) -> list[float] | None:
    known = [run.usage.usd for run in runs if run.usage.usd is not None]
    return known if len(known) == len(runs) else None
