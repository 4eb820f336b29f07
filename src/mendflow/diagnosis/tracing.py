"""Makes the symbolic trace of one of mendflow's own runs."""

from collections.abc import Container, Mapping, Sequence

from mendflow.engine.checks import expected_of
from mendflow.engine.state import Execution, RunState
from mendflow.model.base import Json
from mendflow.model.events import Event
from mendflow.model.failures import Failure
from mendflow.model.graph import Block, Node, compile_workflow
from mendflow.model.identity import ancestors, step_id, without_indexes
from mendflow.model.steps import CallStep, Step
from mendflow.model.trace import NodeStatus, RunStatus, Trace, TraceNode
from mendflow.model.values import preview, same_json
from mendflow.model.workflow import Workflow

_STATUS: dict[str, NodeStatus] = {
    "succeeded": "succeeded",
    "failed": "failed",
    "skipped": "skipped",
    "cancelled": "cancelled",
}


def trace_of(
    log: Sequence[Event],
    workflow: Workflow | None = None,
    called: Mapping[str, Workflow] | None = None,
) -> Trace:
    """`called` holds the workflows that `call` steps ran, by name.

    A run whose outputs were later contradicted by feedback counts as failed.
    """
    state = RunState.of(log)
    task, finished = state.admitted.task, state.finished
    outputs = finished.result.outputs if finished else None
    error = finished.failure if finished else None
    expected = (expected_of(task, outputs) | _feedback(state.feedback)) or None
    status: RunStatus = "unfinished"
    if finished:
        error = error or _contradiction(outputs, expected)
        cancelled = finished.result.status == "cancelled"
        status = "cancelled" if cancelled else "failed" if error else "succeeded"
    trace = Trace(
        id=state.admitted.run,
        workflow=task.workflow,
        version=state.admitted.version,
        status=status,
        error=error,
        inputs=task.inputs,
        outputs=outputs,
        expected=expected,
        started_at=state.admitted.at,
        nodes=[_node(execution, state) for execution in state.executions.values()],
    )
    return with_workflow(trace, workflow, called) if workflow else trace


def with_workflow(
    trace: Trace, workflow: Workflow, called: Mapping[str, Workflow] | None = None
) -> Trace:
    """Give each node its step's settings and the nodes that it read."""
    called = dict(called or trace.called)
    blocks: dict[str | None, Block] = {None: compile_workflow(workflow).block}
    settings: dict[Node, dict[str, Json]] = {}
    paths = {node.path for node in trace.nodes}
    nodes = []
    for node in trace.nodes:
        block = blocks.get(node.parent)
        step = block.nodes.get(node.name) if block else None
        if step is None:
            nodes.append(node)
            continue
        callee = called.get(step.step.workflow) if isinstance(step.step, CallStep) else None
        if inner := compile_workflow(callee).block if callee else step.inner:
            blocks[node.path] = inner
        if step not in settings:
            settings[step] = settings_of(step.step)
        found = (visible(node.path, name, paths) for name in sorted(step.mentions))
        changes = {"configuration": settings[step], "reads": [path for path in found if path]}
        nodes.append(node.model_copy(update=changes))
    return trace.model_copy(update={"nodes": nodes, "definition": workflow, "called": called})


def visible(path: str, name: str, paths: Container[str]) -> str | None:
    """The execution that `steps.<name>` means to the one at `path`."""
    while "." in path:
        path = path.rpartition(".")[0]
        if f"{path}.{name}" in paths:
            return f"{path}.{name}"
    return name if name in paths else None


def settings_of(step: Step) -> dict[str, Json]:
    return step.model_dump(mode="json", exclude_unset=True, exclude={"steps"})


def _feedback(data: Json) -> dict[str, Json]:
    if not isinstance(data, dict):
        return {}
    wrapped = data.keys() == {"expected"} and isinstance(data["expected"], dict)
    return dict(data["expected"] if wrapped else data)


def _contradiction(outputs: Json, expected: Mapping[str, Json] | None) -> Failure | None:
    for name, wanted in (expected or {}).items():
        if outputs and name in outputs and not same_json(outputs[name], wanted):
            return Failure(
                type="check",
                message=f"the output {name} is {preview(outputs[name])}, "
                f"but {preview(wanted)} was expected",
                details={"place": ["outputs", name], "expected": wanted},
            )
    return None


def _node(execution: Execution, state: RunState) -> TraceNode:
    last = execution.attempts[-1] if execution.attempts else None
    parent = next(ancestors(execution.path), None)
    in_agent = parent in state.executions and state.executions[parent].kind == "agent"
    details = dict(last.details) if last and isinstance(last.details, dict) else {}
    if execution.reason:
        details["reason"] = execution.reason
    if last and execution.status == "succeeded" and not same_json(last.value, execution.value):
        details["answer"] = last.value
    return TraceNode(
        path=execution.path,
        name=step_id(parent if parent and in_agent else execution.path),
        kind=execution.kind,
        status=_STATUS.get(execution.status, "unfinished"),
        input=execution.request,
        output=execution.value if execution.has_value or not last else last.value,
        error=execution.failure,
        handled=execution.handled is not None,
        details=details,
        attempts=len(execution.attempts),
        effect=execution.effect,
        usage=last.usage if last else None,
        parent=parent,
    )


def key_of(trace: Trace, node: TraceNode) -> str:
    """What the executions of one step share, in this run and in others."""
    return node.name if trace.is_foreign else without_indexes(node.path)
