"""A node's retries and its strategy for errors."""

from mendflow.formats.dify.graph import ON_FAILURE
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import Value, typed
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import literal
from mendflow.model import limits
from mendflow.model.base import Json

# Only these offer retries, and with the agent, a strategy.
RETRYING = ("llm", "code", "http-request", "tool")
CATCHING = (*RETRYING, "agent")
_WORDING = "the message and the type of an error are mendflow's"


def add_error_handling(draft: Draft) -> None:
    step, data = draft.steps.get(draft.id), draft.data
    if step is None:
        return
    retry = mapping(data.get("retry_config"))
    if retry.get("retry_enabled") and draft.node.type in RETRYING:
        step["retry"] = {
            "attempts": min(1 + int(retry.get("max_retries") or 0), limits.ATTEMPTS),
            "backoff": float(retry.get("retry_interval") or 0) / 1000,
        }
    elif step["kind"] in ("llm", "agent"):
        step["retry"] = {"attempts": 1}
    if ON_FAILURE in draft.node.handles:
        step["on_error"] = "branch"
        draft.exits[ON_FAILURE] = f"{draft.id}.error"
    elif data.get("error_strategy") == "default-value" and draft.node.type in CATCHING:
        step["on_error"] = {"value": literal(_default(draft, step))}
    else:
        return
    error = f"errors.{draft.id}"
    for name in ("message", "type"):
        draft.outputs[f"error_{name}"] = Value(f"{error}.{name}", exists=error, caveat=_WORDING)


def _default(draft: Draft, step: dict[str, Json]) -> Json:
    given = {str(one.get("key")): _value(one) for one in records(draft.data.get("default_value"))}
    match step["kind"]:
        case "llm" | "agent":
            return given.get("structured_output", {}) if "schema" in step else given.get("text", "")
        case "http":
            answer = {"status": given.get("status_code"), "headers": given.get("headers", {})}
            return answer | {"body": given.get("body", "")}
        case "tool":
            return {"text": "", "json": [], "files": []} | given
    return dict.fromkeys(draft.outputs) | given


def _value(default: dict[str, Json]) -> Json:
    kind = str(default.get("type"))
    value = typed(default.get("value"), kind)
    return 0 if kind == "number" and value == "" else value
