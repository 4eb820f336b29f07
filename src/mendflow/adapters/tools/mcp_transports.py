"""The two ways to reach an MCP server: as a child process, or over HTTP."""

import asyncio
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import anyio
import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from mendflow.adapters.tools import tether
from mendflow.engine.secrets import Secrets
from mendflow.model import limits

logger = logging.getLogger(__name__)

Streams = tuple[Any, Any]

# The SDK hides HTTP statuses, but sends each request in its caller's context.
STATUSES: ContextVar[list[int]] = ContextVar("statuses")


class ServerLog:
    """A child's standard error, which may show its secrets, and says why it did not start."""

    def __init__(self, server: str, secrets: Secrets) -> None:
        self._server = server
        self._secrets = secrets
        self._last: deque[str] = deque(maxlen=1)
        self._reader: threading.Thread | None = None

    def follow(self, descriptor: int) -> None:
        self._last.clear()
        self._reader = threading.Thread(target=self._read, args=(descriptor,), daemon=True)
        self._reader.start()

    async def last_line(self) -> str:
        if self._reader:
            await asyncio.to_thread(self._reader.join, 1)
        return "".join(self._last)

    def _read(self, descriptor: int) -> None:
        with os.fdopen(descriptor, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                if text := self._secrets.mask(line).strip():
                    self._last.append(text)
                    logger.info("%s: %s", self._server, text)


def _without_traceback(record: logging.LogRecord) -> bool:
    """The SDK's would quote a stray line of the server's output, which may show a secret."""
    record.exc_info = None
    return True


@asynccontextmanager
async def child_process(
    command: Sequence[str], env: Mapping[str, str], log: ServerLog, on_exit: Callable[[], None]
) -> AsyncIterator[Streams]:
    # The SDK adds only HOME, LOGNAME, PATH, SHELL, TERM and USER to `env`.
    parameters = StdioServerParameters(
        command=sys.executable, args=["-I", "-S", tether.__file__, *command], env=dict(env)
    )
    logging.getLogger("mcp.client.stdio").addFilter(_without_traceback)
    read_end, write_end = os.pipe()
    log.follow(read_end)
    relay, relayed = anyio.create_memory_object_stream[Any]()

    # The SDK does not tell of an exit between calls, and the next call would seem to be lost.
    async def watch(incoming: Any) -> None:
        with relay, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in incoming:
                await relay.send(message)
            on_exit()

    with os.fdopen(write_end, "w") as errors, relayed:
        async with (
            stdio_client(parameters, errors) as (incoming, outgoing),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(watch, incoming)
            yield relayed, outgoing
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str]) -> AsyncIterator[Streams]:
    async def note_status(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            STATUSES.get([]).append(response.status_code)

    async with (
        httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(None, connect=10),
            # Shorter than servers keep theirs: a write sent as one closes has an unknown outcome.
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=1),
            event_hooks={"response": [note_status]},
        ) as client,
        streamable_http_client(
            url,
            http_client=client,
            keep_open_on_network_error=True,
            # An answer holds its value twice, once as escaped text.
            max_sse_event_size=4 * limits.VALUE_BYTES,
        ) as streams,
    ):
        yield streams
