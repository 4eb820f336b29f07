"""One row of Dify's node log, in mendflow's shapes."""

import re
from typing import Annotated

from pydantic import Field

from mendflow.formats.foreign_json import (
    Embedded,
    Foreign,
    Time,
    decoded,
    mapping,
    sequence,
    word_among,
)
from mendflow.formats.traces.assembly import (
    count,
    effect_of_method,
    failure,
    usage,
    without_credentials,
)
from mendflow.formats.traces.messages import finish_reason, first_of, passage, read_message
from mendflow.model.base import Json
from mendflow.model.trace import NodeStatus, TraceNode

_KINDS = {
    "question-classifier": "llm",
    "parameter-extractor": "llm",
    "http-request": "http",
    "code": "python",
    "template-transform": "template",
    "if-else": "switch",
    "knowledge-retrieval": "retrieve",
    "iteration": "map",
    "human-input": "approval",
}
_STATUSES: dict[str, NodeStatus] = {
    "succeeded": "succeeded",
    "failed": "failed",
    "exception": "failed",
    "retry": "failed",
    "stopped": "cancelled",
    "skipped": "skipped",
    **dict.fromkeys(("pending", "running", "paused"), "unfinished"),
}
_REQUEST = re.compile(r"([A-Za-z]+) (\S+) HTTP/\S+\s+Host: (\S+)")
_NOT_SETTINGS = ("title", "type", "desc", "selected")


class Row(Foreign):
    id: str = ""
    index: int | None = None
    node_id: str
    node_type: str = ""
    title: str = ""
    predecessor_node_id: str = ""
    inputs: Embedded = None
    process_data: Embedded = None
    outputs: Embedded = None
    status: Annotated[str, word_among(_STATUSES)] = ""
    error: Json = None
    created_at: Time | None = None
    metadata: Embedded = Field(default=None, alias="execution_metadata")
    extras: Embedded = None
    iteration_id: str = ""
    loop_id: str = ""
    workflow_run_id: str = ""
    inputs_truncated: bool = False
    outputs_truncated: bool = False
    process_data_truncated: bool = False

    @property
    def holder(self) -> str:
        """The id of the iteration or loop that it ran in."""
        named = first_of(mapping(self.metadata), "iteration_id", "loop_id")
        holder = str(named or self.iteration_id or self.loop_id)
        return "" if holder == self.node_id else holder

    @property
    def round(self) -> tuple[str, ...]:
        metadata = mapping(self.metadata)
        return tuple(str(metadata.get(name)) for name in ("iteration_index", "loop_index"))


def node_of_row(row: Row, settings: dict[str, Json], path: str) -> TraceNode:
    """`settings` is the node's `data` in the graph, if that is at hand."""
    node_type = row.node_type or str(settings.get("type") or "node")
    kind = _KINDS.get(node_type, node_type)
    if node_type == "code" and settings.get("code_language") == "javascript":
        kind = "javascript"
    outputs = mapping(row.outputs)
    written = row.status or ("failed" if row.error else "succeeded")
    message = row.error or outputs.get("error_message")
    # Unless it has a strategy for errors, an HTTP node succeeds whatever the server answers.
    if kind == "http" and written == "succeeded" and count(outputs.get("status_code")) >= 400:
        written = "exception"
        message = f"answered {outputs['status_code']}: {str(outputs.get('body'))[:300]}"
    status = _STATUSES[written]
    fields = {"input": row.inputs, "output": row.outputs} | _shaped(kind, node_type, row, settings)
    details: dict[str, Json] = {"type": node_type, "id": row.node_id}
    if outputs.get("finish_reason") or mapping(row.process_data).get("finish_reason"):
        reason = first_of(mapping(row.process_data) | outputs, "finish_reason")
        details["finish_reason"] = finish_reason(reason)
    cut = {
        "input": row.inputs_truncated or row.process_data_truncated,
        "output": row.outputs_truncated,
    }
    if any(cut.values()):
        details["abridged"] = [name for name in cut if cut[name]]
    error = failure(message, outputs.get("error_type"), outputs.get("status_code"))
    spent = mapping(first_of(mapping(row.process_data) | outputs, "usage", "__usage"))
    price = spent.get("total_price") if spent.get("currency", "USD") == "USD" else None
    return TraceNode(
        path=path,
        name=name_of_row(row, settings),
        kind=kind,
        status=status,
        error=error if status == "failed" else None,
        handled=written == "exception",
        configuration=without_credentials(
            {name: value for name, value in settings.items() if name not in _NOT_SETTINGS}
        ),
        details=details,
        usage=usage(spent.get("prompt_tokens"), spent.get("completion_tokens"), price),
        **fields,
    )


def name_of_row(row: Row, settings: dict[str, Json]) -> str:
    return row.title or str(settings.get("title") or row.node_id)


def _shaped(kind: str, node_type: str, row: Row, settings: dict[str, Json]) -> dict[str, Json]:
    outputs = mapping(row.outputs)
    match kind:
        case "llm":
            return {"input": _model_request(row, settings), "output": _answer(node_type, row)}
        case "http":
            return _http(row, settings)
        case "python" | "javascript":
            return {"input": {"with": row.inputs}}
        case "template":
            return {"input": {"with": row.inputs}, "output": outputs.get("output", row.outputs)}
        case "tool":
            return {"input": {"use": settings.get("tool_name", row.title), "with": row.inputs}}
        case "retrieve" if isinstance(outputs.get("result"), list):
            return {"output": [passage(found) for found in outputs["result"]]}
        case "switch" if "selected_case_id" in outputs:
            return {"output": outputs["selected_case_id"]}
        case "map":
            return {"output": outputs.get("output", row.outputs)}
        case _:
            return {}


def _model_request(row: Row, settings: dict[str, Json]) -> Json:
    process, model = mapping(row.process_data), mapping(settings.get("model"))
    prompts = [read_message(mapping(one)) for one in sequence(process.get("prompts"))]
    request = {
        "model": process.get("model_name", model.get("name")),
        "messages": [one for prompt in prompts for one in prompt.as_input()],
        "params": model.get("completion_params"),
        "with": row.inputs,
    }
    return {name: value for name, value in request.items() if value}


def _answer(node_type: str, row: Row) -> Json:
    outputs = mapping(row.outputs)
    if node_type == "parameter-extractor":
        return {name: value for name, value in outputs.items() if name != "__usage"} or None
    answer = first_of(outputs, "structured_output", "text", "class_name")
    return row.outputs or None if answer is None else answer


def _http(row: Row, settings: dict[str, Json]) -> dict[str, Json]:
    outputs = mapping(row.outputs)
    sent = _REQUEST.match(str(mapping(row.process_data).get("request")))
    method = sent[1].upper() if sent else str(settings.get("method", "GET")).upper()
    request = {"method": method, "url": f"//{sent[3]}{sent[2]}"} if sent else {}
    answer = {
        "status": count(outputs.get("status_code")),
        "headers": without_credentials(mapping(outputs.get("headers"))),
        "body": decoded(outputs.get("body")),
    }
    return {
        "input": request | mapping(row.inputs),
        "output": answer if "status_code" in outputs else row.outputs,
        "effect": effect_of_method(method),
    }
