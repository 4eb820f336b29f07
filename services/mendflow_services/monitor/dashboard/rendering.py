"""Turns a template into a response, and an error into a page that says what went wrong."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlencode

from fastapi import Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.routing import APIRoute

from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.model.base import BadInputError, MendflowError
from mendflow_services.monitor.dashboard import wording

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE_ROWS = 50
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]
Text = Annotated[str, Query(max_length=500)]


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


def render(request: Request, template: str, *, status_code: int = 200, **shown: object) -> Response:
    def here(**changes: object) -> str:
        """This page's address with other parameters; None or an empty text drops one."""
        merged = {**request.query_params, **changes}
        return "?" + urlencode({name: one for name, one in merged.items() if one not in (None, "")})

    page = templates().get_template(f"{template}.html")
    html = page.render(
        shown,
        here=here,
        section=request.url.path.split("/")[1],
        may_act=request.state.may_act,
    )
    # A value may hold half of a surrogate pair.
    body = html.encode(errors="replace")
    return HTMLResponse(body, status_code)


@cache
def templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {spell.__name__: spell for spell in wording.FILTERS}
    environment.globals["PAGE_ROWS"] = PAGE_ROWS
    return environment


def page_of(page: int) -> str:
    """The end of a query for one page, and one row more to tell whether another follows."""
    return f"LIMIT {PAGE_ROWS + 1} OFFSET {(page - 1) * PAGE_ROWS}"
