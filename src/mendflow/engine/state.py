"""A run's state, as a fold of its events. Applying one costs the same however long the run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, assert_never

from mendflow.model.base import BadInputError, Effect, Json
from mendflow.model.events import (
    AttemptFailed,
    Event,
    RunAdmitted,
    RunClaimed,
    RunFinished,
    RunParked,
    Signalled,
    StepFailed,
    StepPassedOver,
    StepReopened,
    StepStarted,
    StepSucceeded,
    StepWaiting,
)
from mendflow.model.failures import Failure
from mendflow.model.identity import ancestors, step_id
from mendflow.model.messages import Usage

Status = Literal[
    "running", "waiting", "succeeded", "failed", "skipped", "cancelled", "held", "unknown"
]


@dataclass(slots=True)
class Attempt:
    started_at: float
    target: int
    ended_at: float | None = None
    failure: Failure | None = None
    answered: bool = False
    value: Json = None
    usage: Usage | None = None
    details: Json = None
    reused: bool = False

    @property
    def is_withdrawn(self) -> bool:
        """Its intent was logged, but it was stopped before anything was sent."""
        return self.failure is not None and self.failure.type == "cancelled"

    @property
    def was_refused(self) -> bool:
        """If it was an effect, that certainly did not happen."""
        return self.failure is not None and self.failure.outcome == "none" and not self.answered


@dataclass(slots=True)
class Execution:
    """One step at one path."""

    path: str
    kind: str
    started_at: float
    first_event: int
    status: Status = "running"
    effect: Effect = "read"
    request: Json = None
    attempts: list[Attempt] = field(default_factory=list)
    value: Json = None
    failure: Failure | None = None
    handled: Literal["value", "branch"] | None = None
    reason: str | None = None
    waiting: StepWaiting | None = None
    signal: Signalled | None = None
    ended_at: float | None = None
    last_event: int = 0
    moved_from: str | None = None

    @property
    def is_settled(self) -> bool:
        return self.status not in ("running", "waiting", "cancelled")

    @property
    def has_value(self) -> bool:
        return self.status == "succeeded" or self.handled == "value"

    @property
    def in_flight(self) -> bool:
        """An attempt began, and the log does not say how it ended."""
        return bool(self.attempts) and self.attempts[-1].ended_at is None

    @property
    def may_have_happened(self) -> bool:
        return self.effect != "read" and not all(one.was_refused for one in self.attempts)

    @property
    def usage(self) -> Usage:
        """What its own attempts cost in this run; a reused answer costs nothing."""
        return sum((a.usage for a in self.attempts if a.usage and not a.reused), Usage())


class RunState:
    def __init__(self, admitted: RunAdmitted) -> None:
        self.admitted = admitted
        self.executions: dict[str, Execution] = {}
        self.waiting: dict[str, Execution] = {}
        self.usage = Usage()
        self.steps_started = 0
        self.claim: RunClaimed | None = None
        self.parked: RunParked | None = None
        self.finished: RunFinished | None = None
        self.cancelled = False
        self.feedback: Json = None
        # Claims since the last sign of progress: a run that kills its executors piles them up.
        self.fruitless_claims = 0
        self._early_events: list[Signalled] = []
        self._children: dict[str, dict[str, None]] = {}
        self._applied = 0

    @classmethod
    def of(cls, events: Iterable[Event]) -> "RunState":
        admitted, *rest = events
        if not isinstance(admitted, RunAdmitted):
            raise ValueError(f"a run's log must begin with run.admitted, not {admitted.type}")
        state = cls(admitted)
        for number, event in enumerate(rest, 2):
            try:
                state.apply(event)
            except (LookupError, ValueError):
                raise BadInputError(
                    f"the log of {admitted.run} is not whole: event {number} ({event.type}) "
                    "does not follow from those before it; record the run again"
                ) from None
        return state

    @property
    def expected(self) -> dict[str, Json]:
        """What the task expected, with any feedback since."""
        return (self.admitted.task.expected or {}) | (self.feedback or {})

    def apply(self, event: Event) -> None:
        self._applied += 1
        match event:
            case StepStarted():
                self._start(event)
            case StepSucceeded():
                self._end_attempt(event, answered=True)
                value = event.reshaped[0] if event.reshaped else event.value
                self._settle(event, "succeeded").value = value
            case AttemptFailed():
                self._end_attempt(event, answered=event.answered).failure = event.failure
            case StepFailed():
                execution = self._settle(event, "failed")
                execution.failure, execution.handled = event.failure, event.handled
                execution.value = event.value
            case StepPassedOver():
                self._settle(event, event.status).reason = event.reason
            case StepWaiting():
                self._wait(event)
            case StepReopened():
                for path in event.forget:
                    del self.executions[path]
                    self.waiting.pop(path, None)
            case Signalled():
                self._signal(event)
            case RunClaimed():
                self.claim, self.parked = event, None
                self.fruitless_claims += 1
            case RunParked():
                self.parked, self.fruitless_claims = event, 0
            case RunFinished():
                self.finished = event
                self.waiting.clear()
            case RunAdmitted():
                raise ValueError(f"the run {event.run} was admitted twice")
            case _:
                assert_never(event)

    def inside(self, path: str) -> list[Execution]:
        """The executions at any depth below this one, each after the one that holds it."""
        paths = list(self._children.get(path, ()))
        for inner in paths:
            paths += self._children.get(inner, ())
        return [self.executions[inner] for inner in paths if inner in self.executions]

    def _execution(self, path: str, kind: str, at: float) -> Execution:
        execution = self.executions.get(path)
        if execution is None:
            execution = self.executions[path] = Execution(path, kind, at, self._applied)
            if "." in path:
                self._children.setdefault(next(ancestors(path)), {})[path] = None
        return execution

    def _start(self, event: StepStarted) -> None:
        execution = self._execution(event.path, event.kind, event.at)
        if not execution.attempts:
            execution.request, execution.moved_from = event.request, event.moved_from
            self.steps_started += 1
        elif execution.in_flight or execution.attempts[-1].is_withdrawn:
            execution.attempts.pop()
        execution.attempts.append(Attempt(event.at, event.target))
        execution.status, execution.effect = "running", event.effect
        execution.waiting = execution.signal = None

    def _end_attempt(self, event: StepSucceeded | AttemptFailed, *, answered: bool) -> Attempt:
        attempt = self.executions[event.path].attempts[-1]
        attempt.ended_at, attempt.answered, attempt.reused = event.at, answered, event.reused
        attempt.value, attempt.usage, attempt.details = event.value, event.usage, event.details
        if event.usage and not event.reused:
            self.usage += event.usage
        self.waiting.pop(event.path, None)
        self.fruitless_claims = 0
        return attempt

    def _settle(
        self, event: StepSucceeded | StepFailed | StepPassedOver, status: Status
    ) -> Execution:
        if isinstance(event, StepSucceeded):
            execution = self.executions[event.path]
        else:
            execution = self._execution(event.path, event.kind, event.at)
        execution.status, execution.ended_at = status, event.at
        execution.last_event = self._applied
        self.waiting.pop(event.path, None)
        return execution

    def _wait(self, event: StepWaiting) -> None:
        execution = self.executions[event.path]
        execution.status, execution.waiting = "waiting", event
        early = next((one for one in self._early_events if _answers(one, event)), None)
        if early:
            self._early_events.remove(early)
            execution.signal = early
        else:
            self.waiting[event.path] = execution

    def _signal(self, signal: Signalled) -> None:
        if signal.action == "cancel":
            self.cancelled = True
            return
        if signal.action == "feedback":
            self.feedback = signal.data
            return
        named = self.waiting.get(signal.step or "")
        for execution in [named] if named else self.waiting.values():
            if execution.waiting and _answers(signal, execution.waiting):
                execution.signal = signal
                del self.waiting[execution.path]
                return
        if signal.action == "event":
            self._early_events.append(signal)


def _answers(signal: Signalled, wait: StepWaiting) -> bool:
    if signal.action == "event":
        names = (None, wait.event, wait.path, step_id(wait.path))
        return wait.event is not None and signal.step in names
    in_time = signal.action == "expire" or wait.until is None or signal.at <= wait.until
    return wait.ask is not None and signal.step == wait.path and in_time
