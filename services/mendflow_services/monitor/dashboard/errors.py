"""Turns an error into a page that says what went wrong."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.model.base import BadInputError, MendflowError
from mendflow_services.monitor.dashboard.rendering import render


class NotFoundError(BadInputError):
    """What the address names is not there."""


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def explaining(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                first = error.errors()[0]
                return _trouble(request, 422, f"`{first['loc'][-1]}`: {first['msg']}")
            except NotFoundError as error:
                return _trouble(request, 404, str(error))
            except MendflowError as error:
                status = 422 if isinstance(error, BadInputError) else 503
                return _trouble(request, status, str(error))
            except BUS_ERRORS:
                return _trouble(request, 503, "NATS does not answer; look at `mendflow status`")

        return explaining


def _trouble(request: Request, status: int, message: str) -> Response:
    if request.method == "POST":
        return JSONResponse({"detail": message}, status)
    return render(request, "trouble", status_code=status, status=status, message=message)
