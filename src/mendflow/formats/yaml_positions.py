"""Where each value of a YAML or JSON document stands in its text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml


class Entry(NamedTuple):
    key: str
    start: int
    value: "Span"


@dataclass
class Span:
    """`text[start:end]` is the value, without the comments and empty lines that follow it."""

    start: int
    end: int
    in_flow: bool
    is_flow: bool = False
    style: str | None = None
    entries: list[Entry] = field(default_factory=list)
    items: list["Span"] = field(default_factory=list)


def read_spans(text: str) -> Span:
    """Raises YAMLError."""
    # The parser in Python, since libyaml's positions pass over a byte order mark.
    # JSON may be indented with tabs, which it takes for a mistake.
    readable = text.replace("\t", " ") if text.lstrip().startswith(("{", "[")) else text
    events = yaml.parse(readable, Loader=yaml.BaseLoader)
    first = next(event for event in events if isinstance(event, yaml.NodeEvent))
    return _span(text, first, events, in_flow=False)


def _span(text: str, event: Any, events: Iterator[Any], *, in_flow: bool) -> Span:
    start, end = event.start_mark.index, event.end_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        end = start + len(text[start:end].rstrip())
        return Span(start, end, in_flow, style=getattr(event, "style", None))
    span = Span(start, end, in_flow, is_flow=bool(event.flow_style))
    if event.flow_style is False and isinstance(event, yaml.SequenceStartEvent):
        span.start = text.index("-", start)
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        if isinstance(event, yaml.MappingStartEvent):
            last = _span(text, next(events), events, in_flow=span.is_flow)
            key = getattr(inner, "value", "")
            span.entries.append(Entry(key, inner.start_mark.index, last))
        else:
            last = _span(text, inner, events, in_flow=span.is_flow)
            span.items.append(last)
        span.end = last.end
    if span.is_flow and inner.end_mark:
        span.end = inner.end_mark.index
    return span
