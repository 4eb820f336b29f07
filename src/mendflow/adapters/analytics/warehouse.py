"""The DuckDB file: opening, changing and rewriting it. Every call blocks."""

import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import duckdb

from mendflow.adapters.analytics.rows import Row, foreign_span_row
from mendflow.model.base import BadInputError, Json
from mendflow.model.messages import TaskRef
from mendflow.model.spans import Span

logger = logging.getLogger(__name__)

FORMAT = 1
FILE_NAME = "analytics.duckdb"
# Incidents are few and quote tasks that may be erased, so they are kept out of the file.
_IN_MEMORY = """
ATTACH ':memory:' AS live;
CREATE TABLE live.incidents (
    id VARCHAR, workflow VARCHAR, version INTEGER, platform VARCHAR, status VARCHAR,
    runs BIGINT, healed BIGINT, opened_at TIMESTAMPTZ, last_failed_at TIMESTAMPTZ,
    step VARCHAR, cause VARCHAR, summary VARCHAR, verdict VARCHAR, repair_version INTEGER,
    diagnosis VARCHAR
)"""


class Warehouse:
    """`store` identifies the NATS store that the file is a projection of."""

    connection: duckdb.DuckDBPyConnection
    progress: dict[str, int]
    """How far each stream was read, as of the last transaction."""

    def __init__(self, folder: Path, store: int, memory_mb: int) -> None:
        self.path = folder.absolute() / FILE_NAME
        self.scratch = folder.absolute() / "analytics.scratch"
        self.is_damaged = False
        """A bad block may show only when something reads it."""
        self._store = store
        self._memory_mb = memory_mb
        self._incidents: list[Row] = []
        self._appenders: dict[tuple[str, int], duckdb.Appender] = {}

    def open(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            where = self.path.parent
            raise BadInputError(f"{where}: {error.strerror}; choose another with --data") from None
        self.reopen()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()

    def reopen(self) -> bool:
        """Whether the file was kept. Below its memory limit, DuckDB holds blocks until closed."""
        self.close()
        if reason := self._resume():
            self.start_afresh(reason)
        return not reason

    def start_afresh(self, reason: str) -> None:
        if self.path.exists():
            logger.warning("%s %s, so it is rebuilt from the streams", self.path, reason)
        self._discard()
        self._connect()
        self.progress, self.is_damaged = {}, False
        with self.transaction({"format": FORMAT, "store": self._store}):
            self._execute(files(__package__).joinpath("schema.sql").read_text("utf-8"))

    def note_damage(self, error: Exception) -> bool:
        """Whether an error shows that the file cannot be used as it is."""
        # A wrong checksum has no class of its own.
        is_damage = isinstance(error, duckdb.FatalException) or str(error).startswith("Corrupt")
        self.is_damaged |= is_damage
        return is_damage

    def _discard(self) -> None:
        self.close()
        self.path.with_name(f"{FILE_NAME}.wal").unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)

    def close(self) -> None:
        self._appenders.clear()
        if hasattr(self, "connection"):
            with suppress(duckdb.Error):
                self.connection.close()

    @contextmanager
    def transaction(self, progress: dict[str, int]) -> Iterator[None]:
        """The changes and the progress that they stand for are kept together, or not at all."""
        with self._atomic():
            yield
            marks = json.dumps(self.progress | progress)
            self._execute("UPDATE stored.progress SET marks = ?", [marks])
        self.progress = self.progress | progress

    def put_runs(self, runs: list[Row], spans: list[Row], replaced: list[int]) -> None:
        self._delete_runs(replaced)
        self._append("stored.runs", runs)
        self._append("stored.spans", spans)

    def add_foreign_spans(self, received: list[tuple[Span, float]]) -> None:
        """An exporter that missed our answer sends its spans again; the first copy stands."""
        new: dict[str, tuple[Span, float]] = {}
        for span, at in received:
            new.setdefault(span.trace_id + span.span_id, (span, at))
        # Spans are sent as they end, so a batch's ends lie close together, and few blocks are read.
        ends = [span.end for span, _ in received] or [0]
        known = self._execute(
            """SELECT trace_id || span_id AS key FROM stored.spans
            WHERE ended_at BETWEEN to_timestamp(?) AND to_timestamp(?)
            AND key IN (SELECT unnest(string_split(?, ' ')))""",
            [min(ends), max(ends), " ".join(new)],
        )
        for (key,) in known:
            new.pop(key, None)
        self._append("stored.spans", [foreign_span_row(*one) for one in new.values()])

    def put_incidents(self, incidents: list[Row]) -> None:
        self._incidents = incidents
        with self._atomic():
            self._execute("DELETE FROM live.incidents")
            self._append("live.incidents", incidents)

    def erase(self, tasks: Sequence[TaskRef], asked_at: float) -> float:
        """Delete the tasks' runs, and return when the latest of them ended, or 0."""
        found = self._execute(
            """SELECT origin, coalesce(epoch(ended_at), $1) FROM stored.runs
            WHERE admitted_at <= to_timestamp($1) AND id IN (SELECT unnest($2))
            AND workflow || '.' || id IN (SELECT unnest($3))""",
            [asked_at, [one.id for one in tasks], [f"{one.workflow}.{one.id}" for one in tasks]],
        )
        self._delete_runs([origin for origin, _ in found])
        return float(max((ended_at for _, ended_at in found), default=0))

    def expire_foreign_spans(self, before: float) -> None:
        self._execute("DELETE FROM stored.spans WHERE received_at < to_timestamp(?)", [before])

    def rewrite(self) -> None:
        """Copy what is left to a new file, since deleted rows linger in the old one's blocks."""
        fresh = self.scratch / FILE_NAME
        fresh.unlink(missing_ok=True)
        self._execute("FORCE CHECKPOINT")
        self.close()
        try:
            with duckdb.connect(self.path, config=self._resources()) as old:
                old.execute(_IN_MEMORY)
                quoted = str(fresh).replace("'", "''")
                old.execute(f"ATTACH '{quoted}' AS fresh; COPY FROM DATABASE analytics TO fresh")
                old.execute("DETACH fresh")
            fresh.replace(self.path)
        finally:
            self._connect()

    @contextmanager
    def _atomic(self) -> Iterator[None]:
        self.connection.begin()
        try:
            yield
            self.connection.commit()
        except BaseException:
            with suppress(duckdb.Error):
                self.connection.rollback()
            raise

    def _resume(self) -> str | None:
        """Open the file as it is, or say why that will not do."""
        if not self.path.exists():
            return "is missing"
        try:
            self._connect()
            self.progress = json.loads(self._execute("SELECT marks FROM stored.progress")[0][0])
        except duckdb.Error as error:
            if "lock" in str(error).partition('"')[0].lower():
                raise BadInputError(
                    f"{self.path}: another process has it open; stop that one, or pass --data"
                ) from None
            return "cannot be read"
        found = self.progress.get("format", 0)
        if found > FORMAT:
            raise BadInputError(
                f"{self.path} has format {found}, and this release reads up to {FORMAT}; "
                "upgrade mendflow, or delete the file to have it rebuilt"
            )
        if found < FORMAT:
            return "has an older format"
        return None if self.progress.get("store") == self._store else "is of another NATS store"

    def _resources(self) -> dict[str, Json]:
        return {
            "memory_limit": f"{self._memory_mb}MB",
            # Each checkpoint compresses the newest rows again, however few were added.
            "checkpoint_threshold": "48MB",
            "temp_directory": str(self.scratch / "spill"),
            "max_temp_directory_size": f"{4 * self._memory_mb}MB",
            # Or the memory of one large query would stay with the process.
            "allocator_background_threads": True,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }

    def _connect(self) -> None:
        self.connection = duckdb.connect(self.path, config=self._resources())
        self._execute(_IN_MEMORY)
        self.put_incidents(self._incidents)
        self._execute("SET GLOBAL TimeZone = 'UTC'")
        self._execute("SET GLOBAL python_enable_replacements = false")
        self._execute("SET allowed_directories = ?", [[str(self.scratch)]])
        self._execute("SET enable_external_access = false")
        self._execute("SET lock_configuration = true")

    def _delete_runs(self, origins: list[int]) -> None:
        for table in ("runs", "spans") if origins else ():
            self._execute(
                f"DELETE FROM stored.{table} "
                "WHERE origin BETWEEN ? AND ? AND origin IN (SELECT unnest(?))",
                [min(origins), max(origins), origins],
            )

    def _append(self, table: str, rows: Sequence[Row]) -> None:
        """Rows may leave out the table's last columns."""
        if not rows:
            return
        key = (table, len(rows[0]))
        appender = self._appenders.pop(key, None) or self._new_appender(*key)
        try:
            appender.append_rows(rows)
            appender.flush()
        finally:
            appender.clear()
        self._appenders[key] = appender

    def _new_appender(self, table: str, columns: int) -> duckdb.Appender:
        given, selected = {}, []
        for name, kind, *_ in self._execute(f"DESCRIBE {table}")[:columns]:
            is_time = kind.startswith("TIMESTAMP")
            given[name] = "DOUBLE" if is_time else kind
            selected.append(f"to_timestamp({name}) AS {name}" if is_time else name)
        insert = f"INSERT INTO {table} BY NAME SELECT {', '.join(selected)} FROM appender_data"
        return self.connection.query_appender(insert, given)

    def _execute(self, statement: str, parameters: Sequence[Json] = ()) -> list[Row]:
        return self.connection.execute(statement, parameters).fetchall()
