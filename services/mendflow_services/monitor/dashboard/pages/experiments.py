"""Searches for better versions, and the report card of each."""

from fastapi import APIRouter, Request, Response

from mendflow.adapters.bus.experiments import ExperimentStore, NoSuchExperimentError
from mendflow_services.monitor.dashboard.card_page import contents
from mendflow_services.monitor.dashboard.errors import NotFoundError, Route
from mendflow_services.monitor.dashboard.paging import PageNumber, on_page
from mendflow_services.monitor.dashboard.rendering import Text, render
from mendflow_services.monitor.deps import Given

router = APIRouter(prefix="/experiments", route_class=Route)


@router.get("")
async def experiments(
    request: Request, deps: Given, workflow: Text = "", page: PageNumber = 1
) -> Response:
    latest = (await ExperimentStore(deps.bus).all(workflow or None))[::-1]
    shown = on_page(latest, page)
    return render(request, "experiments", experiments=shown, page=page)


@router.get("/{id}")
async def experiment(request: Request, deps: Given, id: str) -> Response:
    try:
        found = await ExperimentStore(deps.bus).detail(id)
    except NoSuchExperimentError as error:
        raise NotFoundError(str(error)) from None
    shown = contents(found.report) if found.report else {"card": None}
    return render(request, "experiment", experiment=found, **shown)
