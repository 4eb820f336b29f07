"""What planners, executors and the monitor tell one another about who runs what."""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Record
from mendflow.model.events import RunAdmitted


class Admission(Record):
    """A new run's whole log, which spares its first executor from reading it."""

    event: RunAdmitted
    sequence: int


class Ticket(Record):
    """Stands for a run from its admission until its Result is published."""

    run: str
    workflow: str
    priority: int = 0
    concurrency: int | None = None
    location: str | None = None
    wants: list[str] = Field(default_factory=list, description="What it may come to need.")
    urgent: bool = Field(default=False, description="It only has to end, so it needs no slot.")
    parked: bool = False
    until: float | None = None
    needs: list[list[str]] = Field(default_factory=list, description="Any one set wakes it.")
    admission: Admission | None = None


class Order(Record):
    """Tells an executor to take a run, to look at its log again, or to give it up."""

    action: Literal["take", "check", "release"]
    term: int = Field(description="Orders of an earlier term come from a deposed planner.")
    ticket: Ticket
    sequence: int = Field(description="The ticket's place in its stream.")
    clock: float = Field(description="The executor's own, as the planner last heard it.")
    convicted: bool = Field(default=False, description="An executor died with it alone on trial.")


class Released(Record):
    """An executor no longer holds a run."""

    run: str
    executor: str
    closed: bool = False
    sequence: int = Field(description="The ticket that was closed, or the one to go by now.")


class Capacity(Record):
    slots: int = Field(ge=1)
    capabilities: list[str] = Field(description="Such as `tool:pay` and `label:gpu`.")
    location: str | None = None
    clock: float = 0
    runs: list[str] = []
    stalled: list[str] = Field(default=[], description="Runs that were stuck, and are given up.")
    draining: bool = False
    blocked: bool = Field(default=False, description="Its loop is held up, so `runs` is old.")


class Heartbeat(Record):
    service: str
    id: str
    pid: int
    host: str
    every: float = Field(description="Seconds until the next one.")
    leaving: bool = False
    term: int = Field(default=0, description="Set by the planner that assigns runs.")
    capacity: Capacity | None = None


class ExecutorLost(Record):
    executor: str
    stalled: list[str] = Field(default=[], description="If given, it lives but these are stuck.")


class Waiting(Record):
    workflow: str
    runs: int
    reason: str
    missing: list[str] = []


class BoardSummary(Record):
    executors: dict[str, Capacity]
    running: int
    parked: int
    waiting: list[Waiting]


class Roster(Record):
    services: list[Heartbeat]


class Nothing(Record):
    """The body of a request that needs none."""
