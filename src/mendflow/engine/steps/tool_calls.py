"""Offers an agent's tools to a model, and reads the calls that the model asks for."""

import re
from collections.abc import Mapping
from itertools import count

from pydantic_core import from_json

from mendflow.engine.kinds import Request
from mendflow.engine.ports import ChatReply, Tool
from mendflow.engine.steps.tool import find_tool
from mendflow.model.base import Json
from mendflow.model.schemas import violations

MAX_NAME_LENGTH = 64

_PLAN_NAME = "update_plan"
_PLAN_DESCRIPTION = (
    "Before anything else, split the task into a few steps and record them here. "
    "Call it again with the whole list when you have checked that a step is done, "
    "or when the plan changes."
)
_PLAN_PARAMETERS: Json = {
    "type": "object",
    "properties": {
        "steps": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"step": {"type": "string"}, "done": {"type": "boolean"}},
                "required": ["step"],
            },
        }
    },
    "required": ["steps"],
}


def offered_tools(request: Request, tools: Mapping[str, Tool]) -> list[Json]:
    """A turn's request holds only names, so replaying a recorded turn needs no tool."""
    functions = []
    for name, use in _names(request).items():
        if use is None:
            description, parameters = _PLAN_DESCRIPTION, _PLAN_PARAMETERS
        else:
            tool = find_tool(use, tools)
            description, parameters = tool.description, dict(tool.parameters)
        functions.append({"name": name, "description": description, "parameters": parameters})
    return [{"type": "function", "function": function} for function in functions]


def read_calls(reply: ChatReply, request: Request) -> list[dict[str, Json]]:
    """Each has `id`, `name` and `arguments`; then `use` for a tool, `error`, or neither: a plan."""
    names = _names(request)
    known = {use: use for use in names.values() if use} | names
    calls = []
    for index, asked in enumerate(reply.tool_calls):
        call: dict[str, Json] = {
            "id": asked.id or f"call_{index}",
            "name": _legal(asked.name),
            "arguments": {},
        }
        arguments = _decode(asked.arguments)
        if asked.name not in known:
            call["error"] = f"there is no tool {asked.name!r}; the tools are: {', '.join(names)}"
        elif reply.finish_reason == "length" and asked is reply.tool_calls[-1]:
            call["error"] = f"the call of {asked.name} was cut off by the limit on output tokens"
        elif arguments is None:
            call["error"] = (
                f"the arguments of {asked.name} must be one whole JSON object, "
                f"but were: {asked.arguments}"
            )
        elif use := known[asked.name]:
            call |= {"use": use, "arguments": arguments}
        elif misses := violations(_PLAN_PARAMETERS, arguments):
            call["error"] = f"the plan was not kept: {'; '.join(misses)}"
        else:
            call["arguments"] = arguments
        calls.append(call)
    return calls


def _names(request: Request) -> dict[str, str | None]:
    """The tool behind each name that the model sees; None for the plan."""
    uses: list[str] = request.get("tools", [])
    names: dict[str, str | None] = {use: use for use in uses if _legal(use) == use}
    renamed: list[str | None] = [use for use in dict.fromkeys(uses) if use not in names]
    for use in [*renamed, *([None] if request.get("plan") else [])]:
        stem = _legal(use or _PLAN_NAME)
        numbered = (f"{stem[: MAX_NAME_LENGTH - 6]}_{number}" for number in count(2))
        names[next(n for n in numbered if n not in names) if stem in names else stem] = use
    return names


def _legal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:MAX_NAME_LENGTH] or "_"


def _decode(arguments: str) -> dict[str, Json] | None:
    try:
        value = from_json(arguments.strip() or "{}", allow_inf_nan=False)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
