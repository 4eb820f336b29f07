"""One node that converts to an invalid step must not cost the user all the others."""

import re
from copy import deepcopy
from dataclasses import replace

from mendflow.formats.platforms.changes import steps_in
from mendflow.formats.platforms.conversion import Conversion, NodeReport, UnconvertibleError
from mendflow.formats.platforms.writing import unsupported_step
from mendflow.model.base import Json
from mendflow.model.patch import step_of
from mendflow.model.problems import Problem, dotted, errors_among
from mendflow.model.validation import examine
from mendflow.model.values import as_text

_MENTION = re.compile(r"\bsteps\.(\w+)")


def made_valid(conversion: Conversion) -> Conversion:
    """Each invalid step becomes one that fails with the reason, and its node is unsupported."""
    errors = errors_among(examine(conversion.workflow)[1])
    if not errors:
        return conversion
    workflow, reasons = deepcopy(conversion.workflow), {}
    steps = {step_id: (step, block) for step_id, step, block in steps_in(workflow)}
    for problem in errors:
        node = conversion.node_of_step.get(step_id := step_of(problem.path) or "")
        if node is None or step_id not in steps or "after" in problem.path:
            raise _refusal(conversion, problem)
        if step_id not in reasons:
            reasons[step_id] = f"{problem.path[-1]}: {problem.message.rpartition('; ')[0]}"
            _make_fail(step_id, node, reasons[step_id], steps)
    if left := errors_among(examine(workflow)[1]):
        raise _refusal(conversion, next(iter(errors or left)))
    kept = {step_id for step_id, *_ in steps_in(workflow)}
    nodes = []
    for node in conversion.nodes:
        if why := next((reasons[step] for step in node.steps if step in reasons), None):
            node = replace(node, fidelity="unsupported", why=why)
        elif not kept.issuperset(node.steps):
            node = replace(node, fidelity="unsupported", why="it is inside an unsupported node")
        nodes.append(node)
    return replace(conversion, workflow=workflow, nodes=nodes)


def _make_fail(
    step_id: str, node: NodeReport, why: str, steps: dict[str, tuple[Json, str | None]]
) -> None:
    step, block = steps[step_id]
    read = dict.fromkeys(_MENTION.findall(as_text(step)))
    siblings = [one for one in read if one != step_id and one in steps and steps[one][1] == block]
    after = step.get("after") or siblings
    step.clear()
    step.update(unsupported_step(node.node, node.type, why), **({"after": after} if after else {}))
    for other, _ in steps.values():
        edges = other.get("after")
        if isinstance(edges, str):
            edges = other["after"] = [edges]
        edges = edges["any"] if isinstance(edges, dict) else edges or []
        edges[:] = dict.fromkeys(step_id if e.startswith(f"{step_id}.") else e for e in edges)


def _refusal(conversion: Conversion, problem: Problem) -> UnconvertibleError:
    node = conversion.node_of_step.get(step_of(problem.path) or "")
    place = f"the node {node.node}" if node else dotted(problem.path) or "the file"
    return UnconvertibleError(f"{place} gives no valid workflow: {problem.message}")
