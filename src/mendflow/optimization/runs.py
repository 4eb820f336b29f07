"""One workflow's trial on one case, with its score and with what it would cost in production."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from mendflow.engine.checks import meets
from mendflow.engine.state import RunState
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.identity import step_id
from mendflow.model.messages import Task, Usage
from mendflow.model.values import same_json
from mendflow.optimization.graphs import GraphFigures
from mendflow.optimization.memory import Call, is_spoiled


@dataclass
class Run:
    task: Task
    state: RunState
    calls: list[Call]
    graph: GraphFigures
    calls_in_a_row: float
    score: float = 0.0
    remark: str = ""
    """Why its score is not higher."""

    @property
    def failure(self) -> Failure | None:
        return self.state.finished.failure if self.state.finished else None

    @property
    def outputs(self) -> dict[str, Json]:
        """Without those that only an effect would show."""
        return (self.state.finished.result.outputs if self.state.finished else None) or {}

    @cached_property
    def usage(self) -> Usage:
        return sum((call.usage for call in self.calls), Usage())

    @property
    def model_calls(self) -> int:
        return sum(call.attempts for call in self.calls if call.execution.kind == "llm")

    @property
    def met_an_outage(self) -> bool:
        return any(is_spoiled(call.execution) for call in self.calls)

    @property
    def wrong_outputs(self) -> list[str]:
        known = (self.task.expected or {}).keys() & self.outputs.keys()
        return sorted(name for name in known if not meets(self.task, name, self.outputs[name]))

    def values_of(self, step: str) -> list[Json]:
        executions = self.state.executions.values()
        return [one.value for one in executions if one.has_value and step_id(one.path) == step]


def deviation(old: Run, new: Run, measured: Collection[str], relied_on: Collection[str]) -> str:
    """What differs that no score speaks for, in two runs whose `measured` outputs agree.

    `relied_on` are steps that are read by one that no trial has reached.
    """
    if old.failure or new.failure:
        return ""
    if not all(same_json(old.outputs.get(name), new.outputs.get(name)) for name in measured):
        return ""
    return next(_differences(old, new, relied_on), "")


def _differences(old: Run, new: Run, relied_on: Collection[str]) -> Iterator[str]:
    before, after = _effects(old), _effects(new)
    for path in before.keys() | after.keys():
        if not same_json(before.get(path, "none"), after.get(path, "none")):
            yield f"it changes the effect or approval {step_id(path)}"
    for name in old.outputs | new.outputs:
        if not same_json(old.outputs.get(name), new.outputs.get(name)):
            yield f"it changes the output `{name}`, which nothing scores"
    for step in relied_on:
        if not same_json(old.values_of(step), new.values_of(step)):
            yield f"it changes {step}, whose reader no trial has reached"


def _effects(run: Run) -> dict[str, Json]:
    return {
        path: one.request
        for path, one in run.state.executions.items()
        if one.attempts and (one.effect != "read" or one.kind in ("approval", "wait"))
    }
