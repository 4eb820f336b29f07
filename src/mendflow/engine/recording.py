"""What earlier runs already know, and when a new run or a trial may use it.

A run that continues a failed one and a trial of a candidate both ask the same question at each
call: is there an answer on record for this very request? They differ in what follows a no.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from mendflow.engine.kinds import Request
from mendflow.engine.state import Attempt, Execution, RunState
from mendflow.model.base import Effect, Json
from mendflow.model.events import Fork, Settlement
from mendflow.model.failures import Failure, StepError
from mendflow.model.identity import ancestors, step_id, without_indexes
from mendflow.model.values import same_json
from mendflow.model.workflow import Workflow, walk


@dataclass(frozen=True)
class Recorded:
    path: str
    effect: Effect
    request: Json
    attempt: Attempt
    absorbed: bool = False
    """It failed, and the run went on regardless."""
    vouched: bool = False
    """A person said that it happened, so it stands whatever the request is now."""

    @property
    def may_have_happened(self) -> bool:
        failure = self.attempt.failure
        refused = failure is not None and failure.outcome == "none" and not self.attempt.answered
        return self.effect != "read" and not refused

    @property
    def is_in_doubt(self) -> bool:
        failure = self.attempt.failure
        return not self.attempt.answered and (failure is None or failure.outcome == "unknown")


class Recording:
    def __init__(self, runs: Iterable[RunState] = (), fork: Fork | None = None) -> None:
        """`runs` are one task's, oldest first: a later one may not have reached every effect."""
        self.calls: dict[str, Recorded] = {}
        self.cleared: set[str] = set()
        for run in runs:
            self._settle(run.admitted.fork)
            for execution in run.executions.values():
                self._add(run, execution)
        self._settle(fork)

    def _add(self, run: RunState, execution: Execution) -> None:
        if not execution.attempts or execution.status in ("held", "unknown"):
            return
        around = [run.executions[path] for path in ancestors(execution.path)]
        absorbed = any(one.status == "succeeded" or one.handled for one in [execution, *around])
        # An answer that missed a check still counts, though a later attempt got none.
        answered = [one for one in execution.attempts if one.answered]
        attempt = answered[-1] if answered else execution.attempts[-1]
        new = Recorded(execution.path, execution.effect, execution.request, attempt, absorbed)
        old = self.calls.get(execution.path)
        if old is None or new.may_have_happened or not old.may_have_happened:
            self.calls[execution.path] = new
            self.cleared.discard(execution.path)

    def _settle(self, fork: Fork | None) -> None:
        for path, settlement in fork.settled.items() if fork else ():
            if settlement.happened:
                self.calls[path] = _vouched(path, self.calls.get(path), settlement)
            else:
                self.calls.pop(path, None)
                self.cleared.add(path)


def _vouched(path: str, old: Recorded | None, settlement: Settlement) -> Recorded:
    value = old.attempt.value if old and settlement.value is None else settlement.value
    attempt = Attempt(0, 0, answered=True, value=value)
    return Recorded(path, "write", old and old.request, attempt, vouched=True)


@dataclass(frozen=True)
class Question:
    path: str
    request: Request
    effect: Effect
    may_resend: bool


Verdict = Attempt | Literal["perform", "hold"]


class Continuation:
    """Decides for a run that finishes a failed one: no effect is ever made twice."""

    def __init__(self, recording: Recording, workflow: Workflow, *, by_person: bool) -> None:
        self._recording = recording
        self._by_person = by_person
        self._made = [one for one in recording.calls.values() if one.may_have_happened]
        steps = dict(walk(workflow.steps))
        self._orphans = [one for one in self._made if not _has_place(one.path, steps)]
        self._reshaped: set[str] = set()

    def note_block(self, path: str, request: Request) -> None:
        """A map over another list gives its items other paths than they had."""
        recorded = self._recording.calls.get(path)
        if recorded and not same_json(recorded.request, request):
            self._reshaped.add(path)

    def decide(self, question: Question) -> Verdict:
        recorded = self._recording.calls.get(question.path)
        if recorded is None or (question.effect != "read" and not recorded.may_have_happened):
            return self._decide_new(question, recorded)
        unchanged = recorded.vouched or same_json(recorded.request, question.request)
        if not recorded.may_have_happened:
            ended_well = recorded.attempt.answered and not recorded.attempt.failure
            usable = ended_well or (recorded.absorbed and not recorded.is_in_doubt)
            return recorded.attempt if unchanged and usable else "perform"
        if recorded.is_in_doubt and recorded.effect == "write":
            raise outcome_unknown("an earlier run sent it")
        if not unchanged:
            raise _changed("it was already made, with other arguments than it would have now")
        return self._again_or_replay(question, recorded)

    def _again_or_replay(self, question: Question, recorded: Recorded) -> Verdict:
        failure = recorded.attempt.failure
        if recorded.attempt.answered or (recorded.absorbed and failure):
            return recorded.attempt
        if recorded.effect == "idempotent":
            return "perform"
        allowed = question.may_resend or self._by_person
        return "perform" if failure and failure.retryable and allowed else recorded.attempt

    def _decide_new(self, question: Question, refused: Recorded | None) -> Verdict:
        if refused and refused.absorbed and same_json(refused.request, question.request):
            return refused.attempt
        if question.effect == "read" or question.path in self._recording.cleared:
            return "perform"
        for orphan in self._orphans:
            if same_json(orphan.request, question.request):
                self._orphans.remove(orphan)
                self._recording.calls[question.path] = replace(orphan, path=question.path)
                return self.decide(question)
        if self._orphans:
            raise _changed(f"it may be {self._orphans[0].path} under a new name, which was made")
        if not self._reshaped.isdisjoint(ancestors(question.path)):
            for made in self._made:
                if same_json(made.request, question.request):
                    raise _changed(f"the same call was already made as {made.path}")
        return "perform"


def _has_place(path: str, steps: Mapping[str, object]) -> bool:
    for name in without_indexes(path).split("."):
        if name not in steps:
            return False
        # What lies inside these has its names from elsewhere.
        if getattr(steps[name], "kind", None) in ("call", "agent"):
            break
    return True


@dataclass(frozen=True)
class Rehearsal:
    """Decides for a trial: what is on record is replayed, and no effect is ever performed."""

    recording: Recording
    overrides: Mapping[str, Json] = field(default_factory=dict)
    rerun: frozenset[str] = frozenset()
    offline: bool = False
    answers: Mapping[str, Json] = field(default_factory=dict)
    vet: Callable[[Request], Failure | None] = lambda request: None
    """Why a call that is held back would have been refused before it went out."""

    def override(self, path: str) -> Attempt | None:
        for name in (path, without_indexes(path), step_id(path)) if self.overrides else ():
            if name in self.overrides:
                return Attempt(0, 0, answered=True, value=self.overrides[name])
        return None

    def decide(self, question: Question) -> Verdict:
        if question.path in self.answers:
            return Attempt(0, 0, answered=True, value=self.answers[question.path])
        recorded = self.recording.calls.get(question.path)
        is_effect = question.effect != "read" or bool(recorded and recorded.effect != "read")
        rerun = not is_effect and not self.rerun.isdisjoint((question.path, step_id(question.path)))
        ended = recorded and (recorded.attempt.answered or recorded.attempt.failure)
        if recorded and ended and not rerun and same_json(recorded.request, question.request):
            return recorded.attempt
        if is_effect and (refusal := self.vet(question.request)):
            return Attempt(0, 0, failure=refusal)
        return "hold" if is_effect else "perform"


def outcome_unknown(cause: str) -> StepError:
    return StepError(
        "outcome_unknown",
        f"{cause}, and no answer is on record, so it may or may not have happened; "
        "find out, and say which with `mendflow settle`",
        outcome="unknown",
    )


def _changed(cause: str) -> StepError:
    return StepError(
        "effect_changed",
        f"the effect was not sent, because {cause}; say with `mendflow settle` "
        "whether what was done stands, or this call is to be sent",
    )
