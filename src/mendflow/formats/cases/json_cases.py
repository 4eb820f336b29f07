"""Cases as JSON: one object after another, or one array of them."""

import json
import math
import re
from collections.abc import Iterator

from mendflow.formats.cases.case import Case, Faults
from mendflow.model.base import Json
from mendflow.model.problems import did_you_mean, type_of

_KEYS = ("inputs", "expected")
_SHAPE = 'write each case as {"inputs": {...}, "expected": {...}}'
_BETWEEN = re.compile(r"[\s,\ufeff]*")


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} is there twice")
        found[key] = value
    return found


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("JSON has no NaN or infinity")
    return number


STRICT_JSON = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite
)


def json_cases(text: str, faults: Faults) -> Iterator[tuple[int, Case]]:
    for line, record in _records(text, faults):
        if problems := list(_shape_faults(record)):
            faults.add(line, "\n".join(problems))
        else:
            where = f"{faults.origin}:{line}"
            yield line, Case(record.get("inputs") or {}, record.get("expected") or None, where)


def _records(text: str, faults: Faults) -> Iterator[tuple[int, Json]]:
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    if text.lstrip().startswith("[") and text.endswith("]"):
        text = text.replace("[", " ", 1)[:-1]
    line, counted, position = 1, 0, 0
    while (gap := _BETWEEN.match(text, position)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            record, position = STRICT_JSON.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            faults.add(line, f"not valid JSON: {_why(error, line)}; {_SHAPE}")
            # Go on at the next line that can start a case.
            position = text.find("\n{", start)
            if position < 0:
                return
        else:
            yield line, record


def _why(error: Exception, line: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        elsewhere = f"line {error.lineno}, " if error.lineno != line else ""
        return f"{error.msg.removesuffix(' at')} at {elsewhere}column {error.colno}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _shape_faults(record: Json) -> Iterator[str]:
    if not isinstance(record, dict):
        yield f"a case must be an object, but this is {type_of(record)}; {_SHAPE}"
        return
    for key, value in record.items():
        if key not in _KEYS:
            yield f"unknown key {key!r}; {did_you_mean(key, _KEYS, _SHAPE)}"
        elif not isinstance(value, dict | None):
            yield f"`{key}` must be an object, but is {type_of(value)}; {_SHAPE}"
