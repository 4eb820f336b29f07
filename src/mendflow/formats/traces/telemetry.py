"""Turns OpenTelemetry spans into symbolic traces."""

from collections.abc import Iterable
from typing import TypeAlias

from mendflow.formats.traces.assembly import Paths, assemble, linked_by_values
from mendflow.formats.traces.genai import PLAIN, name_of_span, node_of_span
from mendflow.formats.traces.own_spans import trace_of_run
from mendflow.model import spans
from mendflow.model.base import Json
from mendflow.model.spans import Span
from mendflow.model.trace import RunStatus, Trace, TraceNode

# By path, each after the node that holds it.
Nodes: TypeAlias = dict[str, TraceNode]


def traces_of_spans(found: Iterable[Span]) -> list[Trace]:
    """A trace for each trace id, and for each mendflow run. A span sent twice counts once."""
    groups: dict[tuple[str, str], dict[str, Span]] = {}
    for span in sorted(found, key=lambda span: span.start):
        run = str(span.attributes.get(spans.RUN, ""))
        groups.setdefault((span.trace_id, run), {})[span.span_id] = span
    return [
        trace_of_run(list(group.values())) if run else _foreign_trace(group)
        for (_, run), group in groups.items()
    ]


def _foreign_trace(by_id: dict[str, Span]) -> Trace:
    nodes: Nodes = {}
    sources: dict[str, Span] = {}
    paths, path_of = Paths(), dict[str | None, str]()
    for span in _holders_first(by_id):
        name, parent = name_of_span(span), path_of.get(span.parent_id)
        path = path_of[span.span_id] = paths.new(name)
        nodes[path] = node_of_span(span, name, path).model_copy(update={"parent": parent})
        sources[path] = span
    _mark_handled(nodes, sources)
    _count_requests_once(nodes)
    root = next(iter(nodes.values()))
    status: RunStatus | None = "cancelled" if root.status == "cancelled" else None
    first = sources[root.path]
    is_named = first.service and not first.service.startswith("unknown_service")
    return assemble(
        "opentelemetry",
        linked_by_values(_in_sequence(_without_plumbing(nodes, sources))),
        status,
        id=first.trace_id,
        workflow=first.service if is_named else root.name,
        started_at=first.start,
        inputs=_named(root.input, "input") or {},
        outputs=_named(root.output, "output"),
    )


def _named(value: Json, name: str) -> dict[str, Json] | None:
    return value if value is None or isinstance(value, dict) else {name: value}


def _holders_first(by_id: dict[str, Span]) -> list[Span]:
    """By their start, but no span before its parent, whatever the clocks say."""
    placed: dict[str, Span] = {}
    for span in by_id.values():
        chain: dict[str, Span] = {}
        above: Span | None = span
        while above and above.span_id not in placed and above.span_id not in chain:
            chain[above.span_id] = above
            above = by_id.get(above.parent_id or "")
        placed |= reversed(chain.items())
    return list(placed.values())


def _mark_handled(nodes: Nodes, sources: dict[str, Span]) -> None:
    """A span's status is seldom set to ok, so what came after a failure must tell its weight.

    It was handled if it was tried again with success, or if its holder did not fail and either
    says ok or went on with other work. A model's words after a tool's error are not such work:
    they may be an apology.
    """
    latest: dict[tuple[str | None, ...], float] = {}
    for path, node in nodes.items():
        if node.status == "succeeded":
            work = "words" if node.kind == "llm" else "work"
            for key in ((node.parent, node.name), (work,)):
                latest[key] = sources[path].start
    absorbing: set[str | None] = set()
    for path, node in nodes.items():
        span, holder = sources[path], nodes.get(node.parent or "")
        is_handled = node.parent in absorbing
        if node.status == "failed" and not is_handled:
            signs: list[tuple[str | None, ...]] = [(node.parent, node.name)]
            if holder and holder.status == "succeeded":
                signs += [("work",)] if node.kind == "tool" else [("work",), ("words",)]
                is_handled = holder.kind in ("llm", "tool", "retrieve")
            is_handled |= any(latest.get(sign, -1) > span.start for sign in signs)
        if node.status == "failed" and is_handled:
            nodes[path] = node.model_copy(update={"handled": True})
        if is_handled or (span.status == "ok" and node.status == "succeeded"):
            absorbing.add(path)


def _count_requests_once(nodes: Nodes) -> None:
    """A framework's span for a model's request often wraps the client library's."""
    for node in list(nodes.values()):
        holder = nodes.get(node.parent or "")
        if holder and holder.kind == node.kind == "llm":
            changes: dict[str, Json] = {"usage": None} if node.usage else {}
            if holder.output is None:
                changes |= {"kind": PLAIN, "input": None, "details": {}}
            nodes[holder.path] = holder.model_copy(update=changes)


def _without_plumbing(nodes: Nodes, sources: dict[str, Span]) -> list[TraceNode]:
    """Leave out the spans of queues and servers that succeeded and hold nothing of interest."""
    if all(node.kind in (PLAIN, "http") for node in nodes.values()):
        return list(nodes.values())
    failed = {(node.parent, node.name) for node in nodes.values() if node.error}
    kept: set[str | None] = {next(iter(nodes))}
    for path, node in reversed(nodes.items()):
        holder = nodes.get(node.parent or "")
        in_work = holder is None or holder.parent is None or holder.kind not in (PLAIN, "llm")
        is_step = in_work and sources[path].kind in ("internal", "client")
        has_value = node.kind != "http" and (node.input, node.output) != (None, None)
        is_telling = has_value or node.kind not in (PLAIN, "http")
        if is_step or is_telling or path in kept or (node.parent, node.name) in failed:
            kept |= {path, node.parent}
    return [node for node in nodes.values() if node.path in kept]


def _in_sequence(nodes: list[TraceNode]) -> list[TraceNode]:
    """Each node follows the one before it in its holder; a tool, the model that asked for it."""
    since_model: dict[str | None, list[TraceNode]] = {}
    linked = []
    for node in nodes:
        before = since_model.setdefault(node.parent, [])
        was_asked = node.kind == "tool" and before and before[0].kind == "llm"
        sources = before if node.kind == "llm" else before[:1] if was_asked else before[-1:]
        linked.append(node.model_copy(update={"reads": [one.path for one in sources]}))
        if node.kind == "llm":
            before.clear()
        before.append(node)
    return linked
