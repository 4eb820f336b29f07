"""A console for read-only SQL."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from mendflow.adapters.analytics.guard import VIEWS
from mendflow.formats.csv_table import csv_of
from mendflow.model import insight
from mendflow.model.base import BadInputError
from mendflow_services.monitor.dashboard.errors import Route
from mendflow_services.monitor.dashboard.rendering import render
from mendflow_services.monitor.deps import Given

router = APIRouter(route_class=Route)

Sql = Annotated[str, Query(max_length=20_000)]
ROWS_SHOWN = 200
EXAMPLES = {
    "Cost per success": (
        "SELECT workflow, version, runs, success_rate, usd_per_success\n"
        "FROM figures ORDER BY workflow, version"
    ),
    "Slowest steps": (
        "SELECT workflow, step, count(*) AS executions,\n"
        "  round(quantile_cont(seconds, 0.95), 3) AS p95_seconds\n"
        "FROM steps GROUP BY ALL ORDER BY p95_seconds DESC LIMIT 20"
    ),
    "Commonest failures": (
        "SELECT workflow, error_step, error_type, count(*) AS runs\n"
        "FROM runs WHERE status = 'failed' GROUP BY ALL ORDER BY runs DESC"
    ),
    "Use of each model": (
        "SELECT model, count(*) AS calls, sum(tokens) AS tokens, total_usd(usd) AS usd\n"
        "FROM llm_calls GROUP BY ALL ORDER BY calls DESC"
    ),
}
_COLUMNS = """
SELECT table_name AS view, list(column_name ORDER BY ordinal_position) AS columns
FROM information_schema.columns WHERE table_schema = 'main' GROUP BY table_name
"""


@router.get("/sql")
async def console(request: Request, deps: Given, q: Sql = "") -> Response:
    table = refusal = None
    try:
        table = await deps.sql(insight.Query(query=q), rows=ROWS_SHOWN) if q.strip() else None
    except BadInputError as error:
        refusal = str(error)
    columns = {row["view"]: row["columns"] for row in await deps.rows(_COLUMNS)}
    views = {view: columns[view] for view in VIEWS}
    return render(request, "sql", q=q, table=table, refusal=refusal, views=views, examples=EXAMPLES)


@router.get("/sql.csv")
async def download(deps: Given, q: Sql = "") -> Response:
    table = await deps.sql(insight.Query(query=q))
    text = await asyncio.to_thread(csv_of, table.columns, table.rows)
    # Excel reads UTF-8 only after a byte order mark.
    content = text.encode("utf-8-sig", errors="replace")
    saved = {"Content-Disposition": 'attachment; filename="mendflow.csv"'}
    return Response(content, headers=saved, media_type="text/csv")
