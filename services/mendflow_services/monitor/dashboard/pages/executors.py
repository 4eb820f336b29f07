"""Who is alive, how loaded they are, and which runs changed hands."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import UnavailableError
from mendflow.model.allocation import Nothing
from mendflow_services.monitor.dashboard.errors import Route
from mendflow_services.monitor.dashboard.paging import PageNumber, page_of
from mendflow_services.monitor.dashboard.rendering import render
from mendflow_services.monitor.deps import Given

router = APIRouter(route_class=Route)

BOARD_SECONDS = 1.0

_TAKEOVERS = """
SELECT run, epoch(taken_at) AS taken_at, from_executor, to_executor FROM takeovers
ORDER BY taken_at DESC, run
"""


@router.get("/executors")
async def executors(request: Request, deps: Given, page: PageNumber = 1) -> Response:
    board = None
    with suppress(UnavailableError):
        board = await deps.bus.ask(channels.BOARD, Nothing(), timeout=BOARD_SECONDS)
    alive = deps.roster()
    return render(
        request,
        "executors",
        executors=[one for one in alive if one.capacity],
        services=[one for one in alive if not one.capacity],
        board=board,
        takeovers=await deps.rows(_TAKEOVERS + page_of(page)),
        page=page,
    )
