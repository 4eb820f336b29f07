"""`set` and `switch`: their value is known as soon as their expressions are evaluated."""

from mendflow.engine.frame import FlowKind, Frame
from mendflow.engine.kinds import Request
from mendflow.engine.scope import evaluate
from mendflow.model.base import Json
from mendflow.model.steps import SwitchStep


async def _value(request: Request, frame: Frame) -> Json:
    return request["value"]


async def _choose(frame: Frame) -> Request:
    step = frame.node.step
    assert isinstance(step, SwitchStep)
    for case, condition in zip(step.cases, frame.node.conditions["cases"], strict=True):
        if evaluate(condition, frame.scope.names, "cases", case):
            return {"value": case}
    return {"value": "else"}


SET = FlowKind(_value)
SWITCH = FlowKind(_value, prepare=_choose)
