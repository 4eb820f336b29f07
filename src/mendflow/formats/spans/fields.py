"""A span's id, kind and status, in each of the spellings that exporters use."""

import base64
import math
import re
from functools import partial
from typing import Annotated, TypeVar, get_args

from pydantic import BeforeValidator

from mendflow.model.base import Json
from mendflow.model.spans import SpanKind, SpanStatus

# In the order of their numbers in OTLP.
KINDS: tuple[SpanKind, ...] = ("internal", *get_args(SpanKind))
STATUSES: tuple[SpanStatus, ...] = get_args(SpanStatus)

Word = TypeVar("Word", bound=str)

_HEX = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)


def finite(number: float) -> Json:
    """JSON has no NaN or infinity, so those become text."""
    return number if math.isfinite(number) else str(number)


def hex_id(digits: int, written: Json) -> str:
    if type(written) is int and 0 <= written < 16**digits:
        return f"{written:0{digits}x}"
    if isinstance(written, str):
        if (found := _HEX.fullmatch(written)) and len(found[1]) <= digits:
            return found[1].lower().zfill(digits)
        if written.endswith("=") and len(raw := base64.urlsafe_b64decode(written)) * 2 == digits:
            return raw.hex()
    raise ValueError(f"an id must be {digits} hex digits, or those bytes in base64")


def _parent_id(written: Json) -> str | None:
    parent = hex_id(16, written) if written else ""
    return parent if parent.strip("0") else None


def _member(members: tuple[Word, ...], written: Json) -> Word | None:
    """`3`, `SPAN_KIND_CLIENT`, `SpanKind.CLIENT` and `client` are the same."""
    word = re.split(r"[._]", str(written).removesuffix(".0"))[-1].strip().lower()
    found = (member for number, member in enumerate(members) if word in (member, str(number)))
    return next(found, None)


def kind_of(written: Json) -> SpanKind:
    return _member(KINDS, written) or "internal"


def _status(written: Json) -> SpanStatus:
    if status := _member(STATUSES, written or "unset"):
        return status
    raise ValueError(f"the status {str(written)[:40]!r} is not one of unset, ok or error")


TraceId = Annotated[str, BeforeValidator(partial(hex_id, 32))]
SpanId = Annotated[str, BeforeValidator(partial(hex_id, 16))]
ParentId = Annotated[str | None, BeforeValidator(_parent_id)]
Kind = Annotated[SpanKind, BeforeValidator(kind_of)]
Status = Annotated[SpanStatus, BeforeValidator(_status)]
