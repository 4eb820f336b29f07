"""OTLP's JSON encoding, with the older names that Tempo and early collectors write."""

from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from mendflow.formats.foreign_json import Foreign, Nanoseconds, Part
from mendflow.formats.spans.fields import Kind, ParentId, SpanId, Status, TraceId, finite
from mendflow.model.base import Json
from mendflow.model.spans import SERVICE_NAME, Span, SpanEvent

EXPORT_KEYS = ("resourceSpans", "resource_spans", "batches")


def _attributes(pairs: Json) -> Json:
    if isinstance(pairs, dict):
        return pairs
    try:
        return {pair["key"]: _value(pair.get("value")) for pair in pairs}
    except (TypeError, KeyError, AttributeError, ValueError, OverflowError):
        raise ValueError('each attribute must be like {"key": …, "value": {"…Value": …}}') from None


def _value(typed: Json) -> Json:
    for field, value in (typed or {}).items():
        match field:
            case "stringValue" | "string_value" | "bytesValue" | "bytes_value":
                return str(value)
            case "boolValue" | "bool_value":
                return value in (True, "true")
            case "intValue" | "int_value":
                return int(value)
            case "doubleValue" | "double_value":
                return finite(float(value))
            case "arrayValue" | "array_value":
                return [_value(item) for item in value.get("values") or []]
            case "kvlistValue" | "kvlist_value":
                return _attributes(value.get("values") or [])
    return None


Attributes = Annotated[dict[str, Json], BeforeValidator(_attributes), Field(default_factory=dict)]


class _Message(Foreign):
    model_config = ConfigDict(alias_generator=to_camel)


class _Event(_Message):
    name: str = ""
    time_unix_nano: Nanoseconds = 0
    attributes: Attributes


class _Status(_Message):
    code: Status = "unset"
    message: str = ""


class _Span(_Message):
    trace_id: TraceId
    span_id: SpanId
    parent_span_id: ParentId = None
    name: str = ""
    kind: Kind = "internal"
    start_time_unix_nano: Nanoseconds = 0
    end_time_unix_nano: Nanoseconds = 0
    attributes: Attributes
    events: list[_Event] = []
    status: _Status | None = None


class _Scope(_Message):
    spans: list[_Span] = []


class _Resource(_Message):
    attributes: Attributes


class _ResourceSpans(_Message):
    resource: _Resource | None = None
    scopes: list[_Scope] = Field(
        default=[],
        validation_alias=AliasChoices("scopeSpans", "scope_spans", "instrumentationLibrarySpans"),
    )


class _Export(_Message):
    resources: list[_ResourceSpans] = Field(default=[], validation_alias=AliasChoices(*EXPORT_KEYS))


def spans_of_export(part: Part) -> list[Span]:
    export = part.read(_Export, "OTLP")
    return [
        _span(span, group.resource.attributes if group.resource else {})
        for group in export.resources
        for scope in group.scopes
        for span in scope.spans
    ]


def _span(span: _Span, resource: dict[str, Json]) -> Span:
    return Span(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=span.parent_span_id,
        name=span.name,
        kind=span.kind,
        start=span.start_time_unix_nano,
        end=max(span.start_time_unix_nano, span.end_time_unix_nano),
        status=span.status.code if span.status else "unset",
        status_message=span.status.message if span.status else "",
        attributes=span.attributes,
        events=[
            SpanEvent(name=event.name, at=event.time_unix_nano, attributes=event.attributes)
            for event in span.events
        ],
        service=str(resource.get(SERVICE_NAME, "")),
        resource=resource,
    )
