"""The list of runs, the newest first."""

import time
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from mendflow.model.base import Json
from mendflow_services.monitor.dashboard.errors import Route
from mendflow_services.monitor.dashboard.paging import PAGE_ROWS, Cursor, older_than
from mendflow_services.monitor.dashboard.periods import PERIODS, Within
from mendflow_services.monitor.dashboard.rendering import Text, render
from mendflow_services.monitor.deps import Given

router = APIRouter(route_class=Route)

Status = Literal["", "succeeded", "failed", "healed", "running", "waiting", "queued", "cancelled"]

_SEARCHED = ("run", "trace_id", "error", "inputs", "outputs")
# Choosing the rows first spares reading every run's values.
_RUNS = """
WITH chosen AS (
    SELECT run, started_at FROM runs WHERE {conditions}
    ORDER BY started_at DESC, run DESC LIMIT {rows}
)
SELECT run, id, workflow, version, status, epoch(started_at) AS started_at, seconds, tokens, usd,
    error[:200] AS error, error_step, healed_from,
    CASE WHEN strlen(inputs) < 4000 THEN inputs ELSE to_json(left(inputs, 200)) END AS inputs,
    epoch_us(started_at) || '~' || run AS cursor
FROM runs SEMI JOIN chosen USING (started_at, run) ORDER BY runs.started_at DESC, run DESC
"""


@router.get("/runs")
async def runs(
    request: Request,
    deps: Given,
    q: Text = "",
    workflow: Text = "",
    version: Annotated[str, Query(pattern=r"^[0-9]{0,9}$")] = "",
    status: Status = "",
    within: Within = "",
    before: Cursor = "",
) -> Response:
    filters: list[tuple[str, dict[str, Json]]] = []
    if workflow:
        filters.append(("workflow = $workflow", {"workflow": workflow}))
    if version:
        filters.append(("version = $version", {"version": int(version)}))
    if status == "healed":
        filters.append(("status = 'succeeded' AND healed_from IS NOT NULL", {}))
    elif status:
        filters.append(("status = $status", {"status": status}))
    if within:
        since = time.time() - PERIODS[within].seconds
        filters.append(("started_at >= to_timestamp($since)", {"since": since}))
    if q.strip():
        anywhere = " OR ".join(f"contains(lower({name}), lower($q))" for name in _SEARCHED)
        filters.append((f"({anywhere})", {"q": q.strip()}))
    if before:
        filters.append(older_than(before, "run"))
    conditions = " AND ".join(condition for condition, _ in filters) or "true"
    given = {name: value for _, some in filters for name, value in some.items()}
    return render(
        request,
        "runs",
        runs=await deps.rows(_RUNS.format(conditions=conditions, rows=PAGE_ROWS + 1), given),
        workflows=sorted(await deps.versions.releases.items()),
        periods=PERIODS,
        asked={"q": q, "workflow": workflow, "version": version, "status": status},
        within=within,
        before=before,
        is_filtered=bool(filters),
    )
