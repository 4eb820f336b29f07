"""What a run's log says about the imported workflow: its inputs, and what its calls got."""

import json
from collections.abc import Iterator

from mendflow.formats.dify.scope import Block, Draft
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import Answer, Conversion
from mendflow.formats.platforms.playback import node_of
from mendflow.model.base import Json
from mendflow.model.trace import Trace, TraceNode
from mendflow.model.values import as_text

_ERROR_OUTPUTS = ("error_message", "error_type")


def inputs_of(trace: Trace, conversion: Conversion) -> dict[str, Json]:
    """A start node's outputs hold the system's and the conversation's variables too."""
    top: Block = conversion.memo
    start = next((node for node in trace.nodes if node.kind == "start"), None)
    logged = (mapping(start.input) | mapping(start.output) if start else {}) | trace.inputs
    inputs: dict[str, Json] = {}
    for name, selector in top.app.selectors.items():
        keys = (".".join(selector), name) if selector[0] == "sys" else (selector[-1],)
        if found := [logged[key] for key in keys if logged.get(key) is not None]:
            inputs[name] = found[0]
    names = top.app.variables("conversation")
    held = {name: logged[key] for name in names if (key := f"conversation.{name}") in logged}
    return inputs | ({"conversation": held} if held else {})


def answers_of(node: TraceNode, trace: Trace, conversion: Conversion) -> Iterator[Answer]:
    top: Block = conversion.memo
    report = node_of(node, conversion)
    draft = top.app.drafts.get(report.id) if report else None
    if draft is None or node.status not in ("succeeded", "failed"):
        return
    step = draft.steps.get(draft.id, {})
    searches = [step_id for step_id, role in draft.roles.items() if role == "search"]
    if step.get("kind") not in ("llm", "agent", "http", "tool", "retrieve") and not searches:
        yield from _documents(draft, node) if draft.node.type == "document-extractor" else ()
    elif step.get("any_status") and "status" in mapping(node.output):
        yield Answer(draft.id, _response(node))
    elif node.error:
        # A failure of Dify's own, before any call, recurs here without help.
        yield from (Answer(one, failure=node.error) for one in searches or [draft.id])
    elif searches or step["kind"] == "retrieve":
        found = [{**one, "score": one.get("score") or 0} for one in records(node.output)]
        yield from (Answer(one, [] if n else found) for n, one in enumerate(searches or [draft.id]))
    else:
        details = {name: node.details[name] for name in {"finish_reason"} & node.details.keys()}
        yield Answer(draft.id, _value(draft, node), details=details or None)


def _value(draft: Draft, node: TraceNode) -> Json:
    output = node.output
    match draft.node.type:
        case "http-request":
            return _response(node)
        case "question-classifier":
            classes = records(draft.data.get("classes"))
            chosen = next((one for one in classes if one.get("name") == output), {})
            class_id = node.details.get("class_id") or chosen.get("id")
            return {"category_id": str(class_id), "category_name": as_text(output)}
        case "parameter-extractor":
            return _extracted(mapping(output))
        case "agent" if draft.fidelity != "tool":
            return mapping(output).get("text", "")
        case "llm":
            return output
    return {key: one for key, one in mapping(output).items() if key not in _ERROR_OUTPUTS}


def _response(node: TraceNode) -> Json:
    response = mapping(node.output)
    body = response.get("body")
    return response | {"body": node.details.get("body", "" if body is None else as_text(body))}


def _extracted(outputs: dict[str, Json]) -> str:
    """The log has what Dify made of the answer. A key too many makes it a failure here too."""
    found = {name: value for name, value in outputs.items() if not name.startswith("__")}
    flaw = {} if outputs.get("__is_success", 1) else {"__reason": outputs.get("__reason")}
    return json.dumps(found | flaw, ensure_ascii=False)


def _documents(draft: Draft, node: TraceNode) -> Iterator[Answer]:
    fetch = next((step_id for step_id, role in draft.roles.items() if role == "fetch"), "")
    texts = mapping(node.output).get("text")
    for text in [texts] if isinstance(texts, str) else sequence(texts):
        yield Answer(fetch, {"status": 200, "headers": {}, "body": text})
