"""What plans are made of, with their life values."""

from fastapi import APIRouter, Request, Response

from mendflow_services.monitor.dashboard.errors import Route
from mendflow_services.monitor.dashboard.paging import PageNumber, on_page
from mendflow_services.monitor.dashboard.rendering import render
from mendflow_services.monitor.deps import Given

router = APIRouter(route_class=Route)


@router.get("/agents")
async def agents(request: Request, deps: Given, page: PageNumber = 1) -> Response:
    """Those in trouble come first."""
    every = sorted(await deps.client.agents(), key=lambda one: one["standing"] == "active")
    shown = on_page(every, page)
    return render(request, "agents", agents=shown, page=page)
