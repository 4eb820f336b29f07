"""What a run's log says about the imported workflow: its inputs, and what its calls got."""

from collections.abc import Iterator

from mendflow.formats.coze import canvas
from mendflow.formats.coze.translation import Translation
from mendflow.formats.foreign_json import mapping
from mendflow.formats.platforms import Answer, Conversion, steps_in
from mendflow.model.base import Json
from mendflow.model.trace import Trace, TraceNode
from mendflow.model.values import as_text


def inputs_of(trace: Trace, conversion: Conversion) -> dict[str, Json]:
    return {name: value for name, value in trace.inputs.items() if value is not None}


def answers_of(node: TraceNode, trace: Trace, conversion: Conversion) -> Iterator[Answer]:
    translation: Translation = conversion.memo
    ours = translation.nodes.get(str(node.details.get("id")))
    built = translation.built.get(ours) if ours else None
    if ours is None or built is None or node.kind == "map" or node.status == "unfinished":
        return
    steps = {step_id: step for step_id, step, _ in steps_in({"steps": built.steps})}
    step, value = steps.get(built.id, {}), node.output
    if step.get("kind") not in ("llm", "agent", "http", "tool", "call", "retrieve"):
        return
    if node.error:
        yield Answer(built.id, failure=node.error)
        return
    if step["kind"] == "http":
        body = mapping(value).get("body")
        value = mapping(value) | {"body": "" if body is None else as_text(body)}
    elif ours.type == canvas.INTENT and "reshape" in step:
        value = mapping(value).get("classificationId")
    elif step["kind"] in ("llm", "agent") and "schema" not in step and isinstance(value, dict):
        value = node.details.get("text", next(iter(value.values()), ""))
    elif "schema" in step and not isinstance(value, dict):
        value = {"output": value}
    yield Answer(built.id, value)
