"""What is sent to the monitor and the optimizer, and what they answer."""

from pydantic import Field

from mendflow.model.base import Authored, Json, Record
from mendflow.model.spans import Span
from mendflow.model.steps import Count, Name


class SpanBatch(Record):
    """Spans that another program sent by OTLP."""

    spans: list[Span]


class Query(Authored):
    """One SELECT statement in DuckDB's dialect."""

    query: str = Field(max_length=100_000, examples=["SELECT count(*) AS runs FROM runs"])
    parameters: dict[str, str | int | float | bool | None] = Field(
        default={}, description="The value of each `$name` in the query."
    )


class Table(Record):
    columns: list[str]
    rows: list[list[Json]]
    is_cut: bool = Field(default=False, description="There were more rows than these.")
    is_behind: bool = Field(default=False, description="The monitor is still reading a backlog.")

    def as_objects(self) -> list[dict[str, Json]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Exported(Record):
    """A Parquet file that waits in the object store for the one who asked."""

    name: str
    rows: int


class ReportRequest(Authored):
    workflow: Name
    version: Count | None = Field(None, description="The live one, if none is given.")
