"""`call`: another workflow, run inside the caller's own log under the step's path."""

from mendflow.engine.budget import Ledger
from mendflow.engine.checks import compute_outputs, require_workflow_checks
from mendflow.engine.context import UnknownValueError
from mendflow.engine.frame import FlowKind, Frame, run_block
from mendflow.engine.kinds import Request
from mendflow.engine.scope import Scope
from mendflow.engine.steps.fields import mapping
from mendflow.engine.strands import within
from mendflow.model import limits
from mendflow.model.base import BadInputError, Json
from mendflow.model.failures import StepError
from mendflow.model.graph import compile_workflow
from mendflow.model.inputs import resolve_inputs
from mendflow.model.messages import Usage
from mendflow.model.workflow import Budget


async def _pin_version(frame: Frame) -> Request:
    request = frame.render()
    if frame.scope.call_depth >= limits.CALL_DEPTH:
        raise StepError(
            "call_depth",
            f"calls are nested deeper than the limit of {limits.CALL_DEPTH}; "
            f"give {request['workflow']} a case in which it stops calling",
        )
    _, version = await frame.runtime.library.find(request["workflow"], None)
    return {**request, "version": version}


async def _run_call(request: Request, frame: Frame) -> Json:
    workflow, _ = await frame.runtime.library.find(request["workflow"], request["version"])
    try:
        inputs = resolve_inputs(workflow, mapping(request["with"], "with"))
    except BadInputError as error:
        raise StepError("bad_input", f"with: {error}", details={"place": ["with"]}) from None
    if frame.run.continuation:
        frame.run.continuation.note_workflow(frame.path, workflow)
    graph, ledger = compile_workflow(workflow), _ledger(frame, workflow.budget)
    depth = frame.scope.call_depth + 1
    scope = Scope(
        frame.run, graph.block, f"{frame.path}.", {"inputs": inputs}, ledger, call_depth=depth
    )
    await within(frame.run.strands, lambda: run_block(scope), ledger.deadline, ledger.out_of_time)
    outputs = compute_outputs(graph, scope)
    require_workflow_checks(graph, scope, outputs)
    if len(outputs) < len(graph.outputs):
        raise UnknownValueError(f"some outputs of {workflow.name} are unknown")
    return outputs


def _ledger(frame: Frame, budget: Budget | None) -> Ledger:
    if budget is None:
        return frame.scope.ledger
    earlier = frame.run.state.inside(frame.path)
    return Ledger(
        budget,
        started=frame.started_at,
        spent=sum((execution.usage for execution in earlier), Usage()),
        steps=sum(bool(execution.attempts) for execution in earlier),
        parent=frame.scope.ledger,
    )


CALL = FlowKind(_run_call, prepare=_pin_version)
