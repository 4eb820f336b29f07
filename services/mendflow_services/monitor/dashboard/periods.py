"""The spans of time that a page can be narrowed to."""

from typing import Literal, NamedTuple

Within = Literal["", "15m", "1h", "24h", "7d", "30d"]


class Period(NamedTuple):
    name: str
    columns: int
    column_seconds: int

    @property
    def seconds(self) -> int:
        return self.columns * self.column_seconds


PERIODS: dict[Within, Period] = {
    "15m": Period("15 minutes", 30, 30),
    "1h": Period("hour", 30, 120),
    "24h": Period("24 hours", 48, 1800),
    "7d": Period("7 days", 42, 4 * 3600),
    "30d": Period("30 days", 30, 86400),
}
