"""What an orchestrator asks of a service: /healthz, whether it lives, and /readyz."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from mendflow_services.ports import taking_port


@asynccontextmanager
async def answering_probes(
    host: str, port: int, why_not_ready: Callable[[], str | None]
) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        # Even with NATS away: a restart would not bring it back, and would put writes in doubt.
        return web.json_response({"status": "ok"})

    async def readiness(_: web.Request) -> web.Response:
        reason = why_not_ready()
        return web.json_response({"status": reason or "ok"}, status=503 if reason else 200)

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    with taking_port(host, port, "--probe-port"):
        await web.TCPSite(runner, host, port).start()
    try:
        yield
    finally:
        await runner.cleanup()
