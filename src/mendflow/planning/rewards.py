"""What one run says of each agent that took part in it."""

from collections.abc import Iterator, Mapping

from mendflow.engine.checks import meets
from mendflow.engine.state import Execution, RunState
from mendflow.model.base import Json
from mendflow.model.library import Outcome
from mendflow.model.values import same_json

Outcomes = dict[str, dict[Outcome, float]]

_NOBODYS_FAULT = frozenset({"budget", "cancelled", "quarantined", "erased", "internal"})
_CALLERS_FAULT = frozenset({"bad_input", "tool_arguments", "call_depth"})


def outcomes_of(run: RunState, *, is_plan: bool, task: Outcome | None = None) -> Outcomes:
    """By agent, with its share in each outcome. A goal's `task` was `novel`, or `reused` a plan."""
    if run.finished is None or run.cancelled:
        return {}
    failure, own = run.finished.failure, run.admitted.task.workflow
    if failure and failure.type in _NOBODYS_FAULT:
        return {}
    if is_wrong(run):
        # Nothing says which of them strayed, so they share the penalty.
        parts = {agent for agent, one in _parts(run) if one.status == "succeeded"}
        return {**{agent: {"drifted": 1 / len(parts)} for agent in parts}, own: {"drifted": 1}}
    found: Outcomes = {agent: {"failed": 1} for agent, one in _parts(run) if _is_at_fault(one)}
    if failure:
        # A plan is as good as its agents, and they carry the blame for their own failures.
        return found if is_plan and found else {**found, own: {"failed": 1}}
    earned: dict[Outcome, float] = {"correct": 1, **({task: 1} if task else {})}
    done = [(agent, one) for agent, one in _parts(run) if one.status == "succeeded"]
    useful = {agent for agent, one in done if not _adds_nothing(one, run)}
    for agent, _ in done:
        found.setdefault(agent, earned if agent in useful else {"idle": 1})
    return {own: earned, **found}


def is_wrong(run: RunState) -> bool:
    """Whether it gave outputs, but not those that were expected, or that feedback asks for."""
    outputs = run.finished.result.outputs if run.finished else None
    if outputs is None:
        return False
    task, feedback = run.admitted.task, run.feedback or {}
    return any(
        not same_json(value, feedback[name]) if name in feedback else not meets(task, name, value)
        for name, value in outputs.items()
        if name in feedback or name in (task.expected or {})
    )


def examples_in(run: RunState, agent: str) -> Iterator[tuple[Mapping[str, Json], Json]]:
    """What an agent was given and what it gave, in a run that went well."""
    if run.finished is None or run.finished.failure or is_wrong(run):
        return
    if run.admitted.task.workflow == agent:
        yield run.admitted.task.inputs, run.finished.result.outputs
    for name, one in _parts(run):
        if name == agent and one.status == "succeeded" and one.attempts:
            # The attempt has the agent's own answer, from before any `reshape`.
            yield one.request.get("with") or {}, one.attempts[-1].value


def versions_in(run: RunState) -> dict[str, int | None]:
    """The version in which each agent took part. A tool has none."""
    called = {agent: one.request.get("version") for agent, one in _parts(run)}
    return called | {run.admitted.task.workflow: run.admitted.version}


def _parts(run: RunState) -> Iterator[tuple[str, Execution]]:
    for one in run.executions.values():
        key = {"call": "workflow", "tool": "use"}.get(one.kind)
        if key and one.request and (name := one.request.get(key)):
            yield name, one


def _is_at_fault(one: Execution) -> bool:
    if one.status != "failed" or one.failure is None:
        return False
    was_misused = one.failure.type in _CALLERS_FAULT and one.failure.step in (None, one.path)
    return not was_misused and one.failure.type not in _NOBODYS_FAULT


def _adds_nothing(one: Execution, run: RunState) -> bool:
    """It had no effect, and its answer holds no value at all."""
    values = one.value.values() if isinstance(one.value, dict) else [one.value]
    is_empty = all(value is None for value in values)
    return is_empty and all(step.effect == "read" for step in [one, *run.inside(one.path)])
