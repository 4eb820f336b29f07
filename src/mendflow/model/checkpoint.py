"""What an interrupted optimization keeps. The search is seeded, so its answers are its state."""

from typing import Literal

from mendflow.model.base import Record
from mendflow.model.events import AttemptFailed, Event, StepSucceeded
from mendflow.model.optimization import Offline


class Remembered(Record):
    """How a read ended. The event's usage is that of all its attempts."""

    event: StepSucceeded | AttemptFailed
    seconds: float
    attempts: int
    target: int = 0


class Checkpoint(Record):
    format: Literal[1] = 1
    search: str = ""
    """A digest of the workflow and the cases. Another search starts afresh."""
    spent: Offline = Offline()
    answers: dict[str, dict[str, dict[str, Remembered]]] = {}
    """By case, by path and by request."""
    real_runs: dict[str, list[Event]] = {}
    """Of cases whose effects were allowed. A log is empty from just before its run starts."""
