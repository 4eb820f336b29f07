"""`loop`: a block again and again, with a state that each round updates."""

from mendflow.engine.frame import FlowKind, Frame
from mendflow.engine.kinds import Request
from mendflow.engine.scope import admit_value, evaluate, read_skipped
from mendflow.engine.steps.fields import count, mapping
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.expressions import Skipped
from mendflow.model.failures import StepError


async def _run_loop(request: Request, frame: Frame) -> Json:
    state = mapping(request["state"], "state")
    rounds = count(request, "max", 0, limits.LOOP_ROUNDS)
    until = next(iter(frame.node.conditions.get("until", ())), None)
    for index in range(rounds):
        names = (await frame.run_round(index, {"state": state})).names
        try:
            changes = evaluate(frame.node.templates["next"], names, "next")
            state = state | mapping(admit_value(changes, "next"), "next")
            if until and evaluate(until, {**names, "state": state}, "until"):
                return state
        except Skipped as skipped:
            raise read_skipped("`next` or `until`", skipped) from None
    if until:
        raise StepError(
            "loop_limit",
            f"`{until.source}` is still false after {rounds:,} rounds; "
            "correct `until` or `next`, or raise `max`",
            details={"state": state, "place": ["until"]},
        )
    return state


LOOP = FlowKind(_run_loop)
