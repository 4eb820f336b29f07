"""All the tools that an operator has configured."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

from mendflow.adapters.tools.files import load_tools
from mendflow.engine.ports import Tool
from mendflow.engine.secrets import Secrets
from mendflow.model.base import BadInputError
from mendflow.model.settings import Settings


@asynccontextmanager
async def open_tools(
    settings: Settings, secrets: Secrets, extra: Iterable[Callable[..., Any]] = ()
) -> AsyncIterator[Mapping[str, Tool]]:
    """Python and MCP tools by name. Leaving the block stops the servers that it started."""
    tools = load_tools(settings.tools, extra)
    if not settings.mcp:
        yield tools
        return

    # The SDK takes a second to import, which would stall heartbeats.
    await asyncio.to_thread(import_module, "mendflow.adapters.tools.mcp_tools")
    from mendflow.adapters.tools.mcp_tools import open_servers

    async with open_servers(settings.mcp, secrets) as remote:
        if both := sorted(tools.keys() & remote.keys()):
            raise BadInputError(
                f"a Python tool and an MCP tool are both called {both[0]!r}; "
                "rename the function, or the server in mendflow.toml"
            )
        yield tools | remote
