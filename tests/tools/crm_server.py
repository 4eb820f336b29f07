"""A real MCP server. With a descriptor of a listening socket as its argument, it serves HTTP."""

import os
import socket
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel


class PagedServer(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        page = await super()._handle_list_tools(ctx, params)
        start = int(params.cursor or 0) if params else 0
        following = str(start + 3) if start + 3 < len(page.tools) else None
        update = {"tools": page.tools[start : start + 3], "next_cursor": following}
        return page.model_copy(update=update)


server = PagedServer("crm", log_level="ERROR")


class Customer(BaseModel):
    name: str
    orders: list[int]


class Verdict(BaseModel):
    result: str


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def customer(id: int) -> Customer:
    """Look a customer up."""
    return Customer(name=f"customer {id}", orders=[id])


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
def tags(names: list[str]) -> list[str]:
    return names


@server.tool()
def verdict() -> Verdict:
    return Verdict(result="won")


@server.tool(structured_output=False)
def unstructured(text: str):
    return text


@server.tool()
def echo(text: str) -> str:
    return text


@server.tool()
def refuse() -> str:
    raise ToolError("the account is closed")


@server.tool()
def key(ctx: Context) -> str:
    return ctx.request_context.meta["mendflow/idempotency-key"]


@server.tool()
def environment() -> dict[str, str]:
    return dict(os.environ)


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
async def hang(mark: str) -> str:
    Path(mark).write_text(str(os.getpid()))
    time.sleep(120)
    return "late"


async def guarded(scope, receive, send):
    if scope["type"] == "http" and (b"authorization", b"Bearer s3cret") not in scope["headers"]:
        await send({"type": "http.response.start", "status": 401, "headers": []})
        await send({"type": "http.response.body"})
    else:
        await app(scope, receive, send)


if len(sys.argv) > 1:
    app = server.streamable_http_app()
    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])
else:
    server.run()
