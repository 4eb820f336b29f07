"""Numbers as spreadsheets write them, with either decimal mark."""

import math
import re
from collections.abc import Iterable

# Spaces of several widths, and the apostrophes of Switzerland.
_GROUPING = " \u00a0\u202f\u2009'’"
# No cell shows the mark, but the file is of a kind in which 1.234 means what it does in JSON.
PLAIN = "plain"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?:[{group}{_GROUPING}][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    whole, fraction = rf"({thousands}|{lakhs}|[0-9]*)", rf"(?:[{decimal}]([0-9]*))?"
    return re.compile(rf"([-+]?)(?=[{decimal}]?[0-9]){whole}{fraction}([eE][-+]?[0-9]+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def readings(text: str) -> dict[str, int | float]:
    """What `text` is under each decimal mark that can read it."""
    found: dict[str, int | float] = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text.strip().replace("−", "-")):
            sign, whole, fraction, exponent = match.groups()
            digits = sign + (re.sub("[^0-9]", "", whole) or "0")
            number = float(f"{digits}.{fraction or 0}{exponent or ''}")
            if math.isfinite(number):
                found[mark] = int(digits) if fraction is None and not exponent else number
    return found


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell can only be read with."""
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}


def read_number(text: str, mark: str | None, *, whole: bool) -> int | float:
    """`mark` is the decimal mark, or PLAIN, if the file shows which it is."""
    found = readings(text)
    if mark == PLAIN and (whole or "," not in text):
        mark = "."
    if not found:
        raise ValueError("is not a number; write digits only, with no unit or symbol")
    if mark in found and len(set(found.values())) > 1:
        found = {mark: found[mark]}
    values = set(found.values())
    if whole:
        values = {int(value) for value in values if value == int(value)}
        if not values:
            raise ValueError("is not a whole number; correct it")
        if "e" in text.lower() and max(map(abs, values)) >= 10**11:
            raise ValueError("was rounded by a spreadsheet; write all its digits")
    if len(values) > 1:
        low, high = sorted(values)
        raise ValueError(f"is ambiguous: it may be {low} or {high}; drop the thousands mark")
    return values.pop()
