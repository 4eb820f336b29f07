"""`approval` and `wait`: steps that hold nothing while a person, a time or an event is due."""

from datetime import UTC, datetime

from mendflow.engine.frame import FlowKind, Frame
from mendflow.engine.kinds import Request
from mendflow.engine.steps.fields import seconds, wrong_type
from mendflow.model.base import Json
from mendflow.model.values import as_text, is_number


async def _run_approval(request: Request, frame: Frame) -> Json:
    expires = request.get("expires") is not None
    until = frame.started_at + seconds(request, "expires") if expires else None
    decision = await frame.wait(ask=as_text(request["ask"]), until=until)
    if decision is None or decision.action == "expire":
        return {"approved": False, "note": "expired"}
    data = decision.data
    note = data.get("note") if isinstance(data, dict) else data
    return {"approved": decision.action == "approve", "note": note}


async def _run_wait(request: Request, frame: Frame) -> Json:
    if "event" in request:
        signal = await frame.wait(event=as_text(request["event"]))
        return signal and signal.data
    if "seconds" in request:
        until = frame.started_at + seconds(request, "seconds")
    else:
        until = _moment(request["until"])
    if until > frame.scope.ledger.deadline and not frame.run.trial:
        raise frame.scope.ledger.out_of_time()
    await frame.wait(until=until)
    return None


def _moment(value: Json) -> float:
    if is_number(value):
        return float(value)
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise wrong_type("until", "a time such as 2030-01-31T09:00:00+01:00", value) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


APPROVAL = FlowKind(_run_approval, remembered=True)
WAIT = FlowKind(_run_wait, remembered=True)
