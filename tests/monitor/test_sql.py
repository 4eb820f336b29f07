"""What a query may and may not do, on a database of the test's own."""

import asyncio
import csv
import io
import re
from pathlib import Path

import duckdb
import pytest

from mendflow import BadInputError
from mendflow.adapters.analytics import queries as limits
from mendflow.adapters.analytics.guard import VIEWS
from mendflow.adapters.analytics.queries import Queries
from mendflow.formats.csv_table import csv_of
from mendflow.model.spans import Span
from tests.support.mocks import MockServer

DOCS = (Path(__file__).parents[2] / "docs/analytics.md").read_text()
REFUSED = [
    "",
    "SELEC 1",
    "SELECT nothing FROM runs",
    "SELECT 1; SELECT 2",
    "COMMIT; DELETE FROM stored.spans",
    "DELETE FROM stored.spans",
    "WITH gone AS (DELETE FROM stored.spans RETURNING *) SELECT * FROM gone",
    "EXPLAIN ANALYZE DELETE FROM stored.spans",
    "DROP VIEW spans",
    "CREATE TEMP TABLE mine AS SELECT 1",
    "COPY spans TO '{folder}/out.csv'",
    "COPY spans TO '{scratch}/out.csv'",
    "ATTACH '{folder}/out.duckdb'",
    "FROM '{folder}/private.csv'",
    "FROM '{scratch}/private.csv'",
    "DESCRIBE '{scratch}/private.csv'",
    "SUMMARIZE '{scratch}/private.csv'",
    "FROM read_text('{scratch}/private.csv')",
    "SELECT (SELECT count(*) FROM GLOB('{folder}/*'))",
    "FROM read_csv('{url}/private.csv')",
    "FROM query('FROM stored.progress')",
    "LOAD json",
    "SET enable_external_access = true",
    "PRAGMA database_list",
    "CALL checkpoint()",
    "FROM checkpoint()",
    "FROM enable_logging()",
    "FROM duckdb_settings()",
    "FROM pg_catalog.pg_settings",
    "FROM duckdb_databases",
    "SELECT current_setting('temp_directory')",
    "SELECT " + "(" * 2000 + "1" + ")" * 2000,
    "SELECT $missing",
    "SELECT '\ud800'",
]


@pytest.fixture
def queries(warehouse):
    with warehouse.transaction({}):
        span = Span(trace_id="a" * 32, span_id="b" * 16, name="one", start=1, end=2)
        warehouse.add_foreign_spans([(span, 3)])
    return Queries(warehouse, seconds=30)


async def test_a_query_can_only_read_the_views(queries, warehouse, tmp_path):
    for folder in (tmp_path, warehouse.scratch):
        (folder / "private.csv").write_text("word\nhidden\n")
    with MockServer() as server:
        for query in REFUSED:
            text = query.format(folder=tmp_path, scratch=warehouse.scratch, url=server.url)
            with pytest.raises(BadInputError) as refusal:
                await queries.table(text)
            assert "hidden" not in str(refusal.value)
            with pytest.raises(BadInputError):
                async with queries.parquet(text, {}):
                    pass
        assert server.sent() == []
    assert list(tmp_path.rglob("out.*")) == []
    assert (await queries.table("SELECT name FROM spans")).rows == [["one"]]


async def test_the_database_holds_even_without_the_guard(queries, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "require_reading", lambda cursor, query: None)
    (tmp_path / "private.csv").write_text("word\nhidden\n")
    for query in (
        "DELETE FROM stored.spans",
        f"FROM '{tmp_path}/private.csv'",
        "SET enable_external_access = true",
    ):
        with pytest.raises(BadInputError):
            await queries.table(query)


@pytest.mark.parametrize(
    "query",
    [
        "select count(*) from SPANS;",
        "-- a remark\nWITH few AS (FROM main.spans LIMIT 1) SELECT * FROM few, range(2)",
        "SELECT 'DROP TABLE; read_text(x)' AS words",
        "DESCRIBE runs",
        "SHOW TABLES",
        "SUMMARIZE spans",
        "SELECT table_name FROM information_schema.tables",
        "SELECT name FROM spans WHERE started_at < now() - INTERVAL 1 HOUR",
    ],
)
async def test_ordinary_queries_are_answered(queries, query):
    assert (await queries.table(query)).rows


async def test_values_come_back_as_json(queries):
    table = await queries.table(
        """SELECT 1.5 AS a, 'nan'::DOUBLE AS a, sum(2) AS a_1, '{"k": [1]}'::JSON, $word,
        to_timestamp(0), INTERVAL 2 SECONDS, {'list': [1.0::DECIMAL]}""",
        {"word": "'; --"},
    )
    assert table.columns[:3] == ["a", "a_2", "a_1"]
    assert table.rows == [
        [1.5, None, 2, {"k": [1]}, "'; --", "1970-01-01T00:00:00+00:00", 2.0, {"list": [1.0]}]
    ]


async def test_a_sum_of_prices_is_unknown_if_one_price_is(queries):
    query = "SELECT total_usd(usd) FROM (VALUES (1.0), (2.0), (NULL)) AS t(usd)"
    assert (await queries.table(query)).rows == [[None]]
    assert (await queries.table(f"{query} WHERE usd > 0")).rows == [[3.0]]


async def test_endless_queries_are_stopped_and_give_their_turns_back(warehouse):
    hasty = Queries(warehouse, seconds=0.2)
    endless = asyncio.create_task(hasty.table("SELECT sum(hash(range)) FROM range(1e13::BIGINT)"))
    while hasty.is_idle:
        await asyncio.sleep(0)
    with pytest.raises(BadInputError, match="time limit"):
        await endless
    async with hasty.paused():
        assert hasty.is_idle


async def test_a_greedy_query_is_refused_and_harms_no_other(queries):
    with pytest.raises(BadInputError, match="memory"):
        await queries.table(
            "SELECT len(list(range::VARCHAR || 'of some length')) FROM range(1e8::INT)"
        )
    assert (await queries.table("SELECT count(*) FROM spans")).rows == [[1]]


async def test_answers_are_bounded_in_rows_and_bytes(queries, monkeypatch):
    table = await queries.table("FROM range(10000000000000)", rows=3)
    assert (table.rows, table.is_cut) == ([[0], [1], [2]], True)
    assert not (await queries.table("FROM range(3)", rows=3)).is_cut
    monkeypatch.setattr(limits, "ANSWER_BYTES", 1000)
    with pytest.raises(BadInputError, match="over the limit"):
        await queries.table("SELECT repeat('x', 600) FROM range(2)")


async def test_an_export_keeps_its_types_and_leaves_no_file(queries, warehouse):
    async with queries.parquet("SELECT name, started_at FROM spans", {}) as (path, rows):
        with duckdb.connect() as reader:
            exported = reader.sql(f"SELECT name, epoch(started_at) FROM '{path}'").fetchall()
    assert (rows, exported) == (1, [("one", 1.0)])
    assert list(warehouse.scratch.glob("*.parquet")) == []


def test_text_in_csv_is_no_formula():
    rows = [["=1+1", -2], [" @x", None], ['a,\n"b', {"k": True}]]
    assert list(csv.reader(io.StringIO(csv_of(["+name", "n"], rows)))) == [
        ["'+name", "n"],
        ["'=1+1", "-2"],
        ["' @x", ""],
        ['a,\n"b', '{"k": true}'],
    ]


async def test_the_manual_names_every_column_and_its_queries_run(queries):
    for view in VIEWS:
        section = DOCS.partition(f"### `{view}`")[2].partition("\n#")[0]
        columns = (await queries.table(f"FROM {view} LIMIT 0")).columns
        assert [name for name in columns if f"`{name}`" not in section] == [], view
    examples = re.findall(r"```sql\n(.*?)```", DOCS, re.DOTALL)
    assert examples
    for example in examples:
        assert (await queries.table(example)).columns
