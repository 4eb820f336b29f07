"""Time series as bars or lines. Positions are percentages, so a chart fits any width."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mendflow_services.monitor.dashboard.wording import moment


class Series(NamedTuple):
    name: str
    tone: str
    values: Mapping[int, float | None]
    """By column. A column that is left out had no runs; None is unknown."""


class Shape(NamedTuple):
    """A bar, or a point that may be joined to the one before it."""

    tone: str
    column: int
    top: float
    height: float = 0
    joins: float | None = None


@dataclass
class Chart:
    title: str
    series: Sequence[Series]
    is_stacked: bool
    shapes: list[Shape]
    scale: list[str]
    """The labels of the grid, from the top."""
    times: Sequence[float]
    tips: dict[int, str]


def chart(
    title: str,
    times: Sequence[float],
    series: Sequence[Series],
    spell: Callable[[float | None], str],
    *,
    stacked: bool = False,
    ceiling: float | None = None,
) -> Chart:
    columns = sorted({column for one in series for column in one.values})
    reach = sum if stacked else max
    peaks = (reach([one.values.get(column) or 0 for one in series]) for column in columns)
    top = ceiling or _round_up(max(peaks, default=0))
    shapes = _bars(series, columns, top) if stacked else _lines(series, top)
    tips = {
        column: "\n".join(
            [moment(times[column])]
            + [f"{one.name}: {spell(one.values[column])}" for one in series if column in one.values]
        )
        for column in columns
    }
    scale = [spell(top), spell(top / 2), "0"] if shapes else []
    return Chart(title, series, stacked, shapes, scale, times, tips)


def _round_up(peak: float) -> float:
    """A round number whose half is round too."""
    if peak <= 0:
        return 2
    unit = 10.0 ** math.floor(math.log10(peak))
    return next(step * unit for step in (2, 4, 6, 8, 10) if step * unit >= peak)


def _bars(series: Sequence[Series], columns: list[int], top: float) -> list[Shape]:
    shapes = []
    for column in columns:
        level = 100.0
        for one in series:
            if height := 100 * (one.values.get(column) or 0) / top:
                level -= height
                shapes.append(Shape(one.tone, column, level, height))
    return shapes


def _lines(series: Sequence[Series], top: float) -> list[Shape]:
    shapes = []
    for one in series:
        levels = {at: 100 - 100 * y / top for at, y in one.values.items() if y is not None}
        shapes += [Shape(one.tone, at, y, joins=levels.get(at - 1)) for at, y in levels.items()]
    return shapes
