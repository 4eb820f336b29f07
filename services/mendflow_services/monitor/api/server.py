"""Runs uvicorn inside the monitor's event loop."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from mendflow_services.ports import taking_port

STOP_SECONDS = 2


class HttpServer(uvicorn.Server):
    """The port is taken at once, so that a monitor which cannot have it does not start."""

    def __init__(self, app: ASGIApp, host: str, port: int, stopping: asyncio.Event) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            # Keeping it current is what uvicorn wakes for, ten times a second.
            date_header=False,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        super().__init__(config)
        self._stopping = stopping
        self._stopped = asyncio.Event()
        with taking_port(host, port, "--port"):
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=config.backlog)

    async def keep(self) -> None:
        try:
            await self.serve([self._socket])
        finally:
            self._stopped.set()

    async def until_stopped(self) -> None:
        await self._stopped.wait()

    async def main_loop(self) -> None:
        await self._stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The service handles them."""
        yield
