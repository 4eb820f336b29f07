"""What earlier runs already know, and when a new run or a trial may use it.

A run that continues a failed one and a trial of a candidate both ask the same question at each
call: is there an answer on record for this very request? They differ in what follows a no.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Literal

from mendflow.engine.kinds import Request
from mendflow.engine.state import Attempt, Execution, RunState
from mendflow.model.base import Effect, Json
from mendflow.model.events import Fork, Settlement
from mendflow.model.failures import Failure, StepError
from mendflow.model.identity import ancestors, step_id, without_indexes
from mendflow.model.steps import LoopStep, MapStep, Step
from mendflow.model.values import same_json
from mendflow.model.workflow import Workflow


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
    may_have_happened: bool = False
    first_path: str | None = None
    """Where it was first made, if its step was renamed since. Its key comes from there."""

    @property
    def is_in_doubt(self) -> bool:
        failure = self.attempt.failure
        return not self.attempt.answered and (failure is None or failure.outcome == "unknown")


class Recording:
    def __init__(self, runs: Iterable[RunState] = (), fork: Fork | None = None) -> None:
        """`runs` are one task's, oldest first: a later one may not have reached every effect."""
        self.calls: dict[str, Recorded] = {}
        self.cleared: set[str] = set()
        failure = None
        for run in runs:
            self._settle(run.admitted.fork, failure)
            for execution in run.executions.values():
                self._add(run, execution)
            failure = run.finished.failure if run.finished else None
        self._settle(fork, failure)

    def move(self, source: str, path: str) -> None:
        if old := self.calls.pop(source, None):
            self.calls[path] = replace(old, path=path, first_path=old.first_path or source)

    def _add(self, run: RunState, execution: Execution) -> None:
        path, attempts = execution.path, [a for a in execution.attempts if not a.is_withdrawn]
        if not attempts or execution.status in ("held", "unknown"):
            return
        if execution.moved_from:
            self.move(execution.moved_from, path)
        around = filter(None, map(run.executions.get, ancestors(path)))
        absorbed = any(one.status == "succeeded" or one.handled for one in [execution, *around])
        # An answer that missed a check still counts, though a later attempt got none.
        answered = [one for one in attempts if one.answered]
        old = self.calls.get(path)
        if old is None or execution.may_have_happened or not old.may_have_happened:
            self.calls[path] = Recorded(
                path,
                execution.effect,
                execution.request,
                (answered or attempts)[-1],
                absorbed,
                may_have_happened=execution.may_have_happened,
                first_path=old.first_path if old else None,
            )
            self.cleared.discard(path)

    def _settle(self, fork: Fork | None, failure: Failure | None) -> None:
        """`failure` ended the run that the person answers."""
        for path, settlement in fork.settled.items() if fork else ():
            if failure and failure.step == path and (source := failure.details.get("made_as")):
                is_that_one = settlement.happened or failure.type == "outcome_unknown"
                if is_that_one:
                    self.move(source, path)
            if settlement.happened:
                self.calls[path] = _vouched(path, self.calls.get(path), settlement)
            else:
                self.calls.pop(path, None)
                self.cleared.add(path)


def _vouched(path: str, old: Recorded | None, settlement: Settlement) -> Recorded:
    value = old.attempt.value if old and settlement.value is None else settlement.value
    attempt = Attempt(0, 0, answered=True, value=value)
    request = old and old.request
    return Recorded(path, "write", request, attempt, vouched=True, may_have_happened=True)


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
        self.moves: dict[str, str] = {}
        """For each effect that was recognised under a new path, its old one."""
        self._recording = recording
        self._by_person = by_person
        # The paths of the effects that this run has not met yet, by request.
        self._unmet: dict[str, dict[str, None]] = defaultdict(dict)
        self._made_in: dict[str, list[str]] = defaultdict(list)
        for made in recording.calls.values():
            if made.may_have_happened:
                self._unmet[_fingerprint(made.request)][made.path] = None
                for block in ("", *ancestors(made.path)):
                    self._made_in[block].append(made.path)
        self._requests = {_fingerprint(one.request) for one in recording.calls.values()}
        # Effects whose step is gone, each with the indexes in its path.
        self._orphans: dict[str, list[str]] = {}
        self._reshaped: set[str] = set()
        self.note_workflow("", workflow)

    def catch_up(self, state: RunState) -> None:
        """Remember what the run had met before it was resumed."""
        for execution in state.executions.values():
            if execution.moved_from:
                self._adopt(execution.moved_from, execution.path)
            if execution.attempts:
                self._meet(execution.path)

    def note_workflow(self, call: str, workflow: Workflow) -> None:
        """Which effects made inside a `call` have no step in the workflow that it now runs."""
        for path in self._made_in.get(call, ()):
            inner = path.removeprefix(f"{call}.")
            if path in self._recording.calls and not _has_place(inner, workflow.steps):
                self._orphans[path] = _indexes(path)

    def note_block(self, path: str, request: Request) -> None:
        """A map over another list gives its items other paths than they had."""
        if recorded := self._recording.calls.get(path):
            is_same = same_json(recorded.request, request)
        else:
            is_same = not self._orphans or _fingerprint(request) in self._requests
        if not is_same:
            self._reshaped.add(path)

    def has_answer(self, path: str) -> bool:
        """If so, this run only ever replays the effect there."""
        recorded = self._recording.calls.get(path)
        return recorded is not None and recorded.may_have_happened and recorded.attempt.answered

    def first_path(self, path: str) -> str:
        recorded = self._recording.calls.get(path)
        return (recorded and recorded.first_path) or path

    def decide(self, question: Question) -> Verdict:
        recorded = self._recording.calls.get(question.path)
        if recorded is None or (question.effect != "read" and not recorded.may_have_happened):
            return self._decide_new(question, recorded)
        self._meet(question.path)
        unchanged = recorded.vouched or same_json(recorded.request, question.request)
        if not recorded.may_have_happened:
            ended_well = recorded.attempt.answered and not recorded.attempt.failure
            usable = ended_well or (recorded.absorbed and not recorded.is_in_doubt)
            return recorded.attempt if unchanged and usable else "perform"
        if recorded.is_in_doubt and recorded.effect == "write":
            raise outcome_unknown("an earlier run sent it", self.moves.get(question.path))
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
        if refused and same_json(refused.request, question.request):
            return refused.attempt if refused.absorbed else "perform"
        if question.effect == "read" or question.path in self._recording.cleared:
            return "perform"
        path, twins = question.path, self._unmet.get(_fingerprint(question.request), {})
        if renamed := next((twin for twin in twins if twin in self._orphans), None):
            self._adopt(renamed, path)
            return self.decide(question)
        # In a list that is as it was, another item's effect cannot be this one.
        has_moved, indexes = not self._reshaped.isdisjoint(ancestors(path)), _indexes(path)
        for orphan, its_indexes in self._orphans.items():
            if has_moved or its_indexes == indexes or len(its_indexes) != len(indexes):
                raise _changed(f"it may be {orphan} under a new name, which was made", orphan)
        for twin in twins:
            if has_moved or without_indexes(twin) != without_indexes(path):
                raise _changed(f"the same call was already made as {twin}")
        return "perform"

    def _adopt(self, orphan: str, path: str) -> None:
        self._meet(orphan)
        self._orphans.pop(orphan, None)
        self._recording.move(orphan, path)
        self.moves[path] = orphan

    def _meet(self, path: str) -> None:
        if (recorded := self._recording.calls.get(path)) and recorded.may_have_happened:
            self._unmet[_fingerprint(recorded.request)].pop(path, None)


def request_key(request: Json) -> str:
    return blake2b(_fingerprint(request).encode(), digest_size=12).hexdigest()


def _fingerprint(request: Json) -> str:
    """Equal for requests that are equal as JSON, where 1 is 1.0."""
    plain = json.loads(json.dumps(request), parse_float=_whole_if_possible)
    return json.dumps(plain, sort_keys=True)


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _indexes(path: str) -> list[str]:
    return re.findall(r"\[\d+\]", path)


def _has_place(path: str, steps: Mapping[str, Step]) -> bool:
    """Whether an effect could be made at this path."""
    head, _, rest = path.partition(".")
    name, index, _ = head.partition("[")
    step = steps.get(name)
    if step is None:
        return False
    if isinstance(step, MapStep | LoopStep):
        return bool(index) and _has_place(rest, step.steps)
    if step.kind in ("call", "agent"):
        # What lies inside these has its names from elsewhere.
        return bool(rest) and bool(index) == (step.kind == "agent")
    return not rest and step.kind not in ("set", "switch", "approval", "wait")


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
    is_out_of_reach: Callable[[Request], bool] = lambda request: False
    """Whether a read cannot be made from here, and so is held back too."""
    recall: Callable[[Question], Attempt | None] = lambda question: None
    """How the same read ended in another trial."""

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
        if not is_effect and not rerun and (known := self.recall(question)):
            return known
        ended = recorded and (recorded.attempt.answered or recorded.attempt.failure)
        if recorded and ended and not rerun and same_json(recorded.request, question.request):
            return recorded.attempt
        if is_effect and (refusal := self.vet(question.request)):
            return Attempt(0, 0, failure=refusal)
        return "hold" if is_effect or self.is_out_of_reach(question.request) else "perform"


def outcome_unknown(cause: str, made_as: str | None = None) -> StepError:
    return StepError(
        "outcome_unknown",
        f"{cause}, and no answer is on record, so it may or may not have happened; "
        "find out, and say which with `mendflow settle`",
        outcome="unknown",
        details={"made_as": made_as} if made_as else None,
    )


def _changed(cause: str, made_as: str | None = None) -> StepError:
    return StepError(
        "effect_changed",
        f"the effect was not sent, because {cause}; say with `mendflow settle` "
        "whether what was done stands, or this call is to be sent",
        details={"made_as": made_as} if made_as else None,
    )
