"""Every error is a JSON object whose `detail` says the cause and what to do."""

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response

from mendflow.adapters.bus.connection import BUS_ERRORS, UnavailableError
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.model.base import BadInputError, Json, MendflowError
from mendflow_services.monitor.api.dify_access import dify_error, is_for_dify

MOST_PROBLEMS = 10
_SCHEMA = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
_CONTENT = {"application/json": {"schema": _SCHEMA}}


def documented(**statuses: str) -> dict[int | str, dict[str, Json]]:
    """For OpenAPI: `documented(_404="Why.")`."""
    return {
        int(status.lstrip("_")): {"description": text, "content": _CONTENT}
        for status, text in statuses.items()
    }


EVERYWHERE = documented(
    _400="The body cannot be read.",
    _401="The token or the signature is missing or wrong.",
    _403="The Host or the Origin is foreign, or the token may only read.",
    _404="There is no such thing.",
    _422="The request cannot be used as it is.",
    _503="NATS or a service does not answer; try again.",
)


def add_error_handlers(app: FastAPI) -> None:
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(MendflowError, _explained)
    app.add_exception_handler(HTTPException, _refused)
    app.add_exception_handler(ClientDisconnect, _hung_up)
    for kind in BUS_ERRORS:
        app.add_exception_handler(kind, _bus_is_away)


async def _invalid(request: Request, error: Exception) -> Response:
    """FastAPI's own answer would echo the values, which may be huge or secret."""
    assert isinstance(error, RequestValidationError)
    if isinstance(error.body, bytes):
        return _error(
            request, 422, "the body is not marked as JSON; send `Content-Type: application/json`"
        )
    problems = (
        f"{'.'.join(map(str, one['loc'][1:]))[:200] or 'the body'}: {one['msg']}"
        for one in error.errors()[:MOST_PROBLEMS]
    )
    return _error(request, 422, "; ".join(problems))


async def _explained(request: Request, error: Exception) -> Response:
    is_passing = isinstance(error, UnavailableError)
    status = 422 if isinstance(error, BadInputError) else 503 if is_passing else 500
    return _error(request, status, error)


async def _bus_is_away(request: Request, error: Exception) -> Response:
    return _error(request, 503, f"the bus is not available ({cause_of(error)}); try again")


async def _hung_up(request: Request, error: Exception) -> Response:
    return _error(request, 400, "the connection closed before the body ended; send it again")


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _error(request, error.status_code, error.detail)


def _error(request: Request, status: int, detail: object) -> Response:
    if is_for_dify(request):
        return dify_error(400 if status == 422 else status, detail)
    return JSONResponse({"detail": str(detail).encode(errors="replace").decode()}, status)
