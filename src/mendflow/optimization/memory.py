"""Every read that a search has made, so that no candidate pays for an unchanged step."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mendflow.engine.allowance import REFUSED
from mendflow.engine.recording import request_key
from mendflow.engine.state import Execution, RunState
from mendflow.model.checkpoint import Checkpoint, Remembered
from mendflow.model.events import AttemptFailed, Event, StepSucceeded
from mendflow.model.kinds import OUTSIDE
from mendflow.model.messages import Usage

# These say nothing about a workflow, and might not happen a second time.
OUTAGES = frozenset(
    {"timeout", "connection", "rate_limit", "model_unavailable", "access_denied", "quota"}
)

Known = dict[str, dict[str, StepSucceeded | AttemptFailed]]


class Call(NamedTuple):
    """An execution that asked the outside, with what it took when it was really made."""

    execution: Execution
    usage: Usage
    seconds: float
    attempts: int
    target: int
    """Which of its models answered."""


class Memory:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.answers = checkpoint.answers

    def known(self, case: str, aliases: Mapping[str, str]) -> Known:
        """`aliases` gives new steps the answers of the steps that they were copied from."""
        known = {
            path: {key: one.event for key, one in answers.items()}
            for path, answers in self.answers.get(case, {}).items()
        }
        for new, old in aliases.items():
            for path in list(known):
                copy = re.sub(rf"(^|\.){re.escape(old)}$", rf"\g<1>{new}", path)
                known[copy] = known[path] | known.get(copy, {})
        return known

    def absorb(
        self, case: str, log: list[Event], run: RunState, aliases: Mapping[str, str] = {}
    ) -> Iterator[Call]:
        answers = self.answers.setdefault(case, {})
        endings = {e.path: e for e in log if isinstance(e, StepSucceeded | AttemptFailed)}
        for path, execution in run.executions.items():
            if execution.kind not in OUTSIDE or path not in endings:
                continue
            key, call = request_key(execution.request), _as_made(execution)
            if execution.attempts[-1].reused:
                head, dot, step = path.rpartition(".")
                places = (path, f"{head}{dot}{aliases.get(step, step)}")
                if old := next(
                    (answers[p][key] for p in places if key in answers.get(p, ())), None
                ):
                    call = call._replace(
                        seconds=old.seconds, attempts=old.attempts, target=old.target
                    )
            elif execution.effect == "read" and not is_spoiled(execution):
                event = endings[path].model_copy(update={"usage": call.usage, "details": None})
                answers.setdefault(path, {})[key] = Remembered(
                    event=event, seconds=call.seconds, attempts=call.attempts, target=call.target
                )
            yield call


def is_spoiled(execution: Execution) -> bool:
    failures = [one.failure for one in execution.attempts if one.failure]
    last = execution.attempts[-1].failure if execution.attempts else None
    return any(one.type in (REFUSED, "budget") for one in failures) or bool(
        last and last.type in OUTAGES
    )


def _as_made(execution: Execution) -> Call:
    attempts = execution.attempts
    usage = sum((one.usage for one in attempts if one.usage), Usage())
    seconds = sum((one.ended_at or one.started_at) - one.started_at for one in attempts)
    return Call(
        execution, usage, 0 if attempts[-1].reused else seconds, len(attempts), attempts[-1].target
    )
