"""Questions for the monitor and the optimizer."""

from mendflow.adapters.bus import headers, layout
from mendflow.adapters.bus.connection import Bus, validated
from mendflow.adapters.bus.layout import Channel, Endpoint
from mendflow.model.base import Json
from mendflow.model.insight import Exported, Query, ReportRequest, SpanBatch, Table
from mendflow.model.report_card import ReportCard

SPANS = Channel("mendflow.spans.otlp", SpanBatch, "Other programs' spans.", layout.FOREIGN_SPANS)
SQL = Endpoint("mendflow.monitor.sql", Query, Table, "monitor", "Answers a read-only query.")
EXPORT = Endpoint("mendflow.monitor.export", Query, Exported, "monitor", "Does so as Parquet.")
REPORT = Endpoint(
    "mendflow.optimizer.report", ReportRequest, ReportCard, "optimizer", "Sums up a version's runs."
)

# Longer than the monitor lets a query run, so that its reason for giving up arrives.
ANSWER_SECONDS = 130


async def table(bus: Bus, query: str, parameters: dict[str, Json] | None = None) -> Table:
    request = validated(Query, query=query, parameters=parameters or {})
    return await bus.ask(SQL, request, timeout=ANSWER_SECONDS)


async def sql(bus: Bus, query: str) -> list[dict[str, Json]]:
    return (await table(bus, query)).as_objects()


async def parquet(bus: Bus, query: str) -> tuple[bytes, int]:
    """The answer as a Parquet file, and the number of its rows."""
    exported = await bus.ask(EXPORT, validated(Query, query=query), timeout=ANSWER_SECONDS)
    blob = {headers.BLOB: f"{layout.PASSING_BLOBS}/{exported.name}"}
    content = await bus.body_of(None, blob)
    await bus.drop_blob(blob)
    return content, exported.rows


async def report_card(bus: Bus, workflow: str, version: int | None = None) -> dict[str, Json]:
    request = validated(ReportRequest, workflow=workflow, version=version)
    return (await bus.ask(REPORT, request, timeout=ANSWER_SECONDS)).model_dump()
