"""OpenTelemetry spans: those of mendflow's own runs, and those that others send."""

from mendflow.formats.spans.otlp import read_otlp
from mendflow.formats.spans.runs import spans_of

__all__ = ["read_otlp", "spans_of"]
