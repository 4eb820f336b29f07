"""A workflow as a caller of Dify knows it: nodes with ids, titles and named outputs."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from mendflow.engine.state import Execution
from mendflow.formats.foreign_json import mapping
from mendflow.formats.platforms import NodeReport
from mendflow.formats.platforms.origin import kept_in
from mendflow.model.base import BadInputError, Json
from mendflow.model.values import as_text
from mendflow.model.workflow import Workflow, walk

_TYPES = {
    "http": "http-request",
    "python": "code",
    "javascript": "code",
    "template": "template-transform",
    "switch": "if-else",
    "retrieve": "knowledge-retrieval",
    "map": "iteration",
    "approval": "human-input",
    "set": "variable-aggregator",
    "call": "tool",
    "wait": "tool",
}
_ONE_STEP = re.compile(r"\s*\$\{\{\s*steps\.(\w+)\s*\}\}\s*")


@dataclass(frozen=True)
class App:
    workflow: Workflow
    nodes: dict[str, NodeReport]
    """By the id of the step that does the node's work."""
    start: NodeReport
    end: NodeReport | None
    """None if each end is a step."""

    @cached_property
    def streamed_step(self) -> str | None:
        """The step whose tokens are the beginning of the outputs' text."""
        found = _ONE_STEP.fullmatch(as_text(next(iter(self.workflow.outputs.values()), None)))
        step = self.workflow.steps.get(found[1]) if found else None
        is_text = step and step.kind == "llm" and not step.schema_ and not step.reshape
        return found[1] if found and is_text else None


def app_of(workflow: Workflow) -> App:
    """A step that was not imported from Dify is a node of the nearest type, under its own id."""
    reports: list[NodeReport] = []
    with suppress(BadInputError):
        if (imported := kept_in(workflow)) and imported.platform.name == "dify":
            reports = imported.conversion.nodes
    known = {step: node for node in reports for step in node.steps}
    nodes = {}
    for step_id, step in walk(workflow.steps):
        kind = _TYPES.get(step.kind, step.kind)
        node = known.get(step_id) or NodeReport(step_id, kind, id=step_id, steps=(step_id,))
        if node.steps[0] == step_id and node.type != "start":
            nodes[step_id] = node
    start = next((one for one in reports if one.type == "start"), None)
    end = next((one for one in reports if one.type == "end" and one.outputs), None)
    if not reports:
        end = NodeReport("End", "end", id="-end")
    start = start or NodeReport("Start", "start", id="-start")
    return App(workflow, nodes, start, None if end and end.steps else end)


def outputs_of(node: NodeReport, execution: Execution) -> dict[str, Json]:
    value = execution.value
    if execution.failure:
        error = {"error_message": execution.failure.message, "error_type": execution.failure.type}
        if not execution.has_value:
            return error if execution.handled else {}
        return _named(node.type, value) | error
    return _named(node.type, value)


def _named(node_type: str, value: Json) -> dict[str, Json]:
    fields = mapping(value)
    match node_type:
        case "llm" | "agent":
            structured = {} if isinstance(value, str) else {"structured_output": value}
            return {"text": as_text(value)} | structured
        case "http-request" if "status" in fields:
            answer = {"status_code": fields["status"], "headers": fields.get("headers")}
            return answer | {"body": as_text(fields.get("body")), "files": []}
        case "if-else":
            return {"result": value != "else"}
        case "knowledge-retrieval" | "list-operator" if isinstance(value, list):
            return {"result": value}
        case "answer":
            return {"answer": value}
        case "variable-aggregator" | "iteration":
            return {"output": value}
    return value if isinstance(value, dict) else {"output": value}
