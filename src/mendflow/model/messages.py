"""The messages that clients send and receive."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

from mendflow.model.base import Authored, Json, Record
from mendflow.model.steps import Count, Name
from mendflow.model.workflow import Budget

TaskId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,128}$")]
# Stands for the workflow of a task that names a goal.
GOAL = "_goal"
NameOrGoal = Annotated[
    str, StringConstraints(pattern=rf"^([a-z0-9][a-z0-9_-]*|{GOAL})$", max_length=128)
]
Action = Literal["approve", "reject", "event", "cancel", "feedback", "settle"]


class Task(Authored):
    """Asks for one run of a workflow. Sending it again starts no second run."""

    id: TaskId
    workflow: Name
    inputs: dict[str, Json] = Field(default_factory=dict)
    version: Count | None = None
    expected: dict[str, Json] | None = None
    # A CSV cell has no type, so an output that is the cell's very text meets it too.
    expected_text: SkipJsonSchema[dict[str, str]] = Field(default_factory=dict)
    budget: Budget | None = None
    priority: int = Field(0, strict=True, description="Higher goes first.")


class Usage(Record):
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = Field(default=0.0, description="Null if a model's price is unknown.")
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            usd=None if self.usd is None or other.usd is None else self.usd + other.usd,
            seconds=self.seconds + other.seconds,
        )


class RunError(Record):
    step: str | None = Field(description="The step's path; null if no step is at fault.")
    type: str
    message: str


class Result(Record):
    """How a run ended, or why a task was rejected."""

    id: str
    workflow: str
    version: int | None = None
    run: str | None = None
    status: Literal["succeeded", "failed", "cancelled", "rejected"]
    outputs: dict[str, Json] | None = None
    error: RunError | None = None
    may_heal: bool = Field(default=False, description="A second Result may follow a repair.")
    healed_from: str | None = None
    trace_id: str | None = None
    usage: Usage = Usage()


class Rejection(Record):
    """A message that could not be answered with a Result, and why."""

    reason: str
    message: str = Field(description="The start of what was sent.")


class Control(Authored):
    """Acts on a task that was admitted."""

    workflow: NameOrGoal
    id: TaskId
    action: Action
    step: str | None = None
    data: Json = None


class Controlled(Record):
    run: str
    message: str


class Reply(Record):
    """The answer to any request."""

    ok: bool
    error: str | None = None
    bad_input: bool = Field(default=False, description="Sending it again would not help.")
    data: Json = None


# Stands for the workflow in a notice about none.
SYSTEM = "_system"


class Notice(Record):
    """Something that a person may want to know or act on."""

    workflow: str
    kind: str
    message: str
    data: dict[str, Json] = {}


class Token(Record):
    """A piece of a model's answer. A new attempt starts the answer again."""

    step: str
    attempt: int
    text: str


class TaskRef(Record):
    workflow: NameOrGoal
    id: TaskId


class FeedbackGiven(Record):
    """The feedback itself is in the run's log, and is erased with it."""

    run: str


class Erased(Record):
    """Every service forgets these tasks."""

    tasks: list[TaskRef]


class TaskRuns(Record):
    """What a client that waits must know of the run logs, which it may not read."""

    runs: list[str]
    cancelled: list[str]


class DeadLetter(Record):
    """A message that a service could not handle."""

    subject: str
    service: str
    error: str
    body: str
    headers: dict[str, str] = {}
    consumer: str = ""
    delivery: str = Field(default="", description="Its reply subject, which holds its metadata.")
