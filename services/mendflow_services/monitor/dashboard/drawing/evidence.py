"""The candidates of a search as points, by cost and quality. Positions are percentages."""

from collections.abc import Sequence
from typing import NamedTuple

from mendflow.model.optimization import Tried
from mendflow_services.monitor.dashboard.wording import count, money, percent

_TONES = {"original": "second", "chosen": "good", "kept": "proposed", "dropped": "faint"}


class Point(NamedTuple):
    x: float
    y: float
    tone: str
    on_front: bool
    tip: str


class Front(NamedTuple):
    points: list[Point]
    dearest: str


def front_of(candidates: Sequence[Tried]) -> Front:
    is_priced = all(one.usd is not None for one in candidates) and any(o.usd for o in candidates)
    costs = [(one.usd or 0) if is_priced else one.tokens for one in candidates]
    most = max(costs, default=0) or 1

    def spelled(cost: float) -> str:
        return money(cost) if is_priced else f"{count(cost)} tokens"

    points = [
        Point(
            round(100 * cost / most, 2),
            round(100 - 100 * one.quality, 2),
            _TONES[one.status],
            one.on_front,
            f"{one.change.summary if one.change else 'the original'}: "
            f"{percent(one.quality)}, {spelled(cost)}",
        )
        for one, cost in zip(candidates, costs, strict=True)
    ]
    return Front(sorted(points, key=lambda one: one.tone in ("second", "good")), spelled(most))
