"""How two workflows compare on the same cases, and which of them the objective prefers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from mendflow.model.optimization import Objective
from mendflow.optimization.runs import Run
from mendflow.optimization.statistics import luck

# Where the aim is indifferent, the cheaper one wins, and then the faster.
_TIE, _FINER_TIE = 1e-3, 1e-5
_OUT_OF_BOUNDS = -100.0
_ROUNDING = 1e-9


@dataclass
class Comparison:
    pairs: Sequence[tuple[Run, Run]]
    """Each case's old run, and its new one."""

    @cached_property
    def gains(self) -> list[float]:
        return [new.score - old.score for old, new in self.pairs]

    @property
    def gain(self) -> float:
        return fmean(self.gains)

    def sure_gain(self, errors: float) -> float:
        """A gain less so many standard errors; a loss as it is."""
        return min(self.gain, max(self.gain - errors * luck(self.gains), 0))

    @cached_property
    def cost(self) -> float:
        """The new over the old: in money if every price is known, and otherwise in tokens."""
        prices = [run.usage.usd for pair in self.pairs for run in pair]
        if None not in prices and any(prices):
            return self._ratio(lambda run: run.usage.usd or 0)
        return self._ratio(lambda run: run.usage.tokens)

    @property
    def calls(self) -> float:
        return self._ratio(lambda run: len(run.calls))

    @property
    def in_a_row(self) -> float:
        return self._ratio(lambda run: run.calls_in_a_row)

    @cached_property
    def latency(self) -> float:
        """Seconds are noisy, so they count only where they differ clearly from the graph."""
        seconds = self._ratio(lambda run: run.graph.critical_path_seconds + 0.05)
        return self.in_a_row if 2 / 3 < seconds / (self.in_a_row or 1) < 3 / 2 else seconds

    @property
    def is_thriftier(self) -> bool:
        return self.cost < 0.98 or (self.cost < 1.02 and min(self.calls, self.in_a_row) < 0.98)

    def _ratio(self, figure: Callable[[Run], float]) -> float:
        old, new = (sum(figure(pair[side]) for pair in self.pairs) for side in (0, 1))
        return new / old if old else 2.0 if new else 1.0


def merit(versus: Comparison, objective: Objective, errors: float = 1.0) -> float:
    """Above 0 if the new one is better than the original. Far below it if it breaks a bound."""
    if shortfall := _shortfall(versus, objective):
        return _OUT_OF_BOUNDS - shortfall
    gain, saving = versus.sure_gain(errors), 1 - versus.cost
    ties = _FINER_TIE * (2 - versus.in_a_row - versus.calls)
    match objective.aim:
        case "balanced":
            return gain + max(objective.cost_weight, _TIE) * saving + ties
        case "quality":
            return gain + _TIE * saving + ties
        case "cost":
            return saving + 10 * _TIE * gain + ties
    return 1 - versus.latency + 10 * _TIE * (gain + saving) + ties


def _shortfall(versus: Comparison, objective: Objective) -> float:
    runs = [new for _, new in versus.pairs]
    shortfall = max(-versus.gain - objective.within - _ROUNDING, 0)
    limits = (
        (objective.max_usd, fmean(run.usage.usd or 0 for run in runs)),
        (objective.max_seconds, fmean(run.graph.critical_path_seconds for run in runs)),
    )
    return shortfall + sum(
        1 - most / mean for most, mean in limits if most is not None and mean > most
    )
