"""Assembles the HTTP application."""

import warnings
from importlib.metadata import version

from fastapi import FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from mendflow.model.base import Json
from mendflow_services.monitor.api import (
    dify,
    events,
    experiments,
    incidents,
    login,
    planning,
    system,
    tasks,
    traces,
    webhooks,
    workflows,
)
from mendflow_services.monitor.api.access import BODY_BYTES, Access
from mendflow_services.monitor.api.credentials import Credentials
from mendflow_services.monitor.api.dify_access import AppKeys
from mendflow_services.monitor.api.errors import EVERYWHERE, add_error_handlers
from mendflow_services.monitor.dashboard import add_dashboard
from mendflow_services.monitor.deps import Deps
from mendflow_services.recent import Recent

CACHED_DIFY_APPS = 64


class _Api(FastAPI):
    def openapi(self) -> dict[str, Json]:
        """The token is checked before any route, so no route can declare it."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"token": []}, {}]}


def create_api() -> FastAPI:
    """The routes alone, which is enough for `create_api().openapi()`."""
    # FastAPI causes this warning and hides it, but not for models whose building is deferred.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app = _Api(
        title="mendflow",
        summary="LLM workflows that repair themselves.",
        version=version("mendflow"),
        # Both of these pages load their scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        responses=EVERYWHERE | {413: {"description": "The body is over 16 MiB."}},
        generate_unique_id_function=lambda route: route.name,
        # A trace of each request for traces could come back as the next such request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for module in (
        tasks,
        events,
        workflows,
        incidents,
        planning,
        experiments,
        system,
        traces,
        webhooks,
        login,
    ):
        app.include_router(module.router)
    app.include_router(dify.router, prefix="/v1")
    app.include_router(dify.router, prefix="/v1/apps/{app}", include_in_schema=False)
    add_error_handlers(app)
    return app


def create_app(deps: Deps) -> FastAPI:
    app = create_api()
    app.state.deps = deps
    app.state.credentials = credentials = Credentials(deps.settings)
    app.state.webhook_keys = webhooks.webhook_keys(deps.settings)
    app.state.app_keys = AppKeys(deps.settings)
    app.state.dify_apps = Recent(CACHED_DIFY_APPS)
    add_dashboard(app)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=BODY_BYTES)
    app.add_middleware(Access, deps.settings, credentials)
    return app
