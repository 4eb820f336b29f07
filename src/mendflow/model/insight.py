"""What is sent to the monitor and the optimizer, and what they answer."""

from mendflow.model.base import Record
from mendflow.model.spans import Span


class SpanBatch(Record):
    """Spans that another program sent by OTLP."""

    spans: list[Span]
