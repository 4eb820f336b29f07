"""Folds batches of the runs' stream into rows, remembering the runs that are still going."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mendflow.adapters.analytics.rows import LoggedRun, Row, own_span_rows, run_row
from mendflow.adapters.bus.reading import Entry
from mendflow.engine.state import RunState
from mendflow.model.events import Batch, RunAdmitted, RunFinished
from mendflow.model.messages import Result
from mendflow.optimization.graphs import Outline

logger = logging.getLogger(__name__)

# One that is forgotten costs a second reading of its log when it moves on.
REMEMBERED = 20_000
# All of a run's rows are written together, so a long one is brought up to date less often.
SECONDS_PER_EXECUTION = 0.001

Outlines = Mapping[tuple[str, int | None], Outline | None]


@dataclass(slots=True)
class _Followed:
    run: LoggedRun
    is_stored: bool
    due: float = 0


@dataclass
class Changes:
    runs: list[Row] = field(default_factory=list)
    spans: list[Row] = field(default_factory=list)
    replaced: list[int] = field(default_factory=list)


class OpenRuns:
    """Runs are known by their log's subject."""

    def __init__(self) -> None:
        self._followed: dict[str, _Followed] = {}
        self._changed: dict[str, _Followed] = {}

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def fold(self, entries: list[Entry]) -> tuple[dict[int, Result], dict[str, list[Entry]]]:
        """Return the Results by sequence, and the entries of runs whose beginning is not known."""
        results: dict[int, Result] = {}
        strays: dict[str, list[Entry]] = {}
        for entry in entries:
            if entry.subject in strays or not self._apply(entry, results, is_stored=False):
                strays.setdefault(entry.subject, []).append(entry)
        return results, strays

    def refold(self, logs: Iterable[list[Entry]]) -> dict[int, Result]:
        """Take in whole logs of runs that may have rows already."""
        results: dict[int, Result] = {}
        for log in logs:
            for entry in log:
                self._apply(entry, results, is_stored=True)
        return results

    def ended_versions(self) -> set[tuple[str, int | None]]:
        states = (one.run.state for one in self._changed.values())
        return {_version(state) for state in states if state.finished}

    def take_changes(self, outlines: Outlines) -> Changes:
        changes, now = Changes(), time.monotonic()
        for subject, followed in list(self._changed.items()):
            run, state = followed.run, followed.run.state
            if run.status == "running" and now < followed.due:
                continue
            del self._changed[subject]
            changes.runs.append(run_row(run, outlines.get(_version(state))))
            changes.spans += own_span_rows(run)
            if followed.is_stored:
                changes.replaced.append(run.origin)
            followed.is_stored = True
            followed.due = now + SECONDS_PER_EXECUTION * len(state.executions)
            if state.finished or state.parked or len(self._followed) > REMEMBERED:
                self._followed.pop(subject, None)
        return changes

    def _apply(self, entry: Entry, results: dict[int, Result], *, is_stored: bool) -> bool:
        subject = entry.subject
        try:
            events = Batch.model_validate_json(entry.data).events
            if events and isinstance(events[0], RunAdmitted):
                run = LoggedRun(RunState(events[0]), entry.sequence, entry.at or events[0].at)
                self._followed[subject], events = _Followed(run, is_stored), events[1:]
            followed = self._followed.get(subject)
            if followed is None:
                return False
            self._changed[subject] = followed
            for event in events:
                followed.run.apply(event)
                if type(event) is RunFinished:
                    results[entry.sequence] = event.result
        except (ValueError, LookupError) as error:
            # As when a log is erased while it is read. The error's text might quote a value.
            logger.warning("passing over a message on %s (%s)", subject, type(error).__name__)
        return True


def _version(state: RunState) -> tuple[str, int | None]:
    return state.admitted.task.workflow, state.admitted.version
