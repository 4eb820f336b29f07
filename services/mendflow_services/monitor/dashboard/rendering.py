"""Turns a template into a response."""

from functools import cache
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse

from mendflow_services.monitor.dashboard import wording
from mendflow_services.monitor.dashboard.paging import PAGE_ROWS

if TYPE_CHECKING:
    from jinja2 import Environment

Text = Annotated[str, Query(max_length=500)]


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
