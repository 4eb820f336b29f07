"""Checks on a step's answer, and a workflow's outputs with the checks on them."""

from collections.abc import Mapping, Sequence, Set

from mendflow.engine.context import UnknownValueError
from mendflow.engine.scope import Names, Scope, evaluate
from mendflow.model.base import Json
from mendflow.model.expressions import Expression, Skipped
from mendflow.model.failures import StepError
from mendflow.model.graph import Graph
from mendflow.model.messages import Task
from mendflow.model.values import preview, same_json


def require_checks(
    checks: Sequence[Expression],
    names: Names,
    undecided: list[str],
    unknown_outputs: Set[str] = frozenset(),
) -> None:
    for number, check in enumerate(checks):
        try:
            if unknown_outputs and _reads_any(check, unknown_outputs):
                raise UnknownValueError("it reads an unknown output")
            holds = evaluate(check, names, "checks", number)
        except Skipped:
            continue
        except UnknownValueError:
            undecided.append(check.source)
            continue
        if not holds:
            details = {"expression": check.source, "place": ["checks", number]}
            raise StepError("check", f"the check `{check.source}` is false", details=details)


def _reads_any(check: Expression, outputs: Set[str]) -> bool:
    return any(
        reference.root == "outputs" and (not reference.keys or reference.keys[0] in outputs)
        for reference in check.references
    )


def compute_outputs(graph: Graph, scope: Scope) -> dict[str, Json]:
    """In a trial, an output whose value is unknown is left out."""
    outputs = {}
    for name, template in graph.outputs.items():
        try:
            outputs[name] = evaluate(template, scope.names, "outputs", name)
        except Skipped:
            outputs[name] = None
        except UnknownValueError:
            continue
    return outputs


def require_workflow_checks(graph: Graph, scope: Scope, outputs: Mapping[str, Json]) -> None:
    names = {**scope.names, "outputs": outputs}
    require_checks(graph.checks, names, scope.run.undecided, graph.outputs.keys() - outputs)


def require_expected(task: Task, outputs: Mapping[str, Json], scope: Scope) -> None:
    # Masked before it is shortened: half a secret would no longer be recognised.
    mask = scope.run.runtime.secrets.mask
    for name, wanted in (task.expected or {}).items():
        if name not in outputs:
            scope.run.undecided.append(f"outputs.{name} == {preview(mask(wanted))}")
        elif not meets(task, name, outputs[name]):
            raise StepError(
                "check",
                f"the output {name} is {preview(mask(outputs[name]))}, "
                f"but {preview(mask(wanted))} was expected",
                details={"place": ["outputs", name], "expected": wanted},
            )


def meets(task: Task, name: str, output: Json) -> bool:
    """Whether an output is what the task expects of it."""
    is_its_text = name in task.expected_text and output == task.expected_text[name]
    return is_its_text or same_json(output, (task.expected or {}).get(name))


def expected_of(task: Task, outputs: Mapping[str, Json] | None) -> dict[str, Json]:
    """What the task expects, with a CSV cell as text where that is how an output met it."""
    texts = task.expected_text.items()
    met = {name: text for name, text in texts if (outputs or {}).get(name) == text}
    return {name: met.get(name, wanted) for name, wanted in (task.expected or {}).items()}
