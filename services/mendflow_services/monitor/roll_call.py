"""Keeps the roster of live services, and tells the planners of an executor that is lost."""

from contextlib import suppress

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.allocation.liveness import Liveness
from mendflow.model.allocation import ExecutorLost, Heartbeat, Nothing, Roster
from mendflow_services.service import Service

BEAT_SECONDS = 0.5
PATIENCE_SECONDS = 2.5


class RollCall:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._liveness = Liveness(service.id, PATIENCE_SECONDS)

    def attach(self) -> None:
        self._service.beat_seconds = BEAT_SECONDS
        self._service.hear(channels.HEARTBEAT, self._on_heartbeat)
        self._service.answer(channels.ROSTER, self._answer)

    def alive(self) -> list[Heartbeat]:
        return sorted(self._liveness.alive.values(), key=lambda one: (one.service, one.id))

    async def _answer(self, _: Nothing) -> Roster:
        return Roster(services=self.alive())

    async def _on_heartbeat(self, heartbeat: Heartbeat) -> None:
        for gone in self._liveness.hear(heartbeat):
            if gone.capacity and not gone.leaving:
                await self._report(ExecutorLost(executor=gone.id))
        if heartbeat.capacity and heartbeat.capacity.stalled:
            stalled = heartbeat.capacity.stalled
            await self._report(ExecutorLost(executor=heartbeat.id, stalled=stalled))

    async def _report(self, lost: ExecutorLost) -> None:
        # Planners notice the silence themselves, only later.
        with suppress(*BUS_ERRORS):
            await self._service.bus.send(channels.LOST, lost)
