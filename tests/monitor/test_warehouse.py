"""The DuckDB file, and how logs and spans become its rows."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mendflow import BadInputError
from mendflow.adapters.analytics.queries import Queries
from mendflow.adapters.analytics.warehouse import FORMAT, Warehouse
from mendflow.adapters.bus.connection import UnavailableError, encode
from mendflow.adapters.bus.reading import Entry
from mendflow.model.events import Batch, RunClaimed, RunParked
from mendflow.model.messages import TaskRef
from mendflow.model.spans import Span
from mendflow_services.monitor import open_runs
from mendflow_services.monitor.open_runs import OpenRuns
from tests.support.running import run_yaml

WORKFLOW = """
inputs: {word: {type: string}}
steps:
  first: {kind: set, value: "${{ inputs.word }}"}
  each: {kind: map, over: [1, 2], steps: {inner: {kind: set, value: "${{ steps.first }}"}}}
"""


def select(warehouse, query):
    return warehouse.connection.execute(query).fetchall()


def entries_of(events, first=1):
    subject = f"mendflow.runs.{events[0].run}"
    return [
        Entry(subject, sequence, {}, encode(Batch(events=[event])), at=100)
        for sequence, event in enumerate(events, first)
    ]


def project(warehouse, runs, entries, stream=()):
    """One batch, as the monitor takes it. `stream` is where it finds a stray's beginning."""
    _, strays = runs.fold(entries)
    read = [one for one in stream if one.sequence <= entries[-1].sequence]
    runs.refold([one for one in read if one.subject == subject] for subject in strays)
    changes = runs.take_changes({})
    with warehouse.transaction({"runs": entries[-1].sequence}):
        warehouse.put_runs(changes.runs, changes.spans, changes.replaced)


def span(number=1, **attributes):
    ids = {"trace_id": "a" * 32, "span_id": f"{number:016x}"}
    return Span(**ids, name="s", start=1.7e9, end=1.7e9 + number / 3, attributes=attributes)


def reopened(warehouse, store=1):
    warehouse.close()
    again = Warehouse(warehouse.path.parent, store, 128)
    again.open()
    return again


async def test_rows_do_not_depend_on_batches_or_restarts(warehouse, monkeypatch):
    monkeypatch.setattr(open_runs, "SECONDS_PER_EXECUTION", 0)
    one, other = [(await run_yaml(WORKFLOW, {"word": word})).events for word in "ab"]
    stream = entries_of(one) + entries_of(other, len(one) + 1)

    def outcome(cuts):
        select(warehouse, "DELETE FROM stored.runs; DELETE FROM stored.spans")
        runs, start = OpenRuns(), 0
        for end, restarts in [*sorted(cuts.items()), (len(stream), False)]:
            project(warehouse, runs, stream[start:end], stream)
            runs, start = OpenRuns() if restarts else runs, end
        return [select(warehouse, f"FROM {view} ORDER BY ALL") for view in ("runs", "spans")]

    whole = outcome({})
    assert [len(rows) for rows in whole] == [2, 10]

    @settings(max_examples=12)
    @given(st.dictionaries(st.integers(1, len(stream) - 1), st.booleans(), max_size=4))
    def agrees(cuts):
        assert outcome(cuts) == whole

    agrees()


async def test_a_claim_is_a_takeover_unless_the_run_was_parked(warehouse):
    admitted = (await run_yaml(WORKFLOW, {"word": "a"})).events[0]
    claims = [RunClaimed(at=n, executor=name, epoch=n) for n, name in enumerate("abc", 1)]
    log = [admitted, claims[0], RunParked(at=1.5), *claims[1:]]
    project(warehouse, OpenRuns(), entries_of(log))
    assert select(warehouse, "SELECT status, executor, takeovers FROM runs") == [
        ("running", "c", 1)
    ]
    taken = select(warehouse, "SELECT from_executor, to_executor, epoch(taken_at) FROM takeovers")
    assert taken == [("b", "c", 3)]


async def test_a_damaged_message_blocks_nothing(warehouse):
    log = entries_of((await run_yaml(WORKFLOW, {"word": "a"})).events, 2)
    project(warehouse, OpenRuns(), [Entry("mendflow.runs.x", 1, {}, b"not JSON"), *log])
    assert select(warehouse, "SELECT status FROM runs") == [("succeeded",)]


async def test_an_erasure_spares_a_later_task_of_the_same_id(warehouse):
    events = (await run_yaml(WORKFLOW, {"word": "a"})).events
    project(warehouse, OpenRuns(), entries_of(events))
    task = TaskRef(workflow="test", id=events[0].task.id)
    assert warehouse.erase([task], asked_at=99) == 0
    assert select(warehouse, "SELECT count(*) FROM spans") == [(5,)]
    assert warehouse.erase([task], asked_at=101) > 0
    assert select(warehouse, "SELECT count(*) FROM spans") == [(0,)]


def test_a_span_that_is_sent_again_is_kept_once(warehouse):
    warehouse.add_foreign_spans([(span(1), 5), (span(1), 5), (span(2), 5)])
    warehouse.add_foreign_spans([(span(2), 6), (span(3), 6)])
    warehouse.add_foreign_spans([])
    assert select(warehouse, "SELECT count(*) FROM spans") == [(3,)]
    warehouse.expire_foreign_spans(before=5.5)
    assert select(warehouse, "SELECT span_id FROM spans") == [(span(3).span_id,)]


@pytest.mark.parametrize(
    ("attributes", "call"),
    [
        ({"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 3}, [("m", 3, None)]),
        ({"gen_ai.response.model": "m", "gen_ai.usage.prompt_tokens": "4"}, [("m", 4, None)]),
        ({"llm.model_name": "m", "llm.cost.total": 0.5}, [("m", None, 0.5)]),
        ({"llm.model_name": 7, "llm.token_count.prompt": 10**400}, [("7", None, None)]),
        ({"gen_ai.request.model": "m", "gen_ai.operation.name": "invoke_agent"}, []),
    ],
)
def test_model_calls_are_found_in_other_programs_spans(warehouse, attributes, call):
    warehouse.add_foreign_spans([(span(**attributes), 5)])
    assert select(warehouse, "SELECT model, tokens, usd FROM llm_calls") == call


def test_a_failed_transaction_keeps_neither_rows_nor_position(warehouse):
    def crash():
        with warehouse.transaction({"spans": 9}):
            warehouse.add_foreign_spans([(span(), 5)])
            raise MemoryError

    with pytest.raises(MemoryError):
        crash()
    assert "spans" not in warehouse.progress
    assert select(warehouse, "FROM spans") == []


@pytest.mark.parametrize("mishap", [None, "deleted", "garbled", "cut", "empty", "older", "foreign"])
def test_a_file_that_cannot_be_resumed_starts_afresh(warehouse, mishap):
    with warehouse.transaction({"spans": 9, "format": FORMAT - (mishap == "older")}):
        warehouse.add_foreign_spans([(span(), 5)])
    warehouse.close()
    whole = warehouse.path.read_bytes()
    remains = {"garbled": b"x" * len(whole), "cut": whole[:20_000], "empty": b""}
    warehouse.path.write_bytes(remains.get(mishap, whole))
    if mishap == "deleted":
        warehouse.path.unlink()
    again = reopened(warehouse, store=2 if mishap == "foreign" else 1)
    kept = (again.progress.get("spans"), len(select(again, "FROM spans")))
    again.close()
    assert kept == ((None, 0) if mishap else (9, 1))


def test_a_file_of_a_later_release_is_refused_and_kept(warehouse):
    with warehouse.transaction({"format": FORMAT + 1}):
        pass
    for _ in range(2):
        with pytest.raises(BadInputError, match="upgrade mendflow"):
            reopened(warehouse)


async def test_damage_that_only_a_query_meets_is_noted_for_a_rebuild(warehouse):
    words = [Random(number).randbytes(500).hex() for number in range(2000)]
    warehouse.add_foreign_spans([(span(n, word=word), 5) for n, word in enumerate(words)])
    warehouse.close()
    content = bytearray(warehouse.path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    warehouse.path.write_bytes(content)
    again = reopened(warehouse)
    with pytest.raises(UnavailableError, match="rebuilt"):
        await Queries(again, seconds=30).table("SELECT max(attributes) FROM spans")
    assert again.is_damaged
    again.start_afresh("is damaged")
    assert (again.is_damaged, select(again, "FROM spans")) == (False, [])
    again.close()


async def test_reopening_frees_the_memory_and_keeps_the_rows(warehouse):
    queries, held = Queries(warehouse, 10), "SELECT sum(memory_usage_bytes) FROM duckdb_memory()"
    with warehouse.transaction({"spans": 7}):
        warehouse.add_foreign_spans([(span(n), 100) for n in range(1, 20_001)])
    # What a failed query leaves behind must not hold the old database open.
    with pytest.raises(BadInputError) as _kept:
        async with queries.parquet("SELECT error('no') FROM spans", {}):
            pass
    [(before,)] = select(warehouse, held)

    assert warehouse.reopen()

    assert select(warehouse, held)[0][0] < before / 4
    assert warehouse.progress["spans"] == 7
    assert (await queries.table("SELECT count(*) FROM spans")).rows == [[20_000]]


def test_a_file_that_was_deleted_while_open_is_begun_afresh(warehouse):
    with warehouse.transaction({"spans": 7}):
        warehouse.add_foreign_spans([(span(1), 100)])
    warehouse.path.unlink()

    assert not warehouse.reopen()
    assert ("spans" in warehouse.progress, select(warehouse, "FROM spans")) == (False, [])
