"""What is alive, and what the open runs are waiting for."""

import asyncio

from nats.aio.msg import Msg

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import Bus, UnavailableError
from mendflow.model.allocation import BoardSummary, Heartbeat, Nothing
from mendflow.model.base import Json

ANSWER_SECONDS = 3.0
# A little longer than the slowest service takes between heartbeats.
LISTEN_SECONDS = 2.3


async def read_status(bus: Bus) -> dict[str, Json]:
    alive, board = await asyncio.gather(_alive(bus), _board(bus))
    ordered = sorted(alive, key=lambda one: (one.service, one.id))
    status: dict[str, Json] = {"services": [_describe(one) for one in ordered]}
    return status | (board.model_dump(exclude={"executors"}) if board else {})


def _describe(heartbeat: Heartbeat) -> dict[str, Json]:
    described = heartbeat.model_dump(include={"service", "id", "pid", "host"})
    if capacity := heartbeat.capacity:
        described |= capacity.model_dump(include={"slots", "capabilities", "location"})
        described["runs"] = len(capacity.runs)
    elif heartbeat.service == "planner":
        described["leads"] = bool(heartbeat.term)
    return described


async def _alive(bus: Bus) -> list[Heartbeat]:
    try:
        return (await bus.ask(channels.ROSTER, Nothing(), timeout=ANSWER_SECONDS)).services
    except UnavailableError:
        # When the monitor is down, a person most needs to know what else is.
        return await _listen(bus)


async def _listen(bus: Bus) -> list[Heartbeat]:
    heard: dict[str, Heartbeat] = {}

    async def hear(message: Msg) -> None:
        heartbeat = Heartbeat.model_validate_json(message.data)
        heard[heartbeat.id] = heartbeat

    subscription = await bus.client.subscribe(channels.HEARTBEAT.to(), cb=hear)
    await asyncio.sleep(LISTEN_SECONDS)
    await subscription.unsubscribe()
    return [one for one in heard.values() if not one.leaving]


async def _board(bus: Bus) -> BoardSummary | None:
    try:
        return await bus.ask(channels.BOARD, Nothing(), timeout=ANSWER_SECONDS)
    except UnavailableError:
        return None
