"""Reads the runs of other platforms, and OpenTelemetry spans, as symbolic traces."""

from mendflow.formats.traces.reader import read_traces
from mendflow.formats.traces.telemetry import traces_of_spans

__all__ = ["read_traces", "traces_of_spans"]
