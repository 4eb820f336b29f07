"""The streams that mendflow keeps, and the types that describe what travels on a subject.

Only features that both nats-server 2.9 and current releases have are used.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

M = TypeVar("M", bound=BaseModel)
R = TypeVar("R", bound=BaseModel)

# The version of everything stored in NATS. It is written into each stream's description.
FORMAT = 1
DAY = 86_400


@dataclass(frozen=True)
class Stream:
    name: str
    subjects: tuple[str, ...]
    work_queue: bool = False
    """A message is removed once it is handled; when full, the stream refuses new ones."""
    latest_only: bool = False
    max_age: float = 0


TASKS = Stream("MENDFLOW_TASKS", ("mendflow.tasks.submit",), work_queue=True)
# Runs and results have no maximum age, which would eat a run that waits a month for approval.
RUNS = Stream("MENDFLOW_RUNS", ("mendflow.runs.>",))
RESULTS = Stream("MENDFLOW_RESULTS", ("mendflow.results.>",))
TICKETS = Stream("MENDFLOW_TICKETS", ("mendflow.tickets.>",), latest_only=True)
NOTICES = Stream("MENDFLOW_NOTICES", ("mendflow.notices.>",), max_age=30 * DAY)
REJECTED = Stream(
    "MENDFLOW_REJECTED", ("mendflow.tasks.rejected", "mendflow.dead.>"), max_age=30 * DAY
)
# What one service tells the others, and must reach them even if they are down.
FACTS = Stream("MENDFLOW_FACTS", ("mendflow.facts.>",), max_age=30 * DAY)
FOREIGN_SPANS = Stream("MENDFLOW_SPANS", ("mendflow.spans.>",), max_age=30 * DAY)
# Not a bucket, whose values cannot be overwritten on disk when a task is erased.
GOALS = Stream("MENDFLOW_GOALS", ("mendflow.goals.*",))

STREAMS = (TASKS, RUNS, RESULTS, TICKETS, NOTICES, REJECTED, FACTS, FOREIGN_SPANS, GOALS)
QUEUE_MESSAGES = 1_000_000

# Object stores. A body too large for one message is kept in one of the first two.
BLOBS = "mendflow_blobs"
PASSING_BLOBS = "mendflow_passing_blobs"
PASSING_BLOB_SECONDS = 600
COLLECTIONS = "mendflow_collections"
CHECKPOINTS = "mendflow_checkpoints"


@dataclass(frozen=True)
class Channel(Generic[M]):
    """A subject, with `{names}` for its variable tokens, and the message that it carries."""

    subject: str
    message: type[M]
    summary: str
    stream: Stream | None = None

    def to(self, **tokens: object) -> str:
        """The subject with these tokens; those left out become wildcards."""
        return self.subject.format_map(defaultdict(lambda: "*", tokens))


@dataclass(frozen=True)
class Endpoint(Generic[M, R]):
    """A request that is answered with a `Reply` whose `data` is an `answer`."""

    subject: str
    message: type[M]
    answer: type[R]
    service: str
    summary: str

    def to(self, **tokens: object) -> str:
        return self.subject.format(**tokens)
