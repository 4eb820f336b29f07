"""Incidents: why runs failed, and the fix."""

from collections import Counter
from typing import Literal

from fastapi import APIRouter, Request, Response

from mendflow.adapters.bus.healing import read_incident
from mendflow.adapters.bus.incidents import NoSuchIncidentError
from mendflow.model.incidents import OWN_PLATFORM, Incident
from mendflow_services.foreign_runs import trace_of_run
from mendflow_services.monitor.dashboard.drawing.diffs import lines_of
from mendflow_services.monitor.dashboard.drawing.graph import Mark, Picture, draw
from mendflow_services.monitor.dashboard.errors import NotFoundError, Route
from mendflow_services.monitor.dashboard.outcomes import block_of, read_marks
from mendflow_services.monitor.dashboard.paging import PageNumber, page_of
from mendflow_services.monitor.dashboard.rendering import Text, render
from mendflow_services.monitor.dashboard.waterfall import Row, read_waterfall
from mendflow_services.monitor.dashboard.wording import percent
from mendflow_services.monitor.deps import Deps, Given

router = APIRouter(route_class=Route)

Shown = Literal["", "open", "resolved"]
LEAST_SUSPICION = 0.02

_INCIDENTS = """
SELECT id, workflow, version, status, runs, epoch(opened_at) AS opened_at, step, cause,
    summary[:400] AS summary, verdict, repair_version, count(*) OVER () AS total
FROM incidents
WHERE $workflow IN ('', workflow) AND $shown IN ('', if(status = 'resolved', status, 'open'))
ORDER BY status = 'resolved', status <> 'proposed', opened_at DESC, id
"""


async def list_incidents(deps: Deps, shown: Shown, workflow: str, page: int = 1) -> list[Row]:
    return await deps.rows(_INCIDENTS + page_of(page), {"shown": shown, "workflow": workflow})


@router.get("/incidents")
async def incidents(
    request: Request, deps: Given, status: Shown = "", workflow: Text = "", page: PageNumber = 1
) -> Response:
    found = await list_incidents(deps, status, workflow, page)
    return render(
        request, "incidents", incidents=found, status=status, workflow=workflow, page=page
    )


@router.get("/incidents/{id}")
async def incident_page(request: Request, deps: Given, id: str, whole: bool = False) -> Response:
    try:
        detail = await read_incident(deps.bus, id)
    except NoSuchIncidentError as error:
        raise NotFoundError(str(error)) from None
    incident, repair = detail.incident, detail.repair
    if incident.diagnosis is None:
        raise NotFoundError(f"the incident {id} is still being diagnosed; look again in a moment")
    is_own = incident.platform == OWN_PLATFORM
    trace = None if is_own else trace_of_run(incident.sample)
    cases = detail.report.cases if detail.report else []
    return render(
        request,
        "incident",
        detail=detail,
        incident=incident,
        diagnosis=incident.diagnosis,
        repair=repair,
        release=await deps.versions.releases.get(repair.workflow) if repair else None,
        diff=lines_of(detail.diff or ""),
        cases=sorted(Counter((case.before, case.after) for case in cases).items()),
        picture=await _picture(deps, incident, whole) if is_own else None,
        trace=trace,
        waterfall=await read_waterfall(deps, "trace_id", trace) if trace else None,
        whole=whole,
    )


async def _picture(deps: Deps, incident: Incident, whole: bool) -> Picture:
    """The diagnosed run's graph, with each suspect's share of the suspicion."""
    assert incident.diagnosis is not None
    block = await block_of(deps, incident.workflow, incident.version or 0)
    marks = await read_marks(deps, incident.sample, block)
    shares: dict[str, float] = {}
    for suspect in incident.diagnosis.suspects:
        if suspect.step in marks:
            shares[suspect.step] = shares.get(suspect.step, 0) + suspect.score
    for step, mark in marks.items():
        is_blamed, share = step == incident.diagnosis.step, shares.get(step, 0)
        if is_blamed or share >= LEAST_SUSPICION:
            badge = percent(round(share, 2)) if share else ""
            marks[step] = Mark("blamed" if is_blamed else "suspect", mark.note, badge, mark.href)
    return draw(block, marks, whole=whole)
