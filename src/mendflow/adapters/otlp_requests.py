"""The SDK's exporter, kept to requests that a receiver takes."""

from collections.abc import Iterator, Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from pydantic_core import to_json

from mendflow.model import limits

# A collector refuses a request over 20 MiB, and every span in it is lost.
REQUEST_BYTES = 3 * limits.MIB


class BoundedExporter(OTLPSpanExporter):
    """The SDK batches by count alone, and 512 spans with their values can be 30 MiB and more."""

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        for some in _requests(spans):
            # It has been retried by then, and the rest would each wait as long.
            if super().export(some) is SpanExportResult.FAILURE:
                return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS


def _requests(spans: Sequence[ReadableSpan]) -> Iterator[list[ReadableSpan]]:
    some: list[ReadableSpan] = []
    total = 0
    for span in spans:
        parts = (span.attributes, *(event.attributes for event in span.events))
        size = len(to_json([dict(part or {}) for part in parts], fallback=str))
        if some and total + size > REQUEST_BYTES:
            yield some
            some, total = [], 0
        some.append(span)
        total += size
    yield some
