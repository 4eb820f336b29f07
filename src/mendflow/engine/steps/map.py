"""`map`: a block for each item of a list, several at once, with the outputs in input order."""

from contextlib import nullcontext

from pydantic_core import to_json

from mendflow.engine.context import UnknownValueError
from mendflow.engine.frame import FlowKind, Frame
from mendflow.engine.kinds import Answer, Request
from mendflow.engine.scope import Scope, admit_value, evaluate
from mendflow.engine.steps.fields import count, wrong_type
from mendflow.engine.strands import Group
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.expressions import Skipped
from mendflow.model.failures import StepError
from mendflow.model.steps import MapStep


async def _run_map(request: Request, frame: Frame) -> Answer:
    step, items, strands = frame.node.step, _items(request), frame.run.strands
    assert isinstance(step, MapStep)
    pending = enumerate(items)
    outputs: dict[int, Json] = {}
    failed: dict[int, Json] = {}
    unknown: list[UnknownValueError] = []
    size = 0

    async def work(_: int) -> None:
        nonlocal size
        for index, item in pending:
            try:
                with nullcontext() if step.on_item_error == "fail" else strands.catching():
                    outputs[index] = _output(frame, await frame.run_round(index, {"item": item}))
            except UnknownValueError as error:
                # The other items still run, since a trial is there to find what fails.
                unknown.append(error)
            except StepError as error:
                if step.on_item_error == "fail" or error.failure.is_fatal:
                    raise
                failed[index] = {"index": index, **error.failure.as_error().model_dump()}
                if step.on_item_error == "keep":
                    outputs[index] = None
            # Counted as they come: many outputs that share one large value would fill the memory.
            size += len(to_json(outputs.get(index, "")))
            if size > limits.VALUE_BYTES:
                raise _too_large(size, len(outputs))

    workers = Group(strands)
    for worker in range(min(len(items), count(request, "concurrency", 1, limits.MAP_CONCURRENCY))):
        workers.spawn(work, worker)
    await workers.join()
    if unknown:
        raise unknown[0]
    details = {"failed_items": [failed[index] for index in sorted(failed)]} if failed else None
    return Answer([outputs[index] for index in sorted(outputs)], details=details)


def _too_large(size: int, items: int) -> StepError:
    return StepError(
        "value_limit",
        f"the outputs of {items:,} items are {size:,} bytes, over the limit of "
        f"{limits.VALUE_BYTES:,}; let `output` give only the part that is needed",
    )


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
            return admit_value(evaluate(template, scope.names, "output"), "output")
        return scope.value_of(next(reversed(scope.block.nodes))) if scope.block.nodes else None
    except Skipped:
        return None


MAP = FlowKind(_run_map)
