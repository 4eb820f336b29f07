"""A Dify run, put together from node logs, stream events and the run's own record."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from mendflow.formats.foreign_json import (
    Embedded,
    Foreign,
    Part,
    Time,
    mapping,
    sequence,
    word_among,
)
from mendflow.formats.traces.assembly import (
    Paths,
    absorbed_by_holders,
    assemble,
    failure,
    linked_by_values,
    texts_in,
)
from mendflow.formats.traces.dify_nodes import Row, name_of_row, node_of_row
from mendflow.model.base import BadInputError, Json
from mendflow.model.trace import RunStatus, Trace, TraceNode

_WHAT = "a Dify run"
_STATUSES: dict[str, RunStatus] = {
    "succeeded": "succeeded",
    "partial-succeeded": "succeeded",
    "failed": "failed",
    "stopped": "cancelled",
    "running": "unfinished",
    "paused": "unfinished",
    "scheduled": "unfinished",
}
_STARTS = ("node_started", "iteration_started", "loop_started")
_ENDS = ("node_finished", "iteration_completed", "loop_completed")
_REFERENCE = re.compile(r"\{\{#([^.#{}]+)\.")


class Summary(Foreign):
    id: str = ""
    workflow_id: str | None = None
    status: Annotated[str, word_among(_STATUSES)] = ""
    error: Json = None
    inputs: Embedded = None
    outputs: Embedded = None
    graph: Embedded = None
    created_at: Time | None = None


@dataclass
class _Run:
    rows: list[Row] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    # In a stream: the positions of the rows that have started and not ended, by node.
    open: dict[str, dict[str, int]] = field(default_factory=dict)

    def update(self, summary: Summary) -> None:
        self.summary = self.summary.model_copy(update=summary.model_dump(exclude_unset=True))


def is_run(value: Json) -> bool:
    keys = mapping(value).keys()
    is_summary = "status" in keys and bool(keys & {"total_steps", "workflow_id"})
    return not keys & {"node_id", "event"} and (is_summary or "graph" in keys)


def is_piece(value: Json) -> bool:
    keys = mapping(value).keys()
    is_event = "event" in keys and (len(keys) == 1 or keys & {"data", "task_id", "message"})
    is_row = "node_id" in keys and keys & {"node_type", "title", "status"}
    return bool(is_event or is_row) or is_run(value)


def traces_of_pieces(pieces: Sequence[Part]) -> list[Trace]:
    runs: dict[object, _Run] = {}
    summaries = []
    streamed = None
    for part in pieces:
        if "event" in part.value:
            # An error event may name no run: it ends the one that was being streamed.
            streamed = str(part.value.get("workflow_run_id") or streamed or "")
            _take_event(runs.setdefault(streamed, _Run()), part)
        elif is_run(part.value):
            summaries.append((part.place, part.read(Summary, _WHAT)))
        else:
            row = part.read(Row, _WHAT)
            # Rows that name no run go with those in the same item or line of the file.
            runs.setdefault(row.workflow_run_id or part.place[:-1][:1], _Run()).rows.append(row)
    runs = {key: run for key, run in runs.items() if run.rows or run.summary.status}
    for place, summary in summaries:
        named = runs.get(summary.id) if summary.id else None
        if run := named or (next(iter(runs.values())) if len(runs) == 1 else runs.get(place[:1])):
            run.update(summary)
    if summaries and not runs:
        raise BadInputError(
            "this Dify run has no node log; add the answer of the console's "
            "…/workflow-runs/<run>/node-executions, or save the run's event stream"
        )
    return [
        trace_of_rows(run.rows if run.open else _in_order(run.rows), run.summary)
        for run in runs.values()
    ]


def _take_event(run: _Run, part: Part) -> None:
    name = part.value["event"]
    if name == "error" and run.summary.status in ("", "running"):
        run.update(Summary(status="failed", error=part.value.get("message")))
    if "data" not in part.value:
        return
    if name in ("workflow_started", "workflow_finished", "workflow_paused"):
        run.update(Summary(status="paused" if name == "workflow_paused" else "running"))
        run.update(part.at("data").read(Summary, _WHAT))
    elif name in (*_STARTS, *_ENDS, "node_retry"):
        row = part.at("data").read(Row, _WHAT)
        started = run.open.setdefault(row.node_id, {})
        if name in _STARTS:
            position = started.setdefault(row.id, len(run.rows))
            run.rows[position : position + 1] = [row.model_copy(update={"status": "running"})]
        elif name == "node_retry":
            run.rows.append(row.model_copy(update={"status": "retry"}))
        elif started:
            position = started.pop(row.id if row.id in started else next(iter(started)))
            run.rows[position] = run.rows[position].model_copy(
                update={"status": ""} | row.model_dump(exclude_unset=True)
            )
        else:
            run.rows.append(row)


def _in_order(rows: list[Row]) -> list[Row]:
    """The console has listed them both oldest and newest first."""
    has_times = all(row.created_at is not None for row in rows)
    has_indexes = all(row.index is not None for row in rows)
    return sorted(rows, key=lambda row: (has_times and row.created_at, has_indexes and row.index))


def trace_of_rows(rows: Sequence[Row], summary: Summary) -> Trace:
    graph = _Graph(mapping(summary.graph))
    paths = Paths()
    latest: dict[str, str] = {}
    in_round: dict[tuple[str, ...], str] = {}
    nodes: list[TraceNode] = []
    for row, retries in _with_retries(rows):
        settings = graph.settings.get(row.node_id, {})
        node = node_of_row(row, settings, paths.new(name_of_row(row, settings)))
        sources = [row.predecessor_node_id, *graph.sources.get(row.node_id, ())]
        reads = [in_round.get((one, *row.round), latest[one]) for one in sources if one in latest]
        if not any(sources) and nodes:
            reads = [nodes[-1].path]
        retried = {"retried": [failure(one.error).message for one in retries]} if retries else {}
        changes = {
            "parent": latest.get(row.holder),
            "reads": reads,
            "attempts": 1 + len(retries),
            "details": node.details | retried,
        }
        nodes.append(node.model_copy(update=changes))
        latest[row.node_id] = in_round[row.node_id, *row.round] = node.path
    start = next((node.output or node.input for node in nodes if node.kind == "start"), None)
    end = next((n.output for n in reversed(nodes) if n.kind in ("end", "answer")), None)
    return assemble(
        "dify",
        linked_by_values(absorbed_by_holders(nodes)),
        _STATUSES.get(summary.status) if summary.status != "running" else _open(nodes),
        failure(summary.error) if summary.error else None,
        id=summary.id or next((row.workflow_run_id for row in rows), None) or None,
        workflow=summary.workflow_id,
        started_at=summary.created_at or next((row.created_at for row in rows), None),
        inputs=mapping(summary.inputs or start),
        outputs=mapping(summary.outputs or end) or None,
    )


def _open(nodes: Sequence[TraceNode]) -> RunStatus:
    """A stream that was cut off after a node failed shows how its run ended all the same."""
    ended = any(node.error and not node.handled and not node.parent for node in nodes)
    return "failed" if ended else "unfinished"


def _with_retries(rows: Sequence[Row]) -> Iterator[tuple[Row, list[Row]]]:
    """Each execution's last row, with the rows of its earlier attempts."""
    retries: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        if row.status == "retry":
            retries.setdefault((row.node_id, *row.round), []).append(row)
    concluded = {row.node_id for row in rows if row.status != "retry"}
    for row in rows:
        key = (row.node_id, *row.round)
        if row.status != "retry":
            yield row, retries.pop(key, [])
        elif row.node_id not in concluded and key in retries:
            *earlier, last = retries.pop(key)
            yield last, earlier


class _Graph:
    def __init__(self, graph: dict[str, Json]) -> None:
        nodes = [mapping(node) for node in sequence(graph.get("nodes"))]
        self.settings = {str(node.get("id")): mapping(node.get("data")) for node in nodes}
        self.sources = {name: self._mentions(data) for name, data in self.settings.items()}
        for edge in map(mapping, sequence(graph.get("edges"))):
            self.sources.setdefault(str(edge.get("target")), []).append(str(edge.get("source")))

    def _mentions(self, settings: Json) -> list[str]:
        """A selector holds a node's id as one of its texts, and a template as `{{#id.…#}}`."""
        used = [value for key, value in settings.items() if key not in ("type", "title")]
        names = (name for text in texts_in(used) for name in (text, *_REFERENCE.findall(text)))
        return [name for name in dict.fromkeys(names) if name in self.settings]
