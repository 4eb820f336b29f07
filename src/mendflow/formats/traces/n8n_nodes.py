"""One run of an n8n node, in mendflow's shapes. Its values are lists: the `json` of each item."""

from typing import Annotated

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from mendflow.formats.foreign_json import Foreign, decoded, mapping, sequence, word_among
from mendflow.formats.traces.assembly import (
    count,
    effect_of_method,
    failure,
    usage,
    without_credentials,
)
from mendflow.formats.traces.messages import finish_reason, first_of
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.trace import RunStatus, TraceNode
from mendflow.model.values import as_text

_KINDS = {
    "httpRequest": "http",
    "code": "javascript",
    "function": "javascript",
    "functionItem": "javascript",
    "if": "switch",
    "executeWorkflow": "call",
    "chainLlm": "llm",
    "openAi": "llm",
    "informationExtractor": "llm",
    "chainSummarization": "llm",
}
# A sub-node's kind shows in how it is connected, even when its workflow is not at hand.
_SUB_KINDS = {"ai_languageModel": "llm", "ai_tool": "tool", "ai_retriever": "retrieve"}
STATUSES: dict[str, RunStatus] = {
    "success": "succeeded",
    "error": "failed",
    "failed": "failed",
    "crashed": "failed",
    "canceled": "cancelled",
    **dict.fromkeys(("new", "running", "waiting", "unknown"), "unfinished"),
}

StatusWord = Annotated[str, word_among(STATUSES)]
Items = list[dict[str, Json]]
# By type of connection, the items on each output.
Connections = dict[str, list[Items | None]]


class N8n(Foreign):
    model_config = ConfigDict(alias_generator=to_camel)


class Source(N8n):
    previous_node: str
    previous_node_output: int = 0
    previous_node_run: int | None = None


class NodeRun(N8n):
    start_time: float = 0
    execution_index: int | None = None
    execution_status: StatusWord = "success"
    error: Json = None
    data: Connections = {}
    input_override: Connections = {}
    source: list[Source | None] = []

    @property
    def sub_connection(self) -> str | None:
        """Set for a sub-node, such as a model or a tool, which runs inside another node."""
        return next((name for name in (*self.data, *self.input_override) if name != "main"), None)

    @property
    def outputs(self) -> list[Items]:
        return [items or [] for items in self.data.get(self.sub_connection or "main", [])]


class Definition(N8n):
    name: str
    type: str = ""
    parameters: dict[str, Json] = {}
    on_error: str = ""
    continue_on_fail: bool = False


def values_of(items: Items) -> list[Json]:
    return [item.get("json") for item in items]


def failure_of(error: Json) -> Failure:
    fields = mapping(error)
    if not fields:
        return failure(error)
    cause = mapping(fields.get("cause"))
    parts = [fields.get("message"), fields.get("description"), *sequence(fields.get("messages"))]
    status = first_of(cause | fields, "httpCode", "statusCode", "status", "code")
    # Where no answer came, the code is the system's, such as ECONNRESET.
    parts.append(None if count(status) else status)
    message = "; ".join(dict.fromkeys(as_text(part) for part in parts if part))
    return failure(message, first_of(fields, "errorType", "name"), status)


def node_of_run(run: NodeRun, definition: Definition, path: str, given: list[Json]) -> TraceNode:
    node_type, parameters = definition.type.rpartition(".")[2], definition.parameters
    kind = _SUB_KINDS.get(run.sub_connection or "") or _KINDS.get(node_type, node_type)
    if kind == "javascript" and "python" in as_text(parameters.get("language")):
        kind = "python"
    status = "failed" if run.error else STATUSES.get(run.execution_status, "unfinished")
    caught = _caught_error(run, definition) if status == "succeeded" else None
    error = failure_of(run.error or caught) if caught or status == "failed" else None
    items = [value for output in run.outputs for value in values_of(output)]
    fields: dict[str, Json] = {
        "input": given,
        # A sub-node that failed has its input in place of an output.
        "output": None if status == "failed" else items,
        "details": {"type": definition.type} if definition.type else {},
    }
    if origins := _origins(run):
        fields["details"]["origins"] = origins
    if run.sub_connection:
        _shape_sub_node(fields, kind, run, definition)
    elif kind == "switch" and status == "succeeded":
        names = ["true", "false"] if node_type == "if" else []
        taken = [n for n, output in enumerate(run.outputs) if output]
        fields["output"] = ", ".join(names[n] if n < len(names) else str(n) for n in taken)
    elif kind in ("llm", "agent") and len(items) == 1 and not error:
        fields["output"] = _answer(items[0], fields["details"])
        fields["details"] |= {"is_answer": True} if isinstance(fields["output"], list) else {}
    elif kind == "http":
        fields["effect"] = effect_of_method(first_of(parameters, "method", "requestMethod"))
    return TraceNode(
        path=path,
        name=definition.name,
        kind=kind or run.sub_connection or "node",
        status="failed" if error else status,
        error=error,
        handled=caught is not None,
        configuration=without_credentials(parameters),
        **fields,
    )


def _origins(run: NodeRun) -> list[list[int | None]] | None:
    """For each item, its output and the item that it was made for, unless those are plain."""
    origins: list[list[int | None]] = []
    for output, items in enumerate(run.outputs):
        for item in items:
            link = next(iter(sequence(item.get("pairedItem"))), item.get("pairedItem"))
            source = mapping(link).get("item", link)
            origins.append([output, source if type(source) is int else None])
    is_plain = all(one in ([0, n], [0, None]) for n, one in enumerate(origins))
    return None if is_plain else origins


def _caught_error(run: NodeRun, definition: Definition) -> Json:
    """A node that is set to go on after an error succeeds, with the error among its items."""
    goes_on = definition.continue_on_fail or definition.on_error.startswith("continue")
    for item in (item for output in run.outputs for item in output):
        if error := item.get("error") or (goes_on and mapping(item.get("json")).get("error")):
            return error
    return None


def _answer(value: Json, details: dict[str, Json]) -> Json:
    fields = mapping(value)
    if fields.get("finish_reason"):
        details["finish_reason"] = finish_reason(fields["finish_reason"])
    answer = first_of(mapping(fields.get("message")) | fields, "text", "output", "content")
    return value if answer is None else answer


def _shape_sub_node(fields: dict[str, Json], kind: str, run: NodeRun, node: Definition) -> None:
    given = [items for outputs in run.input_override.values() for items in outputs if items]
    request = fields["input"] = given[0][0].get("json") if given else None
    answer = fields["output"] = next(iter(fields["output"] or ()), None)
    response = mapping(answer).get("response", answer)
    if kind == "tool":
        arguments = mapping(request).get("query") if len(mapping(request)) == 1 else None
        fields["input"] = {"use": node.name, "with": arguments if mapping(arguments) else request}
        fields["output"] = decoded(response)
    elif kind == "llm":
        options, tokens = (
            mapping(mapping(request).get("options")),
            mapping(answer).get("tokenUsage"),
        )
        prompt = "\n".join(map(as_text, sequence(mapping(request).get("messages"))))
        fields["input"] = {"model": first_of(options, "model", "model_name"), "prompt": prompt}
        fields["usage"] = usage(*map(mapping(tokens).get, ("promptTokens", "completionTokens")))
        generations = sequence(mapping(response).get("generations"))
        if first := next((mapping(one) for some in generations for one in sequence(some)), None):
            about = mapping(first.get("generationInfo"))
            fields["output"] = _answer(about | {"text": first.get("text")}, fields["details"])
