"""Keeps a connection to one MCP server, and says what became of each call."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

import anyio
import httpx2
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from mendflow.adapters.tools.mcp_transports import (
    STATUSES,
    ServerLog,
    Streams,
    child_process,
    over_http,
)
from mendflow.engine.secrets import Secrets
from mendflow.model.base import BadInputError, Json
from mendflow.model.expressions import ExpressionError, Namespace, compile_template
from mendflow.model.failures import StepError
from mendflow.model.settings import McpServer
from mendflow.model.values import as_text

CONNECT_SECONDS = 60
CLOSE_SECONDS = 5
TOOL_PAGES = 1_000
KEY_IN_META = "mendflow/idempotency-key"


@dataclass
class _Session:
    ready: asyncio.Future[Client | StepError]
    over: asyncio.Event = field(default_factory=asyncio.Event)


class Connection:
    def __init__(self, name: str, server: McpServer, secrets: Secrets) -> None:
        self.name = name
        self.listed: list[types.Tool] = []
        self._server = server
        self._secrets = secrets
        self._env = _with_secrets(server.env, secrets, f"[mcp.{name}] env")
        self._headers = _with_secrets(server.headers, secrets, f"[mcp.{name}] headers")
        self._log = ServerLog(name, secrets)
        self._session: _Session | None = None
        self._holders: dict[asyncio.Task[None], anyio.CancelScope] = {}
        self._closed = False

    async def connect(self) -> tuple[Client, _Session]:
        """Callers that arrive together share one attempt."""
        if self._closed:
            raise StepError("connection", f"the MCP server {self.name!r} has been shut down")
        if self._session is None or self._session.over.is_set():
            self._session = _Session(asyncio.get_running_loop().create_future())
            scope = anyio.CancelScope()
            holder = asyncio.create_task(self._hold(self._session, scope))
            self._holders[holder] = scope
            holder.add_done_callback(self._holders.pop)
        session = self._session
        client = await asyncio.shield(session.ready)
        if isinstance(client, StepError):
            raise StepError.of(client.failure)
        return client, session

    async def call(
        self, tool: str, arguments: dict[str, Json], key: str, *, resend: bool = True
    ) -> types.CallToolResult:
        client, session = await self.connect()
        statuses: list[int] = []
        token = STATUSES.set(statuses)
        meta: Json = {KEY_IN_META: key}
        try:
            return await client.call_tool(tool, arguments, meta=meta)
        except SessionNotFoundError as error:
            # The server was restarted, and turned the call away unread.
            session.over.set()
            if resend:
                return await self.call(tool, arguments, key, resend=False)
            raise _call_failure(f"{self.name}.{tool}", error, statuses) from error
        except Exception as error:
            raise _call_failure(f"{self.name}.{tool}", error, statuses) from error
        finally:
            STATUSES.reset(token)

    async def close(self) -> None:
        self._closed = True
        if self._session:
            self._session.over.set()
        if self._holders:
            connected = self._session and self._session.ready.done()
            for scope in self._holders.values():
                scope.deadline = anyio.current_time() + (CLOSE_SECONDS if connected else 0)
            await asyncio.wait(self._holders)

    async def _hold(self, session: _Session, scope: anyio.CancelScope) -> None:
        """The SDK's client must be opened and closed by one task, which no step may cancel."""
        statuses: list[int] = []
        STATUSES.set(statuses)
        cause = f"it did not answer within {CONNECT_SECONDS} seconds"
        try:
            with scope, anyio.move_on_after(CONNECT_SECONDS) as handshake:
                # A result that misses its own schema is still the record of an effect.
                client = Client(self._transport(session), validate_tool_results=False, cache=None)
                async with client:
                    self.listed = await _list_tools(client)
                    handshake.deadline = float("inf")
                    session.ready.set_result(client)
                    await session.over.wait()
        except Exception as error:
            cause = await self._log.last_line() or _cause(error, statuses)
        finally:
            session.over.set()
            if not session.ready.done():
                session.ready.set_result(self._unreachable(cause))

    def _transport(self, session: _Session) -> AbstractAsyncContextManager[Streams]:
        if self._server.command:
            return child_process(self._server.command, self._env, self._log, session.over.set)
        return over_http(self._server.url or "", self._headers)

    def _unreachable(self, cause: str) -> StepError:
        fix = "its `command`" if self._server.command else "that it runs, its `url` and `headers`"
        message = (
            f"cannot connect to the MCP server {self.name!r}: {cause.rstrip('.')}; "
            f"check {fix} under [mcp.{self.name}] in mendflow.toml"
        )
        return StepError("connection", self._secrets.mask(message), retryable=True)


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(TOOL_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError(f"its list of tools has more than {TOOL_PAGES:,} pages")


def _cause(error: BaseException, statuses: list[int]) -> str:
    if statuses and statuses[-1] >= 400:
        return f"it answered with HTTP status {statuses[-1]}"
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # A header that cannot be sent is quoted in its error.
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.UnsupportedProtocol):
        error = error.__cause__
    return str(error).partition("\n")[0] or type(error).__name__


def _call_failure(tool: str, error: Exception, statuses: list[int]) -> StepError:
    details: dict[str, Json] = {"tool": tool}
    if not isinstance(error, MCPError):
        message = f"{tool} was called, but its answer cannot be read ({type(error).__name__})"
        return StepError("tool", message, outcome="unknown", details=details)
    details["code"] = error.code
    status = statuses[-1] if statuses else 200
    if isinstance(error, ConnectionClosedError):
        # With a status, the failed connect was an attempt to resume the answer.
        unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        if unsent and not statuses:
            message = f"{tool} was not called, as its server cannot be reached; check that it runs"
            return StepError("connection", message, retryable=True, details=details)
        message = f"the connection to the server of {tool} was lost before it answered"
        return StepError("connection", message, retryable=True, outcome="unknown", details=details)
    if error.code == types.INVALID_PARAMS:
        message = f"the server refused the call of {tool}: {error.message}"
        return StepError("tool_arguments", message, details=details)
    if status >= 400:
        return StepError(
            "tool",
            f"the server of {tool} answered with HTTP status {status}: {error.message}",
            retryable=status == 429 or status >= 500,
            outcome="failed" if status >= 500 else "none",
            details={**details, "status": status},
        )
    # With these codes the SDK itself gives up on an answer that is cut short or garbled.
    if error.code in (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.INVALID_REQUEST):
        message = f"{tool} was called, but no usable answer came: {error.message}"
        return StepError("connection", message, retryable=True, outcome="unknown", details=details)
    message = f"{tool} failed: {error.message}"
    return StepError("tool", message, retryable=True, outcome="failed", details=details)


class _SecretNames(Namespace):
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def lookup(self, name: str) -> Json:
        return self._secrets.lookup(name)


def _with_secrets(values: Mapping[str, str], secrets: Secrets, place: str) -> dict[str, str]:
    try:
        rendered = compile_template(dict(values)).render({"secrets": _SecretNames(secrets)})
    except (ExpressionError, StepError) as error:
        raise BadInputError(secrets.mask(f"mendflow.toml: {place}: {error}")) from None
    return {name: as_text(value) for name, value in rendered.items()}
