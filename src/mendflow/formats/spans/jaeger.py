"""A trace as Jaeger's query API, and the download in its interface, give it."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from mendflow.formats.foreign_json import Foreign, Microseconds, Part
from mendflow.formats.spans.fields import ParentId, SpanId, TraceId, kind_of
from mendflow.model.base import Json
from mendflow.model.spans import Span, SpanEvent


def _tags(pairs: Json) -> Json:
    try:
        return {pair["key"]: pair.get("value") for pair in pairs}
    except (TypeError, KeyError):
        raise ValueError('each tag must be like {"key": …, "value": …}') from None


Tags = Annotated[dict[str, Json], BeforeValidator(_tags), Field(default_factory=dict)]


class _Reference(Foreign):
    type: str = Field(default="CHILD_OF", alias="refType")
    span_id: ParentId = Field(alias="spanID")


class _Log(Foreign):
    timestamp: Microseconds = 0
    fields: Tags


class _Span(Foreign):
    trace_id: TraceId = Field(alias="traceID")
    span_id: SpanId = Field(alias="spanID")
    parent_id: ParentId = Field(default=None, alias="parentSpanID")
    name: str = Field(alias="operationName")
    references: list[_Reference] = []
    start: Microseconds = Field(default=0, alias="startTime")
    duration: Microseconds = 0
    tags: Tags
    logs: list[_Log] = []
    process: str = Field(default="", alias="processID")


class _Process(Foreign):
    service: str = Field(default="", alias="serviceName")
    tags: Tags


class _Trace(Foreign):
    spans: list[_Span]
    processes: dict[str, _Process] = {}


def spans_of_jaeger(part: Part) -> list[Span]:
    trace = part.read(_Trace, "a Jaeger trace")
    return [_span(span, trace.processes.get(span.process)) for span in trace.spans]


def _span(span: _Span, process: _Process | None) -> Span:
    tags = span.tags
    references = sorted(span.references, key=lambda reference: reference.type != "CHILD_OF")
    code = str(tags.get("otel.status_code")).lower()
    is_error = code == "error" or str(tags.get("error")).lower() == "true"
    return Span(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=references[0].span_id if references else span.parent_id,
        name=span.name,
        kind=kind_of(tags.get("span.kind")),
        start=span.start,
        end=span.start + span.duration,
        status="error" if is_error else "ok" if code == "ok" else "unset",
        status_message=str(tags.get("otel.status_description") or ""),
        attributes=tags,
        events=[
            SpanEvent(
                name=str(log.fields.get("event", "log")), at=log.timestamp, attributes=log.fields
            )
            for log in span.logs
        ],
        service=process.service if process else "",
        resource=process.tags if process else {},
    )
