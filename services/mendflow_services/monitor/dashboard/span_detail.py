"""All that is known of one span: its values, its conversation, its attempts and its cost."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic_core import from_json

from mendflow.formats.foreign_json import decoded, mapping, sequence
from mendflow.formats.spans.content import put_conversation
from mendflow.model import spans
from mendflow.model.base import Json
from mendflow_services.monitor.dashboard.waterfall import Row, Scope
from mendflow_services.monitor.deps import Deps

_SPAN = """
SELECT span_id, name, epoch(started_at) AS start, seconds, status, status_message, service, run,
    model, tokens, usd, attributes, events, resource
FROM spans WHERE {scope} = $key AND span_id = $span LIMIT 1
"""
_STEP = """
SELECT path, kind, status, attempts, reused, tokens, usd FROM steps
WHERE {scope} = $key AND span_id = $span LIMIT 1
"""
# mendflow's name for a value, the GenAI conventions', and OpenInference's.
_VALUES = {
    "Input": (spans.INPUT, spans.TOOL_ARGUMENTS, "input.value"),
    "Output": (spans.OUTPUT, spans.TOOL_RESULT, "output.value"),
}


@dataclass
class SpanDetail:
    span: Row
    step: Row | None
    values: dict[str, Json]
    conversation: list[tuple[str, list[Json]]]
    """Who spoke, and the parts of what they said."""
    failed_attempts: list[Row]
    details: Row
    is_cut: bool


async def read_span(deps: Deps, scope: Scope, key: str, span_id: str) -> SpanDetail | None:
    given = {"key": key, "span": span_id}
    found = await deps.rows(_SPAN.format(scope=scope), given)
    if not found:
        return None
    span, attributes = found[0], mapping(found[0]["attributes"])
    steps = await deps.rows(_STEP.format(scope=scope), given) if span["run"] else []
    values = {
        title: _parsed(attributes[name])
        for title, names in _VALUES.items()
        for name in reversed(names)
        if name in attributes
    }
    details = mapping(_parsed(attributes.get(spans.DETAILS)))
    spoken, request = dict(attributes), mapping(values.get("Input"))
    # A step that took several attempts has its messages only in their spans.
    if steps and steps[0]["kind"] in ("llm", "agent") and spans.INPUT_MESSAGES not in spoken:
        put_conversation(spoken, request, None)
    events = sequence(span["events"]) if steps else []
    return SpanDetail(
        span,
        steps[0] if steps else None,
        values,
        _conversation(spoken),
        [one["attributes"] for one in events if one["name"] == spans.FAILED_ATTEMPT],
        details,
        is_cut=spans.TRUNCATED in attributes,
    )


def _parsed(value: Json) -> Json:
    """Values are JSON text, unless they were cut short or another program wrote them."""
    if isinstance(value, str):
        with suppress(ValueError):
            return from_json(value)
    return value


def _conversation(attributes: Row) -> list[tuple[str, list[Json]]]:
    names = (spans.INPUT_MESSAGES, spans.OUTPUT_MESSAGES)
    messages = (mapping(one) for name in names for one in sequence(decoded(attributes.get(name))))
    return [
        (str(one.get("role", "")), [_said(part) for part in _parts(one)]) for one in messages if one
    ]


def _parts(message: Row) -> list[Json]:
    return sequence(message.get("parts")) or [message.get("content", "")]


def _said(part: Json) -> Json:
    if mapping(part).get("type") == "tool_call":
        return f"{part.get('name')}({part.get('arguments', '')})"
    return mapping(part).get("content", mapping(part).get("response", part))
