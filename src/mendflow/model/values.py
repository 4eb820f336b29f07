"""JSON values: admitting, comparing and showing them."""

import json
import math

from pydantic_core import PydanticSerializationError, from_json, to_json

from mendflow.model import limits
from mendflow.model.base import Json


class UnfitValueError(ValueError):
    """A value is not JSON, or is past a limit."""


def as_json(value: object) -> Json:
    """Return `value` exactly as it would come back from a log, so a resumed run sees the same."""
    if value is None or type(value) is bool or (type(value) is int and abs(value) < 2**63):
        return value
    try:
        encoded = to_json(value)
    except (PydanticSerializationError, ValueError) as error:
        raise UnfitValueError(f"the value cannot be written as JSON ({error})") from None
    if len(encoded) > limits.VALUE_BYTES:
        raise UnfitValueError(
            f"the value is {len(encoded):,} bytes, over the limit of {limits.VALUE_BYTES:,}; "
            "pass a reference to it, or only the part that is needed"
        )
    try:
        decoded = from_json(encoded, allow_inf_nan=False)
    except ValueError:
        raise UnfitValueError(
            "the value holds NaN, an infinity or a huge number, or is nested too deeply"
        ) from None
    if encoded.count(b"[") + encoded.count(b"{") > limits.VALUE_DEPTH:
        _check_depth(decoded)
    return decoded


def _check_depth(value: Json) -> None:
    level = [value]
    for _ in range(limits.VALUE_DEPTH + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return
    raise UnfitValueError(f"the value is nested deeper than the limit of {limits.VALUE_DEPTH}")


def same_json(left: Json, right: Json) -> bool:
    """Equal as JSON: 1 is 1.0, but unlike in Python it is not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(v, right[k]) for k, v in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def as_text(value: Json) -> str:
    """A value as it reads inside text: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def preview(value: Json, width: int = 80) -> str:
    """A value as JSON, shortened for a message."""
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= width else text[: width - 1] + "…"


def is_number(value: Json) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))
