"""Reads the spans that mendflow exported back into the trace that its log would give."""

from collections.abc import Container, Sequence
from contextlib import suppress
from typing import get_args

from pydantic import ValidationError
from pydantic_core import from_json

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.formats.traces.assembly import assemble, count, failure, usage
from mendflow.model import spans
from mendflow.model.base import Effect, Json
from mendflow.model.failures import Failure
from mendflow.model.identity import ancestors
from mendflow.model.spans import Span
from mendflow.model.trace import NodeStatus, RunStatus, Trace, TraceNode

_VALUES = {"input": spans.INPUT, "output": spans.OUTPUT}


def trace_of_run(run: Sequence[Span]) -> Trace:
    """The spans are in the order in which they began."""
    root = next((span for span in run if spans.PATH not in span.attributes), None)
    steps = [span for span in run if spans.PATH in span.attributes]
    last_requests = {s.parent_id: s for s in steps if spans.ATTEMPT in s.attributes}
    by_path = {str(s.attributes[spans.PATH]): s for s in steps if spans.ATTEMPT not in s.attributes}
    nodes = [
        _node(span, last_requests.get(span.span_id, span), by_path) for span in by_path.values()
    ]
    shared = run[0].attributes
    fields: dict[str, Json] = {
        "id": str(shared[spans.RUN]),
        "workflow": str(shared.get(spans.WORKFLOW)),
        "version": count(shared.get(spans.VERSION)) or None,
        "started_at": run[0].start,
    }
    if root is None:
        return assemble("mendflow", nodes, "unfinished", **fields)
    outputs, expected = _value(root, spans.OUTPUT), _value(root, spans.EXPECTED)
    status = root.attributes.get(spans.STATUS)
    error = _failure(root, root.attributes.get(spans.FAILED_STEP))
    return Trace(
        status=status if status in get_args(RunStatus) else "unfinished",
        error=(error or failure(None)) if status == "failed" else None,
        inputs=mapping(_value(root, spans.INPUT)),
        outputs=outputs if isinstance(outputs, dict) else None,
        expected=mapping(expected) or None,
        nodes=nodes,
        **fields,
    )


def _node(span: Span, request: Span, paths: Container[str]) -> TraceNode:
    attributes, spent = span.attributes, request.attributes
    path, status, effect = (attributes.get(n) for n in (spans.PATH, spans.STATUS, spans.EFFECT))
    details = mapping(_value(span, spans.DETAILS))
    cut = sequence(attributes.get(spans.TRUNCATED))
    if abridged := [field for field, name in _VALUES.items() if name in cut]:
        details["abridged"] = abridged
    return TraceNode(
        path=str(path),
        name=str(attributes.get(spans.STEP, path)),
        kind=str(attributes.get(spans.KIND)),
        status=status if status in get_args(NodeStatus) else "unfinished",
        input=_value(span, spans.INPUT),
        output=_value(span, spans.OUTPUT),
        error=_failure(span, path),
        handled=spans.HANDLED in attributes,
        details=details,
        attempts=count(attributes.get(spans.ATTEMPTS)),
        effect=effect if effect in get_args(Effect) else "read",
        usage=usage(*map(spent.get, (spans.INPUT_TOKENS, spans.OUTPUT_TOKENS, spans.COST))),
        parent=next((one for one in ancestors(str(path)) if one in paths), None),
    )


def _value(span: Span, name: str) -> Json:
    """Of a value that was cut, as much as was kept."""
    with suppress(ValueError, TypeError):
        return from_json(span.attributes.get(name, "null"), allow_partial="trailing-strings")
    return None


def _failure(span: Span, step: Json) -> Failure | None:
    if span.status != "error":
        return None
    with suppress(ValidationError):
        return Failure.model_validate(_value(span, spans.FAILURE))
    known = span.attributes
    found = failure(span.status_message, known.get(spans.ERROR_TYPE), known.get(spans.HTTP_STATUS))
    return found.model_copy(update={"step": step and str(step)})
