"""OTLP's protobuf encoding."""

import base64
from collections.abc import Iterable

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from mendflow.formats.spans.fields import KINDS, STATUSES, finite
from mendflow.model.base import BadInputError, Json
from mendflow.model.spans import SERVICE_NAME, Span, SpanEvent


def spans_of_message(body: bytes) -> list[Span]:
    try:
        # The same bytes as an export request, without the import of gRPC's service.
        export = trace_pb2.TracesData.FromString(body)
    except DecodeError:
        raise BadInputError(
            "the body is not an OTLP protobuf message; check Content-Type and Content-Encoding"
        ) from None
    found = []
    for group in export.resource_spans:
        resource = _attributes(group.resource.attributes)
        found += [_span(span, resource) for scope in group.scope_spans for span in scope.spans]
    return found


def _span(span: trace_pb2.Span, resource: dict[str, Json]) -> Span:
    trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
    if len(trace_id) != 16 or len(span_id) != 8 or len(parent_id) not in (0, 8):
        raise BadInputError(
            f"the span {span.name[:80]!r} has an id of the wrong length; "
            "send 16 bytes for a trace and 8 for a span"
        )
    start, status = span.start_time_unix_nano / 1e9, span.status
    return Span(
        trace_id=trace_id.hex(),
        span_id=span_id.hex(),
        parent_id=parent_id.hex() if any(parent_id) else None,
        name=span.name,
        kind=KINDS[span.kind] if 0 <= span.kind < len(KINDS) else "internal",
        start=start,
        end=max(start, span.end_time_unix_nano / 1e9),
        status=STATUSES[status.code] if 0 <= status.code < len(STATUSES) else "unset",
        status_message=status.message,
        attributes=_attributes(span.attributes),
        events=[
            SpanEvent(
                name=event.name,
                at=event.time_unix_nano / 1e9,
                attributes=_attributes(event.attributes),
            )
            for event in span.events
        ],
        service=str(resource.get(SERVICE_NAME, "")),
        resource=resource,
    )


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Json]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(typed: AnyValue) -> Json:
    match field := typed.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in typed.array_value.values]
        case "kvlist_value":
            return _attributes(typed.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(typed.bytes_value).decode()
        case "double_value":
            return finite(typed.double_value)
        case _:
            return getattr(typed, field)
