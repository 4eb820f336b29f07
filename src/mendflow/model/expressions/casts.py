"""`cast`: gives loosely typed data a declared shape, and never fails on the data."""

import json
import math
import re
from typing import Any

from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.formatting import from_json
from mendflow.model.expressions.work import Scope, check_text, measure

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_TRUTHS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


def cast(scope: Scope, value: Any, shape: Any, /) -> Any:
    measure(scope, shape)
    return _cast(scope, value, shape)


def _cast(scope: Scope, value: Any, shape: Any) -> Any:
    scope.spend(4)
    if value is None or shape is None:
        return value
    match shape:
        case "string":
            return value if isinstance(value, str) else _text(scope, value)
        case "integer" | "number":
            return _number(scope, value, shape == "integer")
        case "boolean":
            return _TRUTHS.get(value) if isinstance(value, str) else _only(value, bool)
        case [] | [_]:
            return _list(scope, _decoded(scope, value), next(iter(shape), None))
        case dict():
            return _mapping(scope, _decoded(scope, value), shape)
    kinds = "'string', 'integer', 'number', 'boolean', [shape] or {'key': shape}"
    raise Fault("value", f"`cast` does not know this shape; write {kinds}")


def _only(value: Any, *kinds: type) -> Any:
    return value if type(value) in kinds else None


def _text(scope: Scope, value: Any) -> str:
    extent = measure(scope, value)
    check_text(extent.size)
    scope.spend(40 + extent.size // 16 + extent.items * 4)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(
        value,
        ensure_ascii=False,
        allow_nan=False,
        separators=(",", ":"),
        sort_keys=True,
        default=list,
    )


def _number(scope: Scope, value: Any, is_whole: bool) -> int | float | None:
    if isinstance(value, str):
        scope.scan(8 * len(value))
        if _INTEGER.fullmatch(value):
            return int(value)
        value = float(value) if not is_whole and _NUMBER.fullmatch(value) else None
    number: int | float | None = _only(value, int, float)
    if isinstance(number, float) and not math.isfinite(number):
        return None
    return int(number) if is_whole and number is not None else number


def _decoded(scope: Scope, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return from_json(scope, value)
    except ValueError:
        return None
    except Fault as fault:
        if fault.problem == "limit":
            raise
        return None


def _list(scope: Scope, value: Any, shape: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple) else ()
    pairs = ((item, _cast(scope, item, shape)) for item in items)
    return scope.own([made for item, made in pairs if made is not None or item is None])


def _mapping(scope: Scope, value: Any, shape: dict[str, Any]) -> dict[str, Any] | None:
    if not isinstance(value, dict):
        return None
    scope.spend(len(value))
    made = dict(value)
    for key, inner in shape.items():
        absent: Any = {} if inner and isinstance(inner, dict) else None
        made[key] = _cast(scope, value.get(key, absent), inner)
    return scope.own(made)
