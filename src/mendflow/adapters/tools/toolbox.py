"""All the tools that an operator has configured."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from mendflow.adapters.tools.files import load_tools
from mendflow.engine.ports import Tool
from mendflow.engine.secrets import Secrets
from mendflow.model.settings import Settings


@asynccontextmanager
async def open_tools(
    settings: Settings, secrets: Secrets, extra: Iterable[Callable[..., Any]] = ()
) -> AsyncIterator[Mapping[str, Tool]]:
    yield load_tools(settings.tools, extra)
