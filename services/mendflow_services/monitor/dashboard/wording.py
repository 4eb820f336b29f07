"""How figures, times and values are spelled on a page."""

import json
import math
import time
from datetime import UTC, datetime

from mendflow.model.base import Json

NOTHING = "–"
UNKNOWN = "unknown"


def count(number: float | None) -> str:
    if number is None:
        return NOTHING
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if abs(number) >= size:
            return f"{round(number / size, 1):,g}{suffix}"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{round(number, 2):g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(usd: float | None) -> str:
    if usd is None:
        return UNKNOWN
    if usd <= 0:
        return "$0"
    # Two digits that are not zero, so that a small price does not read as none.
    return f"${usd:,.{max(2, 1 - math.floor(math.log10(usd)))}f}"


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    # One failure in ten thousand is not 100%.
    tenths = min(max(round(share * 1000), share > 0), 1000 - (share < 1))
    return f"{tenths / 10:g}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min"), (0.9995, "s")):
        if seconds >= size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"


def ago(at: float) -> str:
    seconds = time.time() - at
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if abs(seconds) >= size:
            amount = f"{abs(seconds) // size:.0f} {unit}"
            return f"{amount} ago" if seconds > 0 else f"in {amount}"
    return "just now" if seconds > -1 else f"in {-seconds:.0f} s"


def words(name: str | None) -> str:
    return (name or "").replace("_", " ")


def as_json(value: Json, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)


def shown(value: Json, indent: int | None = 2) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else as_json(value, indent)


def brief(value: Json) -> str:
    """A run's inputs, or the like, on one line."""
    if isinstance(value, dict):
        return " · ".join(f"{name}: {shown(one, None)[:80]}" for name, one in value.items())[:200]
    return "" if value is None else shown(value, None)[:200]


FILTERS = (count, counted, money, percent, duration, moment, ago, words, as_json, shown, brief)
