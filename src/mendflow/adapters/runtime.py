"""Wires the adapters into a Runtime: the one place that knows them all."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Any

from mendflow.adapters.chat import LiteLlmChat
from mendflow.adapters.http_client import AiohttpClient
from mendflow.adapters.pacing import Booking, Pacer
from mendflow.adapters.retrieval import CollectionStore, FolderStore, Search
from mendflow.adapters.sandbox import Sandboxes
from mendflow.adapters.tools import open_tools
from mendflow.engine.ports import Library, Runtime
from mendflow.engine.secrets import Secrets
from mendflow.model.settings import Settings


@asynccontextmanager
async def open_runtime(
    settings: Settings,
    library: Library,
    *,
    tools: Iterable[Callable[..., Any]] = (),
    collections: CollectionStore | None = None,
    booking: Booking | None = None,
) -> AsyncIterator[Runtime]:
    secrets = Secrets.from_environment(os.environ)
    async with (
        aclosing(AiohttpClient()) as http,
        aclosing(LiteLlmChat(settings)) as chat,
        aclosing(Sandboxes(settings)) as sandbox,
        open_tools(settings, secrets, tools) as toolbox,
    ):
        yield Runtime(
            http=http,
            chat=chat,
            limiter=Pacer(settings.models, booking),
            sandbox=sandbox,
            collections=Search(collections or local_collections(settings)),
            library=library,
            tools=toolbox,
            secrets=secrets,
        )


def local_collections(settings: Settings) -> FolderStore:
    return FolderStore(settings.data / "collections")
