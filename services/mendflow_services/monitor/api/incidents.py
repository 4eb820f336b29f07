"""Incidents, and finishing their runs."""

from fastapi import APIRouter

from mendflow.adapters.bus import healing
from mendflow.model.base import Json
from mendflow.model.incidents import Done, IncidentDetail
from mendflow_services.monitor.deps import Given

router = APIRouter(prefix="/v1/incidents", tags=["incidents"])


@router.get("")
async def incidents(deps: Given, workflow: str | None = None) -> list[dict[str, Json]]:
    """As `mendflow incidents --json` lists them, resolved ones included."""
    return await deps.client.incidents(workflow)


@router.get("/{id}")
async def incident(id: str, deps: Given) -> IncidentDetail:
    """With its repair, diff, trials and runs, and a preview of finishing them."""
    return await healing.read_incident(deps.bus, id)


@router.post("/{id}/retry")
async def retry_incident(id: str, deps: Given) -> Done:
    """Have the unfinished runs go on in the live version."""
    return Done(message=await deps.client.retry_incident(id))


@router.post("/{id}/stop")
async def stop_incident(id: str, deps: Given) -> Done:
    """Begin to finish no more of its runs."""
    return Done(message=await deps.client.stop_incident(id))
