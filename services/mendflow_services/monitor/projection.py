"""Keeps DuckDB up with the streams.

It reads in rounds, which are far cheaper than following each message, and a query asks for a
round of its own. What a batch changes is committed with the position after it, so a crash loses
nothing and repeats nothing.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import ParamSpec, TypeVar

import duckdb
from nats.js.errors import NotFoundError
from pydantic import ValidationError

from mendflow.adapters.analytics.queries import Queries
from mendflow.adapters.analytics.rows import incident_row
from mendflow.adapters.analytics.warehouse import Warehouse
from mendflow.adapters.bus import batches, channels, headers, healing, layout, reading
from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.adapters.bus.reading import Entry
from mendflow.model.base import BadInputError
from mendflow.model.insight import SpanBatch
from mendflow.model.messages import Erased, Result
from mendflow.model.spans import Span
from mendflow.optimization.graphs import Outline
from mendflow_services.monitor.open_runs import OpenRuns
from mendflow_services.service import Service

logger = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

BUSY_PAUSE_SECONDS = 1.0
IDLE_PAUSE_SECONDS = 5.0
LONGEST_EXPIRY_PAUSE_SECONDS = 3600
REOPEN_SECONDS = 60
# Rewriting the file after erasures may take up one part in this many of the time.
REWRITE_SHARE = 20
LOGS_AT_ONCE = 32
CACHED_OUTLINES = 1024
INCIDENTS = "KV_mendflow_incidents"
HOLDS_ERASED = "holds erased rows"
RUNS, SPANS, FACTS = layout.RUNS.name, layout.FOREIGN_SPANS.name, layout.FACTS.name


class Projection:
    def __init__(self, service: Service, warehouse: Warehouse, queries: Queries) -> None:
        self.on_results: list[Callable[[dict[int, Result]], Awaitable[None]]] = []
        """Each is given the Results of a batch, by sequence; after a crash perhaps again."""
        self.current_as_of = time.monotonic()
        """When the last complete round began; before that, when the monitor did."""
        self._service, self._bus = service, service.bus
        self._warehouse, self._queries = warehouse, queries
        self._writer = ThreadPoolExecutor(1, "projection")
        self._open = OpenRuns()
        self._outlines: dict[tuple[str, int | None], Outline | None] = {}
        self._retention = service.settings.retention_days * layout.DAY
        self._wanted, self._round_ended = asyncio.Event(), asyncio.Condition()
        self._incidents_seen = (0, 0)
        self._expire_at = self._rewrite_at = 0.0
        self._reopen_at = time.monotonic() + REOPEN_SECONDS

    async def catch_up(self, patience: float) -> bool:
        """Wait until all that the streams hold now is in DuckDB. False if that takes longer."""
        asked_at = time.monotonic()
        self._wanted.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(patience), self._round_ended:
                await self._round_ended.wait_for(lambda: self.current_as_of >= asked_at)
        return self.current_as_of >= asked_at

    async def keep(self) -> None:
        while True:
            self._wanted.clear()
            began, before = time.monotonic(), self._warehouse.progress
            try:
                await self._round()
            except (*BUS_ERRORS, duckdb.Error) as error:
                self._warehouse.note_damage(error)
                logger.warning("the analytics must wait: %.300s", cause_of(error))
                # It may hold events of a batch that was not committed.
                self._open = OpenRuns()
                await asyncio.sleep(BUSY_PAUSE_SECONDS)
                continue
            async with self._round_ended:
                self.current_as_of = began
                self._round_ended.notify_all()
            pause = IDLE_PAUSE_SECONDS if before is self._warehouse.progress else BUSY_PAUSE_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), pause)

    async def close(self) -> None:
        await self._write(self._warehouse.close)

    async def _round(self) -> None:
        await self._free_memory()
        # Erasures are counted first and applied last, so none comes before the run that it names.
        ends = {stream: await self._end_of(stream) for stream in (FACTS, RUNS, SPANS)}
        is_ahead = any(end < self._position(stream) for stream, end in ends.items())
        if is_ahead or self._warehouse.is_damaged:
            self._open = OpenRuns()
            async with self._queries.paused():
                await self._write(
                    self._warehouse.start_afresh, "is ahead of NATS" if is_ahead else "is damaged"
                )
        async for entries in self._batches(RUNS, ends[RUNS]):
            await self._take_runs(entries)
        if self._open.has_changes:
            await self._write(self._store_runs, self._position(RUNS))
        async for entries in self._batches(SPANS, ends[SPANS]):
            await self._write(self._store_spans, entries)
        async for entries in self._batches(FACTS, ends[FACTS]):
            counted = [entry for entry in entries if entry.sequence <= ends[FACTS]]
            if not counted:
                break
            await self._write(self._store_erasures, counted)
        await self._take_incidents()
        await self._tidy()

    async def _free_memory(self) -> None:
        """A running query puts it off, since waiting for one would hold up all the others."""
        if time.monotonic() >= self._reopen_at and self._queries.is_idle:
            async with self._queries.paused():
                if not await self._write(self._warehouse.reopen):
                    self._open = OpenRuns()
            self._reopen_at = time.monotonic() + REOPEN_SECONDS

    async def _take_incidents(self) -> None:
        try:
            state = (await self._bus.js.stream_info(INCIDENTS)).state
        except NotFoundError:
            return
        if self._incidents_seen != (seen := (state.last_seq, state.messages)):
            rows = [incident_row(one) for one in await healing.read_incidents(self._bus)]
            await self._write(self._warehouse.put_incidents, rows)
            self._incidents_seen = seen

    async def _end_of(self, stream: str) -> int:
        return (await self._bus.js.stream_info(stream)).state.last_seq

    def _position(self, stream: str) -> int:
        return self._warehouse.progress.get(stream, 0)

    async def _batches(self, stream: str, end: int) -> AsyncIterator[list[Entry]]:
        while self._position(stream) < end:
            entries = await batches.fetch(self._bus, stream, self._position(stream))
            if not entries:
                return
            yield await self._with_bodies(entries)

    async def _with_bodies(self, entries: list[Entry]) -> list[Entry]:
        """Bodies in the object store may be large, so the batch may end early."""
        room = batches.BYTES
        for place, entry in enumerate(entries):
            if headers.BLOB in entry.headers:
                if room <= 0:
                    return entries[:place]
                entries[place] = await self._with_body(entry)
                room -= len(entries[place].data)
        return entries

    async def _with_body(self, entry: Entry) -> Entry:
        try:
            return replace(entry, data=await self._bus.body_of(entry.data, entry.headers))
        except NotFoundError:
            return entry

    async def _take_runs(self, entries: list[Entry]) -> None:
        after, end = self._position(RUNS), entries[-1].sequence
        results, strays = await self._write(self._open.fold, entries)
        for start in range(0, len(strays), LOGS_AT_ONCE):
            some = list(strays)[start : start + LOGS_AT_ONCE]
            logs = await asyncio.gather(*(self._log_until(subject, end) for subject in some))
            refolded = await self._write(self._open.refold, logs)
            results |= {place: result for place, result in refolded.items() if place > after}
        await self._learn_outlines()
        for listener in self.on_results if results else ():
            await listener(results)
        await self._write(self._store_runs, end)

    async def _log_until(self, subject: str, end: int) -> list[Entry]:
        log = await reading.history(self._bus, RUNS, subject)
        return [await self._with_body(entry) for entry in log if entry.sequence <= end]

    async def _learn_outlines(self) -> None:
        if len(self._outlines) > CACHED_OUTLINES:
            self._outlines.clear()
        for name, version in self._open.ended_versions() - self._outlines.keys():
            try:
                workflow = await self._service.versions.workflow(name, version or 0)
            except BadInputError:
                self._outlines[name, version] = None
            else:
                self._outlines[name, version] = await asyncio.to_thread(Outline, workflow)

    def _store_runs(self, position: int) -> None:
        changes = self._open.take_changes(self._outlines)
        with self._warehouse.transaction({RUNS: position}):
            self._warehouse.put_runs(changes.runs, changes.spans, changes.replaced)

    def _store_spans(self, entries: list[Entry]) -> None:
        received: list[tuple[Span, float]] = []
        oldest = time.time() - self._retention
        for entry in entries:
            try:
                spans = SpanBatch.model_validate_json(entry.data).spans
            except ValidationError:
                logger.warning("passing over a message on %s: it holds no spans", entry.subject)
                continue
            if entry.at and entry.at >= oldest:
                received += [(span, entry.at) for span in spans]
        with self._warehouse.transaction({SPANS: entries[-1].sequence}):
            self._warehouse.add_foreign_spans(received)

    def _store_erasures(self, entries: list[Entry]) -> None:
        progress = {FACTS: entries[-1].sequence}
        with self._warehouse.transaction(progress):
            for entry in (one for one in entries if one.subject == channels.ERASED.subject):
                with suppress(ValidationError):
                    tasks, asked_at = Erased.model_validate_json(entry.data).tasks, entry.at or 0
                    # What merely grew old is not worth a new file.
                    if self._warehouse.erase(tasks, asked_at) > asked_at - self._retention:
                        progress[HOLDS_ERASED] = 1

    async def _tidy(self) -> None:
        now = time.monotonic()
        if now >= self._expire_at:
            before = time.time() - self._retention
            await self._write(self._warehouse.expire_foreign_spans, before)
            self._expire_at = now + min(self._retention / 10, LONGEST_EXPIRY_PAUSE_SECONDS)
        if self._warehouse.progress.get(HOLDS_ERASED) and now >= self._rewrite_at:
            async with self._queries.paused():
                began = time.monotonic()
                await self._write(self._rewrite)
            self._rewrite_at = began + REWRITE_SHARE * (time.monotonic() - began)

    def _rewrite(self) -> None:
        self._warehouse.rewrite()
        with self._warehouse.transaction({HOLDS_ERASED: 0}):
            pass

    async def _write(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._writer.submit(work, *args, **kwargs))
