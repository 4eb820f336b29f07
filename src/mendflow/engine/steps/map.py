"""`map`: a block for each item of a list, several at once, with the outputs in input order."""

from mendflow.engine.context import UnknownValueError
from mendflow.engine.frame import FlowKind, Frame
from mendflow.engine.kinds import Request
from mendflow.engine.scope import Scope, evaluate
from mendflow.engine.steps.fields import count, wrong_type
from mendflow.engine.strands import Group
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.expressions import Skipped
from mendflow.model.failures import StepError
from mendflow.model.steps import MapStep


async def _run_map(request: Request, frame: Frame) -> Json:
    step, items = frame.node.step, _items(request)
    assert isinstance(step, MapStep)
    pending = enumerate(items)
    outputs: dict[int, Json] = {}
    unknown: list[UnknownValueError] = []

    async def work(_: int) -> None:
        for index, item in pending:
            try:
                outputs[index] = _output(frame, await frame.run_round(index, {"item": item}))
            except UnknownValueError as error:
                # The other items still run, since a trial is there to find what fails.
                unknown.append(error)
            except StepError as error:
                if step.on_item_error == "fail" or error.failure.is_fatal:
                    raise
                if step.on_item_error == "keep":
                    outputs[index] = None

    workers = Group(frame.run.strands)
    for worker in range(min(len(items), count(request, "concurrency", 1, limits.MAP_CONCURRENCY))):
        workers.spawn(work, worker)
    await workers.join()
    if unknown:
        raise unknown[0]
    return [outputs[index] for index in range(len(items)) if index in outputs]


def _items(request: Request) -> list[Json]:
    items = request["over"]
    if not isinstance(items, list):
        raise wrong_type("over", "a list", items)
    if len(items) > limits.MAP_ITEMS:
        raise StepError(
            "value_limit",
            f"over: {len(items):,} items are more than the limit of {limits.MAP_ITEMS:,}; "
            "split them over several tasks",
        )
    return items


def _output(frame: Frame, scope: Scope) -> Json:
    try:
        if template := frame.node.templates.get("output"):
            return evaluate(template, scope.names, "output")
        return scope.value_of(next(reversed(scope.block.nodes))) if scope.block.nodes else None
    except Skipped:
        return None


MAP = FlowKind(_run_map)
