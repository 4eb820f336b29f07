"""The traces that other programs sent by OTLP."""

import re
from typing import Literal

from fastapi import APIRouter, Request, Response

from mendflow.model.base import Json
from mendflow_services.foreign_runs import run_of_trace
from mendflow_services.monitor.dashboard.errors import NotFoundError, Route
from mendflow_services.monitor.dashboard.pages.run import incident_of
from mendflow_services.monitor.dashboard.paging import PAGE_ROWS, Cursor, PageNumber, older_than
from mendflow_services.monitor.dashboard.rendering import Text, render
from mendflow_services.monitor.dashboard.span_detail import read_span
from mendflow_services.monitor.dashboard.waterfall import read_waterfall
from mendflow_services.monitor.deps import Given

router = APIRouter(route_class=Route)

SPANS_LOOKED_AT = 5_000

_SUMMARY = """
    trace_id, arg_min(name, (parent_id IS NOT NULL, started_at))[:200] AS name,
    arg_min(service, (parent_id IS NOT NULL, started_at))[:200] AS service,
    epoch(min(started_at)) AS start, max(epoch(started_at) + seconds) - start AS duration,
    count(*) AS spans, count(*) FILTER (status = 'error') AS errors,
    arg_max(span_id, started_at) FILTER (status = 'error') AS last_error,
    sum(s.tokens) AS tokens, count(model) AS calls,
    CASE WHEN count(model) = count(s.usd) THEN coalesce(sum(s.usd), 0) END AS usd
"""
# Traces are found by their latest spans, since grouping all spans would take too long. One that
# has later spans than these was on an earlier page.
_TRACES = f"""
WITH latest AS (
    SELECT trace_id, started_at FROM spans WHERE {{wanted}} AND {{older}}
    ORDER BY started_at DESC, trace_id DESC LIMIT {SPANS_LOOKED_AT}
), chosen AS (
    SELECT trace_id, max(started_at) AS seen_at, sum(count(*)) OVER () AS looked_at
    FROM latest GROUP BY trace_id ORDER BY seen_at DESC, trace_id DESC LIMIT {PAGE_ROWS + 1}
)
SELECT {_SUMMARY}, epoch_us(seen_at) || '~' || trace_id AS cursor,
    any_value(looked_at) AS looked_at,
    max(started_at) FILTER ({{wanted}}) > seen_at AS was_shown
FROM spans AS s JOIN chosen USING (trace_id)
GROUP BY trace_id, seen_at ORDER BY seen_at DESC, trace_id DESC
"""
_TRACE = f"SELECT {_SUMMARY} FROM spans AS s WHERE trace_id = $trace GROUP BY trace_id"


@router.get("/traces")
async def traces(
    request: Request,
    deps: Given,
    q: Text = "",
    status: Literal["", "failed"] = "",
    before: Cursor = "",
) -> Response:
    wanted = "run IS NULL" + (" AND status = 'error'" if status else "")
    older, given = older_than(before, "trace_id") if before else ("true", dict[str, Json]())
    if q.strip():
        wanted += (
            " AND (trace_id = $q OR contains(lower(name), $q) OR contains(lower(service), $q))"
        )
        given["q"] = q.strip().lower()
    found = await deps.rows(_TRACES.format(wanted=wanted, older=older), given)
    has_next = len(found) > PAGE_ROWS or (found and found[0]["looked_at"] == SPANS_LOOKED_AT)
    return render(
        request,
        "traces",
        traces=[row for row in found[:PAGE_ROWS] if not row["was_shown"]],
        following=found[:PAGE_ROWS][-1]["cursor"] if has_next else None,
        q=q,
        status=status,
        before=before,
        address=str(request.base_url).rstrip("/"),
    )


@router.get("/traces/{trace}")
async def trace_page(
    request: Request,
    deps: Given,
    trace: str,
    span: Text = "",
    under: Text = "",
    page: PageNumber = 1,
) -> Response:
    found = await deps.rows(_TRACE, {"trace": trace})
    if not found:
        raise NotFoundError(f"there is no trace `{trace}`: it has not come, or is past retention")
    span = span or found[0]["last_error"] or ""
    waterfall = await read_waterfall(deps, "trace_id", trace, under, page, span)
    span = span or next((row["span_id"] for row in waterfall.rows), "")
    may_be_filed = re.fullmatch(r"[0-9a-f]{1,64}", trace)
    return render(
        request,
        "trace",
        trace=found[0],
        incident=await incident_of(deps, run_of_trace(trace)) if may_be_filed else None,
        waterfall=waterfall,
        detail=await read_span(deps, "trace_id", trace, span),
        selected=span,
        under=under,
        page=page,
    )
