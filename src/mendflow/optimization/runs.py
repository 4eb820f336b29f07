"""One workflow's trial on one case, with its score and with what it would cost in production."""

from dataclasses import dataclass
from functools import cached_property

from mendflow.engine.checks import meets
from mendflow.engine.state import RunState
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.identity import step_id
from mendflow.model.messages import Task, Usage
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
