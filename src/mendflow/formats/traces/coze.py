"""A Coze run, as `get_process` of Coze Studio's workflow API gives it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from mendflow.formats.foreign_json import (
    Embedded,
    Foreign,
    Part,
    decoded,
    mapping,
    sequence,
    word_among,
)
from mendflow.formats.traces.assembly import (
    Paths,
    absorbed_by_holders,
    assemble,
    count,
    failure,
    linked_by_values,
    usage,
    without_credentials,
)
from mendflow.formats.traces.messages import first_of, passage
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.trace import NodeStatus, RunStatus, Trace, TraceNode

_KINDS = {
    word: kind
    for kind, words in {
        "start": ("start", "entry", "1"),
        "end": ("end", "exit", "2"),
        "llm": ("llm", "3", "intent", "intentdetector", "22"),
        "tool": ("api", "plugin", "4"),
        "python": ("code", "coderunner", "5"),
        "retrieve": ("dataset", "knowledge", "knowledgeretriever", "6"),
        "switch": ("if", "selector", "8"),
        "call": ("subworkflow", "9"),
        "template": ("text", "textprocessor", "15"),
        "loop": ("loop", "21"),
        "map": ("batch", "28"),
        "http": ("http", "httprequester", "45"),
    }.items()
    for word in words
}
_ENDS = {"100001": "start", "900001": "end"}
_NODE_STATUSES: dict[str, NodeStatus] = {
    **dict.fromkeys(("3", "success"), "succeeded"),
    **dict.fromkeys(("4", "fail", "failed"), "failed"),
    **dict.fromkeys(("0", "1", "2", "waiting", "running"), "unfinished"),
}
_RUN_STATUSES: dict[str, RunStatus] = {
    **dict.fromkeys(("0", "1", "5", "running"), "unfinished"),
    **dict.fromkeys(("2", "success"), "succeeded"),
    **dict.fromkeys(("3", "fail", "failed"), "failed"),
    **dict.fromkeys(("4", "cancel"), "cancelled"),
}


class NodeResult(Foreign):
    model_config = ConfigDict(alias_generator=to_camel)

    node_id: str
    node_type: str = Field(default="", validation_alias=AliasChoices("NodeType", "nodeType"))
    node_name: str = Field(default="", validation_alias=AliasChoices("NodeName", "nodeName"))
    node_status: Annotated[str, word_among(_NODE_STATUSES)] = "success"
    error_info: str = ""
    error_level: str = ""
    input: Embedded = None
    output: Embedded = None
    raw_output: Json = None
    token_and_cost: dict[str, Json] = {}
    batch: Annotated[
        list["NodeResult | None"], BeforeValidator(lambda text: decoded(text) or [])
    ] = []


class _Run(Foreign):
    model_config = ConfigDict(alias_generator=to_camel)

    work_flow_id: str | None = None
    execute_id: str | None = None
    execute_status: Annotated[str, word_among(_RUN_STATUSES)] = ""
    reason: str = ""
    node_results: list[NodeResult] = []


def is_run(value: Json) -> bool:
    results = sequence(value)
    is_bare = bool(results) and {"nodeId", "nodeStatus"} <= mapping(results[0]).keys()
    return is_bare or bool(mapping(value).keys() & {"nodeResults", "node_results"})


def trace_of_run(part: Part) -> Trace:
    if isinstance(part.value, list):
        part = Part(part.place, {"nodeResults": part.value})
    run = part.read(_Run, "a Coze run")
    return trace_of_results(
        run.node_results,
        _RUN_STATUSES.get(run.execute_status),
        failure(run.reason) if run.reason else None,
        id=run.execute_id,
        workflow=run.work_flow_id,
    )


def trace_of_results(
    results: Sequence[NodeResult], status: RunStatus | None, error: Failure | None, **fields: Json
) -> Trace:
    paths, nodes = Paths(), list[TraceNode]()
    block = None
    for result, is_inner in _executions(results):
        node = _node(result, paths.new(result.node_name or result.node_id))
        parent = block if is_inner else None
        reads = [nodes[-1].path] if nodes else []
        nodes.append(node.model_copy(update={"parent": parent, "reads": reads}))
        if not is_inner and (result.batch or node.kind in ("loop", "map")):
            block = node.path
    values = {node.kind: mapping(node.output or node.input) for node in nodes}
    return assemble(
        "coze",
        linked_by_values(absorbed_by_holders(nodes)),
        status,
        error,
        inputs=values.get("start", {}),
        outputs=values.get("end") or None,
        **fields,
    )


def _executions(results: Sequence[NodeResult]) -> Iterator[tuple[NodeResult, bool]]:
    """Each in the order it ran, and whether that was inside a loop or a batch.

    A node in a loop's body is listed once, with no values of its own and its rounds in `batch`.
    """
    ordered = sorted(results, key=lambda one: {"start": 0, "end": 2}.get(_kind(one), 1))
    for is_body, group in groupby(ordered, lambda one: bool(one.batch) and not one.input):
        if is_body:
            rounds = [(index, one) for node in group for index, one in enumerate(node.batch) if one]
            yield from ((one, True) for _, one in sorted(rounds, key=lambda pair: pair[0]))
            continue
        for result in group:
            yield result, False
            yield from ((one, True) for one in result.batch if one)


def _kind(result: NodeResult) -> str:
    word = result.node_type.lower()
    return _KINDS.get(word) or _ENDS.get(result.node_id) or word or "node"


def _node(result: NodeResult, path: str) -> TraceNode:
    kind, outputs = "map" if result.batch else _kind(result), mapping(result.output)
    name = result.node_name or result.node_id
    status = _NODE_STATUSES.get(result.node_status, "unfinished")
    if status == "failed" and result.error_level.lower() in ("pending", "cancel"):
        status = "cancelled"
    caught = mapping(outputs.get("errorBody"))
    is_handled = status == "succeeded" and bool(caught or outputs.get("isSuccess") is False)
    message = result.error_info or first_of(caught, "errorMessage", "error_message")
    has_failed = is_handled or status == "failed"
    details: dict[str, Json] = {"type": result.node_type, "id": result.node_id}
    if result.error_info and not has_failed:
        details["warning"] = result.error_info
    if kind == "llm" and result.raw_output:
        details["text"] = result.raw_output
    tokens = result.token_and_cost
    return TraceNode(
        path=path,
        name=name,
        kind=kind,
        status="failed" if has_failed else status,
        input=_input(kind, name, result.input or None),
        output=_output(kind, result.output or None),
        error=failure(message, status=outputs.get("statusCode")) if has_failed else None,
        handled=is_handled,
        details=details,
        usage=usage(tokens.get("inputTokens"), tokens.get("outputTokens")),
    )


def _input(kind: str, name: str, given: Json) -> Json:
    if kind == "tool":
        return {"use": name, "with": given}
    if kind == "http":
        return without_credentials(given)
    return {"with": given} if kind in ("llm", "python", "template", "call") else given


def _output(kind: str, value: Json) -> Json:
    outputs = mapping(value)
    if kind == "retrieve" and "outputList" in outputs:
        return [passage(found) for found in sequence(outputs["outputList"])]
    if kind == "http" and "statusCode" in outputs:
        return {
            "status": count(outputs["statusCode"]),
            "headers": without_credentials(mapping(decoded(outputs.get("headers")))),
            "body": decoded(outputs.get("body")),
        }
    is_text = kind in ("llm", "template") and outputs.keys() - {"reasoning_content"} == {"output"}
    return outputs["output"] if is_text else value
