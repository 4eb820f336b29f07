"""What no score speaks for, and so must stay as it is: other outputs, effects and untried ways."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mendflow.model.base import Json
from mendflow.model.expressions import Expression, Reference
from mendflow.model.graph import Node, compile_workflow
from mendflow.model.identity import ancestors, step_id
from mendflow.model.values import as_text, same_json
from mendflow.model.workflow import Workflow
from mendflow.optimization.order import Order
from mendflow.optimization.runs import Run


@dataclass(frozen=True)
class Survey:
    """What the trials of the original reached."""

    ran: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    """Those of them that had no effect."""
    relied_on: set[Reference] = field(default_factory=set)
    """The values that a step reads which no trial reached, or the switch before one."""
    guards: set[str] = field(default_factory=set)
    """Steps that always gave such a value alike, so that no case shows what they are good for."""

    def deviation(
        self, old: Run, new: Run, measured: Collection[str], stand_ins: Mapping[str, Reference]
    ) -> str:
        """What else differs in two runs whose `measured` outputs agree."""
        if old.failure or new.failure:
            return ""
        if not all(same_json(old.outputs.get(name), new.outputs.get(name)) for name in measured):
            return ""
        return next(self._differences(old, new, stand_ins), "")

    def _differences(self, old: Run, new: Run, stand_ins: Mapping[str, Reference]) -> Iterator[str]:
        before, after = _effects(old), _effects(new)
        for path in before.keys() | after.keys():
            if not same_json(before.get(path, "none"), after.get(path, "none")):
                yield f"it changes the effect or approval {step_id(path)}"
        for name in old.outputs | new.outputs:
            if not same_json(old.outputs.get(name), new.outputs.get(name)):
                yield f"it changes the output `{name}`, which nothing scores"
        for one in self.relied_on:
            if not same_json(_values(old, one, stand_ins), _values(new, one, stand_ins)):
                yield f"it changes {one.keys[0]}, on which a step depends that no trial has reached"


def survey(workflow: Workflow, runs: Sequence[Run]) -> Survey:
    executions = [one for run in runs for one in run.state.executions.values()]
    ran = {step_id(one.path) for one in executions if one.attempts}
    acting = {
        step_id(path)
        for one in executions
        if one.effect != "read" or one.status == "held"
        for path in (one.path, *ancestors(one.path))
    }
    nodes = Order(workflow, ()).nodes
    unreached = [node for name, node in nodes.items() if name not in ran]
    gates = [nodes[edge.step] for node in unreached for edge in node.edges if edge.case]
    expressions = [one for node in (*unreached, *gates) for one in _expressions(node)]
    known = {name for run in runs for name in run.outputs}
    for name, template in compile_workflow(workflow).outputs.items():
        expressions += [one for _, one in template.expressions if name not in known]
    deciding = _steps_read([one for gate in gates for one in _expressions(gate)])
    guards = {
        str(one.keys[0])
        for one in deciding
        if len({as_text(value) for run in runs for value in _values(run, one, {})}) == 1
    }
    return Survey(ran, ran - acting, _steps_read(expressions), guards)


def _expressions(node: Node) -> Iterator[Expression]:
    for template in node.templates.values():
        yield from (one for _, one in template.expressions)
    for conditions in node.conditions.values():
        yield from conditions


def _steps_read(expressions: Sequence[Expression]) -> set[Reference]:
    references = (one for expression in expressions for one in expression.references)
    return {one for one in references if one.root == "steps" and one.keys}


def _values(run: Run, read: Reference, stand_ins: Mapping[str, Reference]) -> list[Json]:
    """Where the step was removed, those of what is read in its place."""
    values: list[Json]
    if read.root != "steps":
        values, keys = [run.task.inputs], read.keys
    elif not (values := run.values_of(name := str(read.keys[0]))) and name in stand_ins:
        other = stand_ins[name]
        return _values(run, Reference(other.root, (*other.keys, *read.keys[1:])), stand_ins)
    else:
        keys = read.keys[1:]
    for key in keys:
        values = [value.get(key) if isinstance(value, dict) else value for value in values]
    return values


def _effects(run: Run) -> dict[str, Json]:
    return {
        path: one.request
        for path, one in run.state.executions.items()
        if one.attempts and (one.effect != "read" or one.kind in ("approval", "wait"))
    }
