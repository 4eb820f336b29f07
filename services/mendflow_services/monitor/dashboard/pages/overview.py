"""What needs a person, and then how the system has fared."""

import time

from fastapi import APIRouter, Request, Response

from mendflow_services.monitor.dashboard import wording
from mendflow_services.monitor.dashboard.drawing.charts import Chart, Series, chart
from mendflow_services.monitor.dashboard.errors import Route
from mendflow_services.monitor.dashboard.pages.incidents import list_incidents
from mendflow_services.monitor.dashboard.paging import PageNumber, page_of
from mendflow_services.monitor.dashboard.periods import PERIODS, Within
from mendflow_services.monitor.dashboard.rendering import Text, render
from mendflow_services.monitor.dashboard.waterfall import Row
from mendflow_services.monitor.deps import Deps, Given

router = APIRouter(route_class=Route)

_APPROVALS = """
SELECT run, id, workflow, path, ask[:2000] AS ask, epoch(asked_at) AS asked_at,
    epoch(expires_at) AS expires_at, count(*) OVER () AS total
FROM approvals WHERE $workflow IN ('', workflow) ORDER BY asked_at, run, path
"""
_OF_WORKFLOW = """
SELECT epoch(min(started_at)) AS first, epoch(max(started_at)) AS last,
    count(*) FILTER (ended_at IS NULL) AS open
FROM runs WHERE $workflow IN ('', workflow)
"""
# The row whose `slot` is null is that of the whole period.
_FIGURES = """
SELECT floor((epoch(ended_at) - $since) / $width)::INTEGER AS slot, count(*) AS runs,
    count(*) FILTER (status = 'succeeded') AS succeeded,
    count(*) FILTER (status = 'failed') AS failed,
    count(*) FILTER (status = 'cancelled') AS cancelled,
    count(healed_from) FILTER (status = 'succeeded') AS healed,
    succeeded / nullif(succeeded + failed, 0) AS success_rate,
    quantile_cont(seconds, [0.5, 0.95, 0.99]) AS percentiles,
    sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
    total_usd(r.usd) AS usd, sum(r.usd) AS priced_usd, count(*) - count(r.usd) AS unpriced
FROM runs AS r
WHERE ended_at >= to_timestamp($since) AND ended_at < to_timestamp($until)
    AND $workflow IN ('', workflow)
GROUP BY ROLLUP (slot)
"""


@router.get("/")
async def overview(
    request: Request, deps: Given, within: Within = "", workflow: Text = ""
) -> Response:
    (known,) = await deps.rows(_OF_WORKFLOW, {"workflow": workflow})
    now = time.time()
    within = within or _fitting(now - (known["first"] or now), now - (known["last"] or now))
    period = PERIODS[within]
    width = period.column_seconds
    since = (now // width + 1) * width - period.seconds
    given = {"since": since, "until": since + period.seconds, "width": width, "workflow": workflow}
    slots = {row["slot"]: row for row in await deps.rows(_FIGURES, given)}
    total = slots.pop(None)
    return render(
        request,
        "overview",
        within=within,
        periods=PERIODS,
        workflow=workflow,
        workflows=sorted(await deps.versions.releases.items()),
        known=known,
        total=total,
        charts=_charts([since + slot * width for slot in range(period.columns)], slots),
        incidents=await list_incidents(deps, "open", workflow),
        approvals=await _approvals(deps, workflow),
    )


@router.get("/approvals")
async def approvals(
    request: Request, deps: Given, workflow: Text = "", page: PageNumber = 1
) -> Response:
    waiting = await _approvals(deps, workflow, page)
    plans = await deps.client.waiting_goals() if page == 1 and not workflow else []
    return render(request, "approvals", approvals=waiting, plans=plans, page=page)


async def _approvals(deps: Deps, workflow: str, page: int = 1) -> list[Row]:
    return await deps.rows(_APPROVALS + page_of(page), {"workflow": workflow})


def _fitting(oldest: float, newest: float) -> Within:
    """The shortest period that holds every run; past a day, the shortest that holds any."""
    age = max(min(oldest, PERIODS["24h"].seconds / 2), newest)
    fits = (name for name, one in PERIODS.items() if age < one.seconds - one.column_seconds)
    return next(fits, "30d")


def _charts(times: list[float], slots: dict[int, Row]) -> list[Chart]:
    def series(name: str, tone: str, column: str) -> Series:
        return Series(name, tone, {slot: row[column] for slot, row in slots.items()})

    ends = [series(status, status, status) for status in ("succeeded", "failed", "cancelled")]
    latencies = [
        Series(name, tone, {slot: row["percentiles"][place] for slot, row in slots.items()})
        for place, (name, tone) in enumerate(
            (("p50", "first"), ("p95", "second"), ("p99", "third"))
        )
    ]
    tokens = [series("input", "first", "input_tokens"), series("output", "second", "output_tokens")]
    rate = series("succeeded", "succeeded", "success_rate")
    is_partial = any(row["unpriced"] for row in slots.values())
    cost = series("runs with a known price" if is_partial else "USD", "first", "priced_usd")
    return [
        chart("Throughput", times, ends, wording.count, stacked=True),
        chart("Success rate", times, [rate], wording.percent, ceiling=1),
        chart("Latency", times, latencies, wording.duration),
        chart("Tokens", times, tokens, wording.count, stacked=True),
        chart("Cost", times, [cost], wording.money, stacked=True),
    ]
