"""Tells from the logs alone what continuing failed tasks would reuse, and what it would send."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from mendflow.engine.recording import Recorded, Recording
from mendflow.engine.state import RunState
from mendflow.model.identity import step_id, without_indexes
from mendflow.model.incidents import StepPreview
from mendflow.model.steps import Step
from mendflow.model.workflow import Workflow, walk

CALLS = frozenset({"http", "tool", "llm", "retrieve"})
CALLERS = CALLS | {"agent", "call"}
# These say what is done with an answer, and not what is asked.
NOT_IN_REQUEST = {"reshape", "checks", "retry", "timeout", "on_error", "after", "description"}


def preview_steps(
    tasks: Iterable[list[RunState]], failed: Workflow, following: Workflow
) -> list[StepPreview]:
    """Each task is its runs, oldest first."""
    old, new = dict(walk(failed.steps)), dict(walk(following.steps))
    changed = {name for name in old.keys() & new.keys() if _asks(old[name]) != _asks(new[name])}
    callers = [name for name, step in new.items() if step.kind in CALLERS]
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for runs in tasks:
        for step, fate in dict.fromkeys(_fates(runs, callers, changed)):
            counts[step][fate] += 1
    return [StepPreview(step=step, **fates) for step, fates in counts.items()]


def _asks(step: Step) -> object:
    return step.model_dump(exclude=NOT_IN_REQUEST)


def _fates(
    runs: list[RunState], callers: list[str], changed: set[str]
) -> Iterator[tuple[str, str]]:
    kinds = {path: one.kind for run in runs for path, one in run.executions.items()}
    calls = Recording(runs).calls
    for path, call in calls.items():
        if kinds.get(path) in CALLS:
            yield without_indexes(path), _fate(call, step_id(path) in changed)
    begun = set(map(step_id, calls))
    yield from ((name, "new") for name in callers if name not in begun)


def _fate(call: Recorded, is_changed: bool) -> str:
    attempt = call.attempt
    if not call.may_have_happened:
        stands = call.absorbed or (attempt.answered and not attempt.failure)
        return "reused" if stands and not is_changed else "again"
    if (is_changed and not call.vouched) or (call.is_in_doubt and call.effect == "write"):
        return "in_doubt"
    if attempt.answered or call.absorbed:
        return "reused"
    may_cure = call.effect == "idempotent" or (attempt.failure and attempt.failure.retryable)
    return "again" if may_cure else "reused"
