"""Dates and times as people spell them, turned into ISO 8601."""

import re
from collections.abc import Iterable
from datetime import datetime, time, timedelta, timezone

from dateutil.parser import parse

_YEAR_FIRST = re.compile(r"[0-9]{4}")
_FULL_YEAR = re.compile(r"(?<![0-9:+])[0-9]{4}|^[0-9]{8}")
_CJK = re.compile(r"\s*[年년]\s*([0-9]+)\s*[月월]\s*([0-9]+)\s*[日일]")
# People and POSIX disagree on the sign of UTC+1.
_SIGNED_ZONE = re.compile(r"(?:UTC|GMT)\s*[-+]")
_UNKNOWN_ZONE = timezone(timedelta(), "unknown")
# A part that the text leaves out shows as a difference between these.
_FILLERS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    return _UNKNOWN_ZONE if name else None


def readings(text: str) -> dict[str, datetime]:
    """What `text` is with the `day` first and with the `month` first, where that is a date."""
    text = _CJK.sub(r"-\1-\2 ", text.strip()[:100]).strip()
    if text.isdigit() and len(text) != 8:
        return {}
    found = {}
    for first in ("day", "month"):
        day_first = first == "day" and not _YEAR_FIRST.match(text)
        try:
            one, other = (
                parse(text, default=filler, dayfirst=day_first, tzinfos=_zone)
                for filler in _FILLERS
            )
        except (ValueError, OverflowError):
            continue
        # dateutil swaps day and month by itself when the order asked for is impossible.
        leading = re.match(r"([0-9]{1,2})[-./ ]+[0-9]", text)
        if one == other and (not leading or int(leading[1]) == getattr(one, first)):
            found[first] = one
    return found


def orders(cells: Iterable[str]) -> set[str]:
    """The orders that some cell can only be read in."""
    return {first for found in map(readings, set(cells)) if len(found) == 1 for first in found}


def read_date(text: str, first: str | None, *, with_time: bool) -> str:
    """`first` is the part that comes first, if the column shows which it is."""
    found = readings(text)
    if not found:
        raise ValueError("is not a whole date; write it as YYYY-MM-DD")
    if not _FULL_YEAR.search(text):
        raise ValueError("is ambiguous: its year has two digits; write it as YYYY-MM-DD")
    if _SIGNED_ZONE.search(text) or any(m.tzinfo is _UNKNOWN_ZONE for m in found.values()):
        raise ValueError("is ambiguous in its time zone; write an offset such as +01:00")
    moments = {found[first]} if first in found else set(found.values())
    if len(moments) > 1:
        raise ValueError("is ambiguous: day or month may be first; write it as YYYY-MM-DD")
    moment = moments.pop()
    if with_time:
        return moment.isoformat()
    if moment.time() != time():
        raise ValueError("has a time of day, where a date is declared; remove the time")
    return moment.date().isoformat()
