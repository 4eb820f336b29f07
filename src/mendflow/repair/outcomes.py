"""How one case came out under one version of the workflow, and how two such outcomes compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mendflow.engine.checks import expected_of
from mendflow.engine.recording import Recording
from mendflow.engine.secrets import MASK
from mendflow.engine.state import Execution, RunState
from mendflow.model.base import Json
from mendflow.model.events import Event, RunFinished, StepEvent, StepReopened
from mendflow.model.failures import Failure
from mendflow.model.identity import without_indexes
from mendflow.model.kinds import CODE, OUTSIDE
from mendflow.model.messages import Task
from mendflow.model.values import as_text, is_number, same_json
from mendflow.repair.values import leaves, map_leaves

_PROSE_CHARACTERS = 20


@dataclass(frozen=True)
class RecordedCase:
    """A task, whose `expected` includes any late feedback, and its runs' logs, oldest first.

    With no log, the case's first run is a trial.
    """

    task: Task
    logs: Sequence[list[Event]] = ()


class Past:
    """What is on record for one case: its runs, and the trials that made further reads."""

    def __init__(self, logs: Sequence[list[Event]]) -> None:
        self.logs = list(logs)

    @property
    def has_failed(self) -> bool:
        last = self.logs[-1][-1] if self.logs else None
        return isinstance(last, RunFinished) and last.failure is not None

    @cached_property
    def recording(self) -> Recording:
        return Recording(map(RunState.of, self.logs))


class Outcome:
    def __init__(
        self, task: Task, log: list[Event], past: Past, *, is_preview: bool = False
    ) -> None:
        self.task, self.log, self.past, self._is_preview = task, log, past, is_preview
        self.state = RunState.of(log)
        finished = self.state.finished
        self.failure = finished.failure if finished else Failure(type="cancelled", message="")
        self.outputs = finished.result.outputs if finished else None
        self.undecided = finished.undecided if finished else []
        self.expected = expected_of(task, self.outputs)
        self.is_reproducible = True
        self.original: Outcome | None = None
        """The run that this one replays, which may have been of another version."""

    @property
    def executions(self) -> dict[str, Execution]:
        return self.state.executions

    @property
    def replayable_log(self) -> list[Event]:
        """A preview has masks for secrets, which no trial can restore, so those calls are left out.

        They would hide the real record of the same calls, and a trial would make them again.
        """
        if not self._is_preview:
            return self.log
        masked = {
            path
            for path, one in self.executions.items()
            if MASK in as_text([one.request, *(attempt.value for attempt in one.attempts)])
        }
        return [
            event.model_copy(update={"forget": [p for p in event.forget if p not in masked]})
            if isinstance(event, StepReopened)
            else event
            for event in self.log
            if not (isinstance(event, StepEvent) and event.path in masked)
        ]

    @cached_property
    def matched(self) -> set[str]:
        outputs = self.outputs or {}
        return {k for k, v in self.expected.items() if k in outputs and same_json(outputs[k], v)}

    @cached_property
    def hits(self) -> set[tuple[Json, ...]]:
        """The parts of the expectation that are met, and those that would be if rounded."""
        got, hits = dict(leaves(self.outputs or {})), set()
        for path, wanted in leaves(self.expected):
            value = got.get(path, ...)
            if is_number(value) and is_number(wanted):
                hits |= (
                    {(*path, "~")}
                    if any(round(value, n) == wanted for n in (1, 2)) or value == wanted
                    else set()
                )
            if same_json(value, wanted):
                hits.add(path)
        return hits | {(name,) for name in self.matched}

    @property
    def mismatched(self) -> list[str]:
        return [k for k in self.expected if k in (self.outputs or {}) and k not in self.matched]

    @cached_property
    def symptom(self) -> str:
        """The same for cases that fail in the same way."""
        if self.failure is None:
            return ""
        details = self.failure.details
        keys = ("place", "problem", "key", "line", "status", "exception")
        facts = [without_indexes(self.failure.step or ""), self.failure.type]
        # In these the message names what is missing, and no value.
        named = self.failure.type == "tool_arguments" or details.get("exception") == "KeyError"
        return repr([*facts, *map(details.get, keys), named and self.failure.message])

    @property
    def withheld(self) -> list[Execution]:
        """The calls that were about to be made, and were not."""
        return [
            one
            for one in self.executions.values()
            if one.status in ("held", "unknown") and one.attempts and one.kind in OUTSIDE | CODE
        ]

    @cached_property
    def live(self) -> list[Execution]:
        """The calls that really went out."""
        return [
            one
            for one in self.executions.values()
            if one.kind in OUTSIDE and any(a.ended_at and not a.reused for a in one.attempts)
        ]

    @property
    def asked_a_model(self) -> bool:
        calls = self.past.recording.calls
        return any(
            one.kind == "llm"
            and one.status == "succeeded"
            and (
                one in self.live
                or one.path not in calls
                or not same_json(calls[one.path].request, one.request)
            )
            for one in self.executions.values()
        )

    @cached_property
    def effects(self) -> dict[str, Json]:
        """The request of each effect that was made, or held back."""
        return {
            path: one.request
            for path, one in self.executions.items()
            if one.attempts and (one.effect != "read" or one.kind == "approval")
        }

    def changed_effects(self) -> list[str]:
        """The effects that already happened, and would now be made with other arguments."""
        calls = self.past.recording.calls
        return [
            path
            for path, request in self.effects.items()
            if path in calls
            and calls[path].may_have_happened
            and not same_json(calls[path].request, request)
        ]


def progress(before: Outcome, after: Outcome) -> float:
    """1 if a failing case now passes, less if it got further, and below 0 if it got worse."""
    if after.failure is None:
        return 1
    is_at_a_step = after.failure.type == "expression" and after.outputs is None
    if before.outputs is not None and is_at_a_step and after.asked_a_model:
        # A model's new answer led the run to an expression that it had not reached before.
        return 0.3
    if before.hits != after.hits:
        return 0.6 if before.hits < after.hits else -0.5
    if before.failure is None or before.symptom == after.symptom:
        return 0
    if before.outputs is not None:
        return -0.5 if after.outputs is None else 0.3 * _checks_passed(before, after)
    at = after.executions.get(after.failure.step or "")
    was = before.executions.get(at.path) if at else None
    is_new_harm = was is not None and was.status == "succeeded"
    if before.failure.step == after.failure.step and _stops_sooner(before.failure, after.failure):
        return 0
    return 0.3 if not is_new_harm and _succeeded(after) >= _succeeded(before) else 0


def _stops_sooner(before: Failure, after: Failure) -> bool:
    """Code that now raises on an earlier line has been harmed, and has not got further."""
    return bool((after.details.get("line") or 0) < (before.details.get("line") or 0))


def _checks_passed(before: Outcome, after: Outcome) -> bool:
    def reached(outcome: Outcome) -> float:
        place = outcome.failure.details.get("place", []) if outcome.failure else []
        return float(place[1] if place[:1] == ["checks"] else "inf")

    return reached(after) > reached(before)


def _succeeded(outcome: Outcome) -> int:
    return sum(one.status in ("succeeded", "held") for one in outcome.executions.values())


def drifted(before: Outcome, after: Outcome) -> bool:
    """Whether a passing case now answers or acts otherwise. A model may word things anew."""
    if before.original and not before.original.failure and not drifted(before.original, after):
        return False
    old, new = ([one.outputs, one.effects] for one in (before, after))
    if after.asked_a_model:
        old, new = map_leaves(_unless_prose, old), map_leaves(_unless_prose, new)
    return not same_json(old, new)


def _unless_prose(value: Json) -> Json:
    is_prose = isinstance(value, str) and " " in value and len(value) > _PROSE_CHARACTERS
    return "" if is_prose else value
