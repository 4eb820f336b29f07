"""Health, status, metrics and SQL."""

import asyncio
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from fastapi import Query as InUrl
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic_core import to_json

from mendflow.adapters.bus.connection import UnavailableError
from mendflow.formats.csv_table import csv_of
from mendflow.model.base import Json
from mendflow.model.insight import Query
from mendflow_services.monitor.deps import Given
from mendflow_services.monitor.metrics import OPEN_WORK

PARQUET = "application/vnd.apache.parquet"
ANSWERS: dict[str, Json] = {
    "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
    "text/csv": {},
    PARQUET: {},
}
router = APIRouter(tags=["system"])


@router.get("/healthz", openapi_extra={"security": []})
async def health(deps: Given) -> dict[str, str]:
    """Whether the monitor runs and reaches NATS."""
    if not deps.bus.client.is_connected:
        raise UnavailableError("the monitor does not reach NATS; check that server")
    return {"status": "ok"}


@router.get("/v1/status")
async def status(deps: Given) -> dict[str, Json]:
    """The live services, and what queued runs are waiting for."""
    return await deps.client.status()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(deps: Given) -> Response:
    """In Prometheus's text format."""
    open_work = await deps.rows(OPEN_WORK)
    age = time.monotonic() - deps.projection.current_as_of
    text = deps.metrics.render(open_work, deps.roster(), age)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.post("/v1/sql", response_class=Response, responses={200: {"content": ANSWERS}})
async def sql(
    query: Query,
    deps: Given,
    form: Annotated[Literal["json", "csv", "parquet"], InUrl(alias="format")] = "json",
) -> Response:
    """Answer a read-only query. A read-only token may post it."""
    if form == "parquet":
        async with deps.parquet(query) as (path, _):
            return Response(await asyncio.to_thread(path.read_bytes), media_type=PARQUET)
    table = await deps.sql(query)
    if form == "csv":
        text = await asyncio.to_thread(csv_of, table.columns, table.rows)
        return Response(text, media_type="text/csv")
    body = await asyncio.to_thread(lambda: to_json(table.as_objects()))
    return Response(body, media_type="application/json")
