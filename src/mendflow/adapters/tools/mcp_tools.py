"""Presents the tools of MCP servers as mendflow's own."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import cache

import jsonschema_rs
from mcp import types
from pydantic_core import from_json

from mendflow.adapters.tools.arguments import Mismatch, mismatch, not_expected, refusal
from mendflow.adapters.tools.mcp_connection import Connection
from mendflow.engine.ports import Tool
from mendflow.engine.secrets import Secrets
from mendflow.model.base import BadInputError, Effect, Json
from mendflow.model.failures import StepError
from mendflow.model.settings import McpServer


@asynccontextmanager
async def open_servers(
    servers: Mapping[str, McpServer], secrets: Secrets
) -> AsyncIterator[dict[str, Tool]]:
    connections = [Connection(name, server, secrets) for name, server in servers.items()]
    try:
        attempts = (connection.connect() for connection in connections)
        results = await asyncio.gather(*attempts, return_exceptions=True)
        if failures := [str(result) for result in results if isinstance(result, BaseException)]:
            raise BadInputError("\n".join(failures))
        yield {tool.name: tool for one in connections for tool in _tools(one, servers[one.name])}
    finally:
        await asyncio.gather(*(connection.close() for connection in connections))


def _tools(connection: Connection, server: McpServer) -> list[Tool]:
    names = [listed.name for listed in connection.listed]
    for name in server.effects:
        if name not in names:
            raise BadInputError(
                f"mendflow.toml: [mcp.{connection.name}] effects: the server has no such tool, "
                f"so {name!r} {not_expected(name, names)}"
            )
    return [_tool(connection, listed, _effect(listed, server)) for listed in connection.listed]


def _effect(listed: types.Tool, server: McpServer) -> Effect:
    if listed.name in server.effects:
        return server.effects[listed.name]
    if server.trust_hints and listed.annotations:
        if listed.annotations.read_only_hint:
            return "read"
        if listed.annotations.idempotent_hint:
            return "idempotent"
    return "write"


def _tool(connection: Connection, listed: types.Tool, effect: Effect) -> Tool:
    name = f"{connection.name}.{listed.name}"

    @cache
    def validator() -> jsonschema_rs.Validator | None:
        try:
            return jsonschema_rs.validator_for(listed.input_schema, mask="the value", offline=True)
        except (ValueError, jsonschema_rs.ReferencingError):
            return None  # The server is then the only judge of its arguments.

    async def call(arguments: dict[str, Json], key: str) -> object:
        if (check := validator()) and not check.is_valid(arguments):
            raise refusal(name, list(_mismatches(check, listed.input_schema, arguments)))
        result = await connection.call(listed.name, arguments, key)
        if result.is_error:
            texts = [block.text for block in result.content if block.type == "text"]
            message = f"{name} failed: {' '.join(texts) or 'its server gave no reason'}"
            raise StepError(
                "tool", message, retryable=True, outcome="failed", details={"tool": name}
            )
        return _value(result, listed)

    returns = listed.output_schema or {}
    if list(returns.get("properties", ())) == ["result"]:
        returns = {}  # It may be the wrapper that `_value` removes.
    return Tool(name, listed.description or "", listed.input_schema, effect, call, returns)


def _mismatches(
    validator: jsonschema_rs.Validator, schema: dict[str, Json], arguments: dict[str, Json]
) -> Iterator[Mismatch]:
    kinds = jsonschema_rs.ValidationErrorKind
    for error in validator.iter_errors(arguments):
        place, kind = error.instance_path, error.kind
        if isinstance(kind, kinds.Required):
            yield mismatch(schema, arguments, [*place, kind.property], "is missing")
        elif isinstance(kind, kinds.AdditionalProperties):
            known = [] if place else list(schema.get("properties", {}))
            for name in kind.unexpected:
                yield mismatch(schema, arguments, [*place, name], not_expected(name, known))
        else:
            found = mismatch(schema, arguments, place, None)
            if found.expected is None or found.given in found.expected.split(" or "):
                found = found._replace(problem=f"is not valid ({error.message})")
            yield found


def _value(result: types.CallToolResult, listed: types.Tool) -> Json:
    blocks = [_block_value(block) for block in result.content]
    structured = result.structured_content
    if structured is None:
        return blocks if len(blocks) > 1 else next(iter(blocks), None)
    # The Python SDK wraps what is not an object. Its text then shows the value unwrapped,
    # which tells it from an object that happens to have this one key.
    wrapped = (
        isinstance(structured, dict)
        and list(structured) == list((listed.output_schema or {}).get("properties", ()))
        and list(structured) == ["result"]
        and blocks != [structured]
    )
    return structured["result"] if wrapped else structured


def _block_value(block: types.ContentBlock) -> Json:
    if block.type != "text":
        return block.model_dump(mode="json", by_alias=True, exclude_none=True)
    try:
        return from_json(block.text, allow_inf_nan=False)
    except ValueError:
        return block.text
