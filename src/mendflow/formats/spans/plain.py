"""One span as a plain mapping: the SDK's console output, and the dumps that frameworks write."""

from hashlib import blake2b
from typing import Annotated

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from mendflow.formats.foreign_json import Foreign, Part, Time
from mendflow.formats.spans.fields import Kind, Status, hex_id
from mendflow.formats.spans.otlp_json import Attributes
from mendflow.model.base import Json
from mendflow.model.spans import SERVICE_NAME, Span, SpanEvent


def _one_of(*names: str) -> AliasChoices:
    return AliasChoices(*(AliasPath(*name.split("/")) for name in names))


def _unless_mapping(value: Json) -> Json:
    """A `parent` or a `status` is left as a mapping only if the id or the code is not in it."""
    return None if isinstance(value, dict) else value


def _any_id(digits: int) -> BeforeValidator:
    def as_hex(written: Json) -> str | None:
        if _unless_mapping(written) in (None, ""):
            return None
        try:
            return hex_id(digits, written)
        except ValueError:
            return blake2b(str(written).encode(), digest_size=digits // 2).hexdigest()

    return BeforeValidator(as_hex)


class _Event(Foreign):
    name: str = ""
    at: Time = Field(default=0, validation_alias=_one_of("timestamp", "time", "timeUnixNano"))
    attributes: Attributes


class _Span(Foreign):
    trace_id: Annotated[str, _any_id(32)] = Field(
        default="0" * 32, validation_alias=_one_of("context/trace_id", "trace_id", "traceId")
    )
    span_id: Annotated[str, _any_id(16)] = Field(
        validation_alias=_one_of("context/span_id", "span_id", "spanId", "id")
    )
    parent_id: Annotated[str | None, _any_id(16)] = Field(
        default=None,
        validation_alias=_one_of(
            "parent/span_id", "parent_id", "parent_span_id", "parentSpanId", "parentId", "parent"
        ),
    )
    name: str
    kind: Kind = "internal"
    start: Time = Field(
        default=0,
        validation_alias=_one_of(
            "start_time", "start", "startTime", "startTimeUnixNano", "start_time_unix_nano"
        ),
    )
    end: Time = Field(
        default=0,
        validation_alias=_one_of(
            "end_time", "end", "endTime", "endTimeUnixNano", "end_time_unix_nano"
        ),
    )
    status: Annotated[Status, BeforeValidator(_unless_mapping)] = Field(
        default="unset",
        validation_alias=_one_of("status/status_code", "status/code", "status_code", "status"),
    )
    status_message: str | None = Field(
        default=None,
        validation_alias=_one_of("status/description", "status/message", "status_message"),
    )
    # Phoenix keeps OpenInference's kind beside the attributes.
    span_kind: str | None = None
    attributes: Attributes
    events: list[_Event] = []
    resource: Attributes = Field(validation_alias=_one_of("resource/attributes"))


def span_of_mapping(part: Part) -> Span:
    span = part.read(_Span, "a span")
    kind = {"openinference.span.kind": span.span_kind} if span.span_kind else {}
    return Span(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=span.parent_id,
        name=span.name,
        kind=span.kind,
        start=span.start,
        end=max(span.start, span.end),
        status=span.status,
        status_message=span.status_message or "",
        attributes=kind | span.attributes,
        events=[SpanEvent(name=e.name, at=e.at, attributes=e.attributes) for e in span.events],
        service=str(span.resource.get(SERVICE_NAME, "")),
        resource=span.resource,
    )
