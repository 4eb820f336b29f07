"""The facts in a run's log. A run's state is a fold of them; times are Unix seconds."""

from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import Field

from mendflow.model.base import Effect, Json, Record
from mendflow.model.failures import Failure
from mendflow.model.messages import Result, Task, Usage


class Redaction(NamedTuple):
    """A secret was at `offset` in the event's text number `text`."""

    text: int
    offset: int
    secret: str
    spelling: str


class BaseEvent(Record):
    # The places that hold users' data, and so may hold a secret.
    content: ClassVar[tuple[str, ...]] = ()

    at: float
    redactions: list[Redaction] = Field(default_factory=list)


class Settlement(Record):
    """A person's word on an effect: whether it happened, and if so with what answer."""

    happened: bool
    value: Json = None


class Fork(Record):
    """How a run continues the earlier runs of its task."""

    of: str
    by_person: bool = False
    settled: dict[str, Settlement] = {}


class RunAdmitted(BaseEvent):
    content = ("task.inputs", "task.expected", "task.expected_text")
    type: Literal["run.admitted"] = "run.admitted"
    run: str
    task: Task
    version: int | None
    trace_id: str
    parent_span_id: str | None = None
    fork: Fork | None = None
    goal: str | None = Field(default=None, description="The goal task that it carries out.")


class RunClaimed(BaseEvent):
    type: Literal["run.claimed"] = "run.claimed"
    executor: str
    epoch: int


class RunParked(BaseEvent):
    """Its owner gave the run up with nothing in flight."""

    type: Literal["run.parked"] = "run.parked"
    until: float | None = None
    needs: list[list[str]] = Field([], description="Any one of these sets lets it go on.")


class RunFinished(BaseEvent):
    content = ("result.outputs", "result.error.message", "failure.message", "failure.details")
    type: Literal["run.finished"] = "run.finished"
    result: Result
    failure: Failure | None = None
    undecided: list[str] = Field(
        default_factory=list, description="In a trial: checks that need a held effect."
    )


class Signalled(BaseEvent):
    """The only event that others than the owner append. The log's order settles any race."""

    content = ("data",)
    type: Literal["signalled"] = "signalled"
    action: Literal["approve", "reject", "expire", "event", "cancel", "feedback"]
    step: str | None = None
    data: Json = None


class StepEvent(BaseEvent):
    path: str


class StepStarted(StepEvent):
    """An attempt began. Only the first one carries the request."""

    content = ("request",)
    type: Literal["step.started"] = "step.started"
    kind: str
    effect: Effect = "read"
    request: Json = None
    target: int = 0
    moved_from: str | None = Field(None, description="This effect's path in an earlier run.")


class StepWaiting(StepEvent):
    content = ("ask",)
    type: Literal["step.waiting"] = "step.waiting"
    until: float | None = None
    ask: str | None = None
    event: str | None = None


class AttemptFailed(StepEvent):
    """If the step was `answered`, the answer missed a check, but its effect did happen."""

    content = ("failure.message", "failure.details", "value", "details")
    type: Literal["attempt.failed"] = "attempt.failed"
    failure: Failure
    answered: bool = False
    value: Json = None
    usage: Usage | None = None
    details: Json = None
    reused: bool = False


class StepSucceeded(StepEvent):
    content = ("value", "reshaped", "details")
    type: Literal["step.succeeded"] = "step.succeeded"
    value: Json = None
    reshaped: list[Json] = Field([], description="Holds the step's value if it has `reshape`.")
    usage: Usage | None = None
    details: Json = None
    reused: bool = False


class StepFailed(StepEvent):
    content = ("failure.message", "failure.details", "value")
    type: Literal["step.failed"] = "step.failed"
    kind: str
    failure: Failure
    handled: Literal["value", "branch"] | None = None
    value: Json = None


class StepPassedOver(StepEvent):
    """A step ended with no value. In a trial an effect is `held`, and what reads it `unknown`."""

    type: Literal["step.passed_over"] = "step.passed_over"
    kind: str
    status: Literal["skipped", "cancelled", "held", "unknown"]
    reason: str


class StepReopened(StepEvent):
    """A block is tried again, and these executions inside it are forgotten."""

    type: Literal["step.reopened"] = "step.reopened"
    forget: list[str]


Event = Annotated[
    RunAdmitted
    | RunClaimed
    | RunParked
    | RunFinished
    | Signalled
    | StepStarted
    | StepWaiting
    | AttemptFailed
    | StepSucceeded
    | StepFailed
    | StepPassedOver
    | StepReopened,
    Field(discriminator="type"),
]


class Batch(Record):
    """The events that one message of a run's log holds."""

    events: list[Event]
