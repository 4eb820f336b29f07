"""Recognises what a file holds, by its content alone, and hands it to that format's reader."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NoReturn

from mendflow.formats.foreign_json import Part, mapping, sequence
from mendflow.formats.spans.jaeger import spans_of_jaeger
from mendflow.formats.spans.otlp_json import EXPORT_KEYS, spans_of_export
from mendflow.formats.spans.plain import span_of_mapping
from mendflow.formats.text_file import read_text
from mendflow.formats.traces import agentfail, coze, dify_runs, n8n, transcripts
from mendflow.formats.traces.json_values import split_documents
from mendflow.formats.traces.telemetry import traces_of_spans
from mendflow.model import limits
from mendflow.model.base import BadInputError, Json
from mendflow.model.problems import dotted, listed, type_of
from mendflow.model.trace import Trace

MAX_BYTES = 256 * limits.MIB
# How far inside wrappers such as {"data": [...]} a trace is looked for.
_WRAPPERS = 4

Format = Literal["otlp", "jaeger", "span", "n8n", "coze", "agentfail", "dify", "chat", "symbolic"]


def _is_jaeger(value: Json) -> bool:
    return any("operationName" in mapping(span) for span in sequence(mapping(value).get("spans")))


def _is_span(value: Json) -> bool:
    fields = mapping(value)
    has_id = "span_id" in mapping(fields.get("context")) or {"span_id", "spanId"} & fields.keys()
    return bool(has_id) or {"name", "attributes"} <= fields.keys()


_FORMATS: dict[Format, Callable[[Json], bool]] = {
    "otlp": lambda value: any(key in mapping(value) for key in EXPORT_KEYS),
    "jaeger": _is_jaeger,
    "n8n": n8n.is_execution,
    "coze": coze.is_run,
    "agentfail": agentfail.is_record,
    "dify": dify_runs.is_piece,
    "chat": transcripts.is_transcript,
    "symbolic": lambda value: {"platform", "status", "nodes"} <= mapping(value).keys(),
    "span": _is_span,
}


def read_traces(path: str | Path) -> list[Trace]:
    """Every run in the file; there is at least one."""
    text = read_text(path, MAX_BYTES)
    try:
        traces = _traces(split_documents(text), Path(path))
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    if not traces:
        raise BadInputError(f"{path}: holds no run; export one that has started")
    return traces


def _traces(documents: list[Part], path: Path) -> list[Trace]:
    values = [document.value for document in documents]
    if transcripts.is_transcript(values):
        documents = [Part((), values)]
    found: dict[Format, list[Part]] = {name: [] for name in _FORMATS}
    for document in documents:
        for name, part in list(_recognised(document, _WRAPPERS)) or _refuse(document):
            found[name].append(part)
    spans = [
        *(span for part in found["otlp"] for span in spans_of_export(part)),
        *(span for part in found["jaeger"] for span in spans_of_jaeger(part)),
        *map(span_of_mapping, found["span"]),
    ]
    workflow = _workflow_beside(path) if found["n8n"] else None
    return [
        *traces_of_spans(spans),
        *(n8n.trace_of_execution(part, workflow) for part in found["n8n"]),
        *map(coze.trace_of_run, found["coze"]),
        *(trace for part in found["agentfail"] for trace in agentfail.traces_of_record(part)),
        *dify_runs.traces_of_pieces(found["dify"]),
        *map(transcripts.trace_of_transcript, found["chat"]),
        *(part.read(Trace, "a symbolic trace") for part in found["symbolic"]),
    ]


def _recognised(part: Part, wrappers: int) -> Iterator[tuple[Format, Part]]:
    if name := next((name for name, matches in _FORMATS.items() if matches(part.value)), None):
        yield name, part
        if name != "dify" or not dify_runs.is_run(part.value):
            return
    if wrappers and isinstance(part.value, list):
        items = [part.at(index) for index in range(len(part.value))]
        found = [list(_recognised(item, wrappers - 1)) for item in items]
        # Among runs or spans, one that cannot be recognised is damage, and not to be left out.
        for item, parts in zip(items, found, strict=True) if any(found) else ():
            yield from parts or _refuse(item)
    elif wrappers and not _is_workflow(part.value):
        for key in mapping(part.value):
            if key not in ("inputs", "outputs", "graph"):
                yield from _recognised(part.at(key), wrappers - 1)


def _is_workflow(value: Json) -> bool:
    keys = mapping(value).keys()
    return "mendflow" in keys or ("nodes" in keys and bool(keys & {"connections", "edges"}))


def _refuse(part: Part) -> NoReturn:
    where, fields = f"{dotted(part.place)[:200]}: " if part.place else "", mapping(part.value)
    if _is_workflow(fields):
        raise BadInputError(f"{where}this is a workflow, not a run of one; export a run")
    if {"workflowId", "startedAt"} <= fields.keys():
        raise BadInputError(
            f"{where}this n8n execution has no data; fetch it with ?includeData=true"
        )
    keys = f" with the keys {listed((key[:40] for key in fields), 'and', 8)}" if fields else ""
    raise BadInputError(
        f"{where}found {type_of(part.value)}{keys}, and no run in it; give OpenTelemetry spans, "
        "a Dify, n8n or Coze run, or a chat transcript"
    )


def _workflow_beside(path: Path) -> Part | None:
    """`orders.run.json` and `orders.json` go with `orders.workflow.json`."""
    for stem in (path.stem, Path(path.stem).stem):
        beside = path.with_name(f"{stem}.workflow.json")
        if beside != path and beside.is_file():
            text = read_text(beside, MAX_BYTES)
            try:
                documents = split_documents(text)
            except BadInputError as error:
                raise BadInputError(f"{beside.name}: {error}") from None
            return Part((beside.name,), documents[0].value if documents else None)
    return None
