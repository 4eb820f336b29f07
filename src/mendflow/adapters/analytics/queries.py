"""Answers read-only queries in threads, within limits of time and size."""

import asyncio
import math
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import duckdb
from pydantic_core import from_json, to_json

from mendflow.adapters.analytics.guard import require_reading
from mendflow.adapters.analytics.warehouse import Warehouse
from mendflow.adapters.bus.connection import UnavailableError
from mendflow.model import limits
from mendflow.model.base import BadInputError, Json
from mendflow.model.insight import Table

T = TypeVar("T")
Cursor = duckdb.DuckDBPyConnection

AT_ONCE = 4
ROWS = 100_000
ANSWER_BYTES = 32 * limits.MIB
EXPORT_BYTES = 512 * limits.MIB
EXPORT_SECONDS = 100
_LOOK_SECONDS = 0.1


class Queries:
    def __init__(self, warehouse: Warehouse, seconds: float) -> None:
        self._warehouse = warehouse
        self._seconds = seconds
        self._threads = ThreadPoolExecutor(AT_ONCE, "sql")
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._running = 0

    @property
    def is_idle(self) -> bool:
        return not self._running

    async def table(
        self, query: str, parameters: Mapping[str, Json] | None = None, *, rows: int = ROWS
    ) -> Table:
        """At most `rows` rows; the table says whether there were more."""

        def read(cursor: Cursor) -> Table:
            return _fetch(cursor.execute(query, dict(parameters or {})), rows)

        return await self._run(query, read, self._seconds)

    @asynccontextmanager
    async def parquet(
        self, query: str, parameters: Mapping[str, Json]
    ) -> AsyncIterator[tuple[Path, int]]:
        """The answer in a file that lasts as long as the block, and the number of its rows."""
        path = self._warehouse.scratch / f"{secrets.token_hex(16)}.parquet"

        def write(cursor: Cursor) -> int:
            answer = cursor.sql(query, params=dict(parameters) or None)
            answer.write_parquet(str(path), compression="zstd")
            return int(cursor.read_parquet(str(path)).count("*").fetchall()[0][0])

        def require_room() -> None:
            if path.exists() and path.stat().st_size > EXPORT_BYTES:
                raise BadInputError(
                    f"the export is over the limit of {EXPORT_BYTES // limits.MIB} MiB; "
                    "export it in parts, by `started_at`"
                )

        try:
            yield path, await self._run(query, write, EXPORT_SECONDS, require_room)
        finally:
            path.unlink(missing_ok=True)

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """No query runs inside this block, so the file may be swapped."""
        taken = 0
        try:
            while taken < AT_ONCE:
                await self._turns.acquire()
                taken += 1
            yield
        finally:
            for _ in range(taken):
                self._turns.release()

    async def _run(
        self,
        query: str,
        work: Callable[[Cursor], T],
        seconds: float,
        check: Callable[[], None] = lambda: None,
    ) -> T:
        try:
            await asyncio.wait_for(self._turns.acquire(), 2 * self._seconds)
        except TimeoutError:
            raise UnavailableError("the monitor is busy with other queries; try again") from None
        try:
            cursor = self._warehouse.connection.cursor()
        except BaseException:
            self._turns.release()
            raise
        running = asyncio.wrap_future(self._threads.submit(self._read, cursor, query, work))
        self._running += 1
        running.add_done_callback(self._give_turn_back)
        deadline = time.monotonic() + seconds
        try:
            while not (await asyncio.wait([running], timeout=_LOOK_SECONDS))[0]:
                check()
                if time.monotonic() > deadline:
                    raise BadInputError(
                        f"the query was stopped at the time limit of {seconds:g} s; "
                        "narrow it, or raise `sql_seconds`"
                    )
            return running.result()
        finally:
            _stop(cursor, running)

    def _read(self, cursor: Cursor, query: str, work: Callable[[Cursor], T]) -> T:
        with cursor:
            try:
                require_reading(cursor, query)
                cursor.execute("BEGIN TRANSACTION READ ONLY").fetchall()
                return work(cursor)
            except duckdb.OutOfMemoryException:
                raise BadInputError(
                    "the query needs too much memory; narrow it, or raise `sql_memory_mb`"
                ) from None
            except (duckdb.Error, ValueError, TypeError, OverflowError) as error:
                if self._warehouse.note_damage(error):
                    raise UnavailableError(
                        "the analytics are damaged, and are rebuilt from the streams; ask again"
                    ) from None
                # Python's own errors are for values that cannot pass to or from DuckDB.
                raise BadInputError(f"the query failed: {str(error)[:2000]}") from None

    def _give_turn_back(self, ended: asyncio.Future[T]) -> None:
        self._running -= 1
        self._turns.release()
        # Nobody waits for a query that was stopped, and asyncio would log its error.
        ended.exception()


def _stop(cursor: Cursor, running: asyncio.Future[T]) -> None:
    """An interrupt that comes between two statements is lost, so it is repeated."""
    if running.done():
        return
    with suppress(duckdb.Error):
        cursor.interrupt()
    running.get_loop().call_later(_LOOK_SECONDS, _stop, cursor, running)


def _fetch(cursor: Cursor, most: int) -> Table:
    columns = _distinct([column[0] for column in cursor.description])
    readers = [_parsed if str(column[1]) == "JSON" else _plain for column in cursor.description]
    rows: list[list[Json]] = []
    size = 0
    while len(rows) <= most and (fetched := cursor.fetchmany(256)):
        some = [[read(value) for read, value in zip(readers, row, strict=True)] for row in fetched]
        rows += some
        size += len(to_json(some))
        if size > ANSWER_BYTES:
            raise BadInputError(
                f"the answer is over the limit of {ANSWER_BYTES // limits.MIB} MiB; "
                "select fewer rows or columns, or export it as Parquet"
            )
    return Table.model_construct(columns=columns, rows=rows[:most], is_cut=len(rows) > most)


def _distinct(names: list[str]) -> list[str]:
    """A row becomes an object, in which a repeated name would hide a column."""
    taken: dict[str, None] = {}
    for name in names:
        free, number = name, 0
        while free in taken or (number and free in names):
            number += 1
            free = f"{name}_{number}"
        taken[free] = None
    return list(taken)


def _parsed(text: str | None) -> Json:
    try:
        return text and from_json(text, allow_inf_nan=False)
    except ValueError:
        return text


def _plain(value: object) -> Json:
    match value:
        case None | str() | int():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case timedelta():
            return value.total_seconds()
        case bytes():
            return value.hex()
        case _:
            return value.isoformat() if hasattr(value, "isoformat") else str(value)
