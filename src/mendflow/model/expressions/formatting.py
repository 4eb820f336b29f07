"""Values as text: `str`, f-strings, `format`, `%` and JSON."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from string import Formatter
from typing import Any

from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.work import WORD, Scope, check_text, measure

CONVERSIONS: dict[str, Callable[[Any], str]] = {"s": str, "r": repr, "a": ascii}

_NUMBER = re.compile(r"\d+")
_LONGEST_SPEC = 100
_PERCENT_FIELD = re.compile(r"%(?:\(([^()]*)\))?([-+ #0]*[0-9]*(?:\.[0-9]*)?)[hlL]?(.?)", re.DOTALL)


def write(scope: Scope, value: Any, convert: Callable[[Any], str] = str) -> str:
    if type(value) is str and convert is str:
        return value
    if type(value) is int and -WORD < value < WORD:
        return str(value)
    extent = measure(scope, value)
    check_text(extent.size)
    scope.spend(8 + extent.items + extent.size // 8)
    text = convert(value)
    # Escapes make a text several times longer than it was measured to be.
    scope.reserve_text(len(text))
    return text


def concatenate(scope: Scope, pieces: Iterable[str]) -> str:
    kept = []
    length = 0
    for piece in pieces:
        length += len(piece)
        check_text(length)
        kept.append(piece)
    scope.scan(length)
    return "".join(kept)


def _reserve_field(scope: Scope, value: Any, spec: str) -> None:
    if len(spec) > _LONGEST_SPEC:
        raise ValueError
    width = sum(map(int, _NUMBER.findall(spec)))
    scope.reserve_text(width + (len(value) if isinstance(value, str) else 0))
    scope.spend(16 + len(spec))
    if isinstance(value, int | float):
        digits = 0 if 1e-18 < abs(value) < 1e18 or not value else 400
        scope.spend(width // 2 + digits)


def format_value(scope: Scope, value: Any, spec: str = "", /) -> str:
    if spec == "":
        return write(scope, value)
    _reserve_field(scope, value, spec)
    return format(value, spec)


def format_text(scope: Scope, text: str, /, *values: Any, **named: Any) -> str:
    """`str.format`, but a field is only a number or a name: it reaches no attribute."""
    automatic = count()

    def fill(text: str, *, nested: bool) -> Iterator[str]:
        for literal, field, spec, conversion in Formatter().parse(text):
            scope.spend(24)
            yield literal
            if field is None:
                continue
            if "." in field or "[" in field or (nested and "{" in (spec or "")):
                raise Fault("value", "a field of `format` is a number or a name; use an f-string")
            scope.spend(len(field))
            if field and not field.isdecimal():
                value = named[field]
            else:
                value = values[int(field) if field else next(automatic)]
            if conversion:
                value = write(scope, value, CONVERSIONS[conversion])
            filled = concatenate(scope, fill(spec, nested=True)) if spec else ""
            yield format_value(scope, value, filled)

    scope.scan(4 * len(text))
    return concatenate(scope, fill(text, nested=False))


def format_percent(scope: Scope, text: str, given: Any) -> str:
    """`text % given`, a field at a time so that each can be paid for."""
    values = given if type(given) is tuple else (given,)

    def fill() -> Iterator[str]:
        end = used = 0
        for field in _PERCENT_FIELD.finditer(text):
            scope.spend(24)
            yield text[end : field.start()]
            end = field.end()
            key, spec, kind = field.groups()
            if field[0] == "%%":
                yield "%"
                continue
            value = values[used] if key is None else given[key]
            used += key is None
            if kind in CONVERSIONS:
                value, kind = write(scope, value, CONVERSIONS[kind]), "s"
            _reserve_field(scope, value, spec)
            yield f"%{spec}{kind}" % (value,)
        if used < len(values) and not isinstance(given, dict | list | range):
            raise TypeError
        yield text[end:]

    scope.scan(8 * len(text))
    return concatenate(scope, fill())


def to_json(scope: Scope, value: Any, /, indent: int | None = None, sort_keys: bool = False) -> str:
    extent = measure(scope, value)
    check_text(extent.size)
    scope.spend(40 + extent.size // 16 + extent.items * (4 if sort_keys else 0))
    if indent is not None:
        if not isinstance(indent, int):
            raise TypeError
        scope.reserve_text(extent.size + extent.items * extent.depth * max(indent, 0))
        scope.spend(100 + extent.items * (3 + extent.depth // 2))
    text = json.dumps(
        value, ensure_ascii=False, allow_nan=False, indent=indent, sort_keys=sort_keys, default=list
    )
    scope.reserve_text(len(text))
    return text


def from_json(scope: Scope, text: str, /) -> Any:
    if not isinstance(text, str):
        raise TypeError
    scope.spend(60 + len(text) // 12)
    scope.spend(2 * text.count(",") + 3 * (text.count("[") + text.count("{")))
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        cause = f"the text given to `from_json` is not JSON at {place}; cut out the JSON part first"
        raise Fault("value", cause) from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number
