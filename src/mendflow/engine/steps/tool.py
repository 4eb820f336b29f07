"""The `tool` step: one call of a Python or MCP tool."""

from collections.abc import Mapping
from difflib import get_close_matches

from mendflow.engine.kinds import Answer, Call, CallKind, Request
from mendflow.engine.ports import Runtime, Tool
from mendflow.model.base import Effect
from mendflow.model.failures import StepError


def find_tool(name: str, tools: Mapping[str, Tool]) -> Tool:
    if name in tools:
        return tools[name]
    close = [known for known in tools if known.endswith(f".{name}")]
    close = close or get_close_matches(name, tools, n=1)
    guess = f"did you mean {close[0]!r}? Otherwise " if close else ""
    raise StepError(
        "unknown_tool",
        f"there is no tool {name!r}; {guess}mark a function with @mendflow.tool and pass its "
        "file with --tools, or add its server to mendflow.toml under [mcp.<server>]",
        details={"tool": name, "close": [*close]},
    )


async def _perform(request: Request, call: Call) -> Answer:
    tool = find_tool(request["use"], call.runtime.tools)
    arguments = request.get("with", {})
    if not isinstance(arguments, dict):
        raise StepError(
            "tool_arguments", f"`with` must give a mapping of the arguments of {tool.name}"
        )
    return Answer(await tool.call(arguments, call.idempotency_key))


def _effect(request: Request, runtime: Runtime) -> Effect:
    tool = runtime.tools.get(request["use"])
    return tool.effect if tool else "write"


TOOL = CallKind(_perform, timeout=300, effect=_effect, tool=lambda request: request["use"])
