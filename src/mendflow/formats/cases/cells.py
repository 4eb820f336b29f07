"""Gives the cells of one column the type that its schema declares."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from mendflow.formats.cases import dates, numbers
from mendflow.formats.cases.json_cases import STRICT_JSON
from mendflow.model.base import Json
from mendflow.model.problems import listed
from mendflow.model.schemas import violations
from mendflow.model.values import as_text

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "t", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "f", "off", "0"), False),
}
_ZERO_PADDED = re.compile(r"0[0-9]+")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# Text takes any cell, so it comes last.
_ORDER = ("null", "integer", "number", "boolean", "array", "object", "string")
_IMPLIED_TYPES = {"format": "string", "pattern": "string", "items": "array", "properties": "object"}


class Column:
    """`read` raises a ValueError that completes the sentence "the cell ..."."""

    def __init__(self, schema: dict[str, Json], cells: Sequence[str], mark: str | None) -> None:
        self._cells = cells
        self._file_mark = mark
        self._branches = _branches(schema, schema)
        self._options = [
            option
            for branch in self._branches
            for option in branch.get("enum", [branch["const"]] if "const" in branch else [])
        ]
        self.types = [kind for kind in _ORDER if any(kind in _types(b) for b in self._branches)]

    def read(self, cell: str) -> Json:
        for same in (str, str.strip, lambda text: text.strip().casefold()):
            matches = [option for option in self._options if same(as_text(option)) == same(cell)]
            if len(matches) == 1:
                return matches[0]
        if not self.types:
            return self._guess(cell)
        if len(self.types) > 1 and "string" in self.types:
            guess = self._guess(cell)
            if not isinstance(guess, str) and not violations({"type": self.types}, guess):
                return guess
            return self._as("string", cell)
        *others, last = self.types
        for kind in others:
            with suppress(ValueError):
                return self._as(kind, cell)
        return self._as(last, cell)

    def _as(self, kind: str, cell: str) -> Json:
        word = cell.strip().casefold()
        if kind == "string":
            return self._as_text(cell)
        if kind in ("integer", "number"):
            return numbers.read_number(cell, self._mark, whole=kind == "integer")
        if kind == "boolean" and word in _BOOLEANS:
            return _BOOLEANS[word]
        if kind == "null" and word == "null":
            return None
        if kind in ("array", "object"):
            with suppress(ValueError, RecursionError):
                if isinstance(value := STRICT_JSON.decode(cell), list | dict):
                    return value
            raise ValueError(f'is not a JSON {kind}; write it as in ["a", 1] or {{"a": 1}}')
        raise ValueError(f"is not of the type {listed(self.types)}; correct it")

    def _as_text(self, cell: str) -> str:
        formats = [branch.get("format") for branch in self._branches]
        format = next((name for name in ("date-time", "date") if name in formats), None)
        if format is None:
            return cell
        text = cell.strip()
        if (format == "date" or "T" in text) and not violations({"format": format}, text):
            return text
        return dates.read_date(text, self._first_in_dates, with_time=format == "date-time")

    def _guess(self, cell: str) -> Json:
        """With no type to go by, a cell is the JSON value that it spells, or else text."""
        text = cell.strip()
        if text.casefold() in ("true", "false"):
            return text.casefold() == "true"
        if text.isdigit() and self._holds_codes:
            return cell
        with suppress(ValueError, RecursionError):
            return STRICT_JSON.decode(text)
        if self._holds_amounts:
            with suppress(ValueError):
                return numbers.read_number(text, self._mark, whole=False)
        return cell

    @cached_property
    def _holds_codes(self) -> bool:
        return any(_ZERO_PADDED.fullmatch(cell.strip()) for cell in self._cells)

    @cached_property
    def _holds_amounts(self) -> bool:
        """Whether every cell is a number, and some cell or the file shows how they are written."""
        cells = [cell for cell in self._cells if cell.strip() not in ("", "null")]
        plain = any(_PLAIN_NUMBER.fullmatch(cell.strip()) for cell in cells)
        numeric = all(map(numbers.readings, cells)) and not self._holds_codes
        return numeric and (plain or self._mark == ",")

    @cached_property
    def _mark(self) -> str | None:
        shown = numbers.decimal_marks(self._cells)
        if shown:
            return shown.pop() if len(shown) == 1 else None
        return self._file_mark

    @cached_property
    def _first_in_dates(self) -> str | None:
        shown = dates.orders(self._cells)
        return shown.pop() if len(shown) == 1 else None


def _branches(schema: Json, root: dict[str, Json], depth: int = 0) -> list[dict[str, Json]]:
    """A schema, and those that it refers to or chooses between."""
    if not isinstance(schema, dict) or depth > 3:
        return []
    inner = [branch for key in ("anyOf", "oneOf", "allOf") for branch in schema.get(key, [])]
    if reference := re.fullmatch(r"#/(\$defs|definitions)/(.+)", str(schema.get("$ref"))):
        inner.append(root.get(reference[1], {}).get(reference[2]))
    return [schema, *(found for branch in inner for found in _branches(branch, root, depth + 1))]


def _types(schema: dict[str, Json]) -> list[str]:
    declared = schema.get("type")
    if declared is not None:
        return declared if isinstance(declared, list) else [declared]
    implied = [kind for key, kind in _IMPLIED_TYPES.items() if key in schema]
    examples = schema.get("enum") or [schema.get("default")]
    for kind, python_types in (("string", (str,)), ("boolean", (bool,))):
        if all(type(example) in python_types for example in examples):
            implied.append(kind)
    return implied
