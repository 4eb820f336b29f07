"""One run: its graph, its spans, the runs before and after it, and what can be done with it."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response

from mendflow.adapters.bus.incidents import Incidents
from mendflow.model.base import BadInputError
from mendflow.model.identity import RunId, span_id, step_id
from mendflow.model.incidents import Incident
from mendflow_services.monitor.dashboard.drawing.graph import Picture, draw
from mendflow_services.monitor.dashboard.errors import NotFoundError, Route
from mendflow_services.monitor.dashboard.outcomes import block_of, read_marks
from mendflow_services.monitor.dashboard.paging import PageNumber
from mendflow_services.monitor.dashboard.rendering import Text, render
from mendflow_services.monitor.dashboard.span_detail import SpanDetail, read_span
from mendflow_services.monitor.dashboard.waterfall import Row, read_waterfall
from mendflow_services.monitor.deps import Deps, Given

router = APIRouter(route_class=Route)

APPROVALS_SHOWN = 5

_RUN_AND_NEXT = """
SELECT run, id, workflow, version, status, trace_id, epoch(started_at) AS started_at, seconds,
    tokens, usd, error, error_type, error_step, may_heal, healed_from,
    inputs, outputs, expected, feedback, executor, takeovers, steps
FROM runs WHERE run IN ($run, $next)
"""
_APPROVALS = f"""
SELECT run, id, workflow, path, ask, epoch(asked_at) AS asked_at,
    epoch(expires_at) AS expires_at, count(*) OVER () AS total
FROM approvals WHERE run = $run ORDER BY asked_at, path LIMIT {APPROVALS_SHOWN}
"""


@router.get("/runs/{name}")
async def run_page(
    request: Request,
    deps: Given,
    name: str,
    span: Text = "",
    under: Text = "",
    page: PageNumber = 1,
    whole: bool = False,
) -> Response:
    run, following = await _run_and_next(deps, name)
    root = span_id(name)
    span = span or (span_id(name, run["error_step"]) if run["error_step"] else root)
    detail = await read_span(deps, "run", name, span) if span != root else None
    is_open = run["seconds"] is None
    return render(
        request,
        "run",
        run=run,
        following=following,
        is_open=is_open,
        incident=await incident_of(deps, name) or await incident_of(deps, run["healed_from"]),
        approvals=await deps.rows(_APPROVALS, {"run": name}) if is_open else [],
        picture=await _picture(deps, run, detail, whole),
        waterfall=await read_waterfall(deps, "run", name, under or root, page, span),
        detail=detail,
        selected=span,
        under=under,
        page=page,
        whole=whole,
    )


async def _run_and_next(deps: Deps, name: str) -> tuple[Row, Row | None]:
    with suppress(ValueError):
        following = str(RunId.parse(name).following())
        rows = await deps.rows(_RUN_AND_NEXT, {"run": name, "next": following})
        found = {row["run"]: row for row in rows}
        if name in found:
            return found[name], found.get(following)
    raise NotFoundError(
        f"there is no run `{name}`: it has not begun yet, was erased, or is past retention"
    )


async def incident_of(deps: Deps, run: str | None) -> Incident | None:
    incidents = Incidents(deps.bus)
    filed = await incidents.filed.get(run) if run else None
    incident = await incidents.records.get(filed.incident) if filed else None
    return incident if incident and incident.diagnosis else None


async def _picture(deps: Deps, run: Row, detail: SpanDetail | None, whole: bool) -> Picture | None:
    try:
        block = await block_of(deps, run["workflow"], run["version"] or 0)
    except BadInputError:
        return None
    marks = await read_marks(deps, run["run"], block)
    if detail and detail.step and (mark := marks.get(step_id(detail.step["path"]))):
        mark.selected = True
    return draw(block, marks, whole=whole)
