"""Sends spans to the collector that the standard `OTEL_*` variables name."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from mendflow.model.base import BadInputError
from mendflow.model.spans import SERVICE_NAME, Span

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

# A run's spans arrive all at once, and the SDK's default of 2,048 would drop most of a long one.
QUEUED_SPANS = 65_536


class SpanExport:
    """The SDK and its exporter are imported only once export is asked for."""

    @classmethod
    def from_environment(cls) -> "SpanExport | None":
        exporters = (_variable("OTEL_TRACES_EXPORTER") or "otlp").replace(" ", "").split(",")
        disabled = _variable("OTEL_SDK_DISABLED") == "true" or "otlp" not in exporters
        if disabled or not _exporter_setting("ENDPOINT"):
            return None
        if _exporter_setting("PROTOCOL") == "grpc":
            raise BadInputError(
                "OTEL_EXPORTER_OTLP_PROTOCOL asks for gRPC, but mendflow exports over HTTP; set "
                "it to http/protobuf, and the endpoint to the collector's HTTP port (often 4318)"
            )
        return cls()

    def __init__(self) -> None:
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.sdk.util.instrumentation import InstrumentationScope

        from mendflow.adapters.otlp_requests import BoundedExporter

        self._resource = Resource.create()
        if str(self._resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            self._resource = self._resource.merge(Resource({SERVICE_NAME: "mendflow"}))
        self._scope = InstrumentationScope("mendflow")
        queued = None if _variable("OTEL_BSP_MAX_QUEUE_SIZE") else QUEUED_SPANS
        try:
            self._processor = BatchSpanProcessor(BoundedExporter(), max_queue_size=queued)
        except ValueError as error:
            raise BadInputError(f"spans cannot be exported: {error}; correct OTEL_*") from None

    def emit(self, spans: Iterable[Span]) -> None:
        """Queue the spans for a thread to send. If the queue is full, the oldest are dropped."""
        for span in spans:
            self._processor.on_end(self._readable(span))

    def shutdown(self) -> None:
        """Send what is queued. This waits for the collector, so keep it off the event loop."""
        self._processor.shutdown()  # type: ignore[no-untyped-call]

    def _readable(self, span: Span) -> "ReadableSpan":
        from opentelemetry.sdk.trace import Event, ReadableSpan
        from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

        def context(span_id: str) -> SpanContext:
            sampled = TraceFlags(TraceFlags.SAMPLED)
            return SpanContext(int(span.trace_id, 16), int(span_id, 16), False, sampled)

        return ReadableSpan(
            span.name,
            context(span.span_id),
            context(span.parent_id) if span.parent_id else None,
            self._resource,
            span.attributes,
            [Event(one.name, one.attributes, round(one.at * 1e9)) for one in span.events],
            kind=SpanKind[span.kind.upper()],
            status=Status(StatusCode[span.status.upper()], span.status_message or None),
            start_time=round(span.start * 1e9),
            end_time=round(span.end * 1e9),
            instrumentation_scope=self._scope,
        )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _exporter_setting(name: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _variable(f"OTEL_EXPORTER_OTLP_{name}")
