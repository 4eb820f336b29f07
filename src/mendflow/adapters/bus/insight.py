"""Questions for the monitor and the optimizer."""

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.layout import Channel
from mendflow.model.insight import SpanBatch

SPANS = Channel("mendflow.spans.otlp", SpanBatch, "Other programs' spans.", layout.FOREIGN_SPANS)
