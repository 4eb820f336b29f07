"""Keeps the roster of live services, and tells the planners of an executor that is lost."""

import asyncio
from contextlib import suppress
from functools import partial

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import BUS_ERRORS, patiently
from mendflow.adapters.bus.results import notify
from mendflow.allocation.liveness import Liveness
from mendflow.model.allocation import ExecutorLost, Heartbeat, Nothing, Roster
from mendflow.model.messages import SYSTEM, Notice
from mendflow_services.service import Service

BEAT_SECONDS = 0.5
PATIENCE_SECONDS = 2.5


class RollCall:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._liveness = Liveness(service.id, PATIENCE_SECONDS)
        self._lost: asyncio.Queue[Heartbeat] = asyncio.Queue()

    def attach(self) -> None:
        self._service.beat_seconds = BEAT_SECONDS
        self._service.hear(channels.HEARTBEAT, self._on_heartbeat)
        self._service.answer(channels.ROSTER, self._answer)
        self._service.in_background(self._announce_losses)

    def alive(self) -> list[Heartbeat]:
        return sorted(self._liveness.alive.values(), key=lambda one: (one.service, one.id))

    async def _answer(self, _: Nothing) -> Roster:
        return Roster(services=self.alive())

    async def _on_heartbeat(self, heartbeat: Heartbeat) -> None:
        for gone in self._liveness.hear(heartbeat):
            if gone.capacity and not gone.leaving:
                await self._report(ExecutorLost(executor=gone.id))
                self._lost.put_nowait(gone)
        if heartbeat.capacity and heartbeat.capacity.stalled:
            stalled = heartbeat.capacity.stalled
            await self._report(ExecutorLost(executor=heartbeat.id, stalled=stalled))

    async def _report(self, lost: ExecutorLost) -> None:
        # Planners notice the silence themselves, only later.
        with suppress(*BUS_ERRORS):
            await self._service.bus.send(channels.LOST, lost)

    async def _announce_losses(self) -> None:
        while True:
            last = await self._lost.get()
            runs = len(last.capacity.runs) if last.capacity else 0
            notice = Notice(
                workflow=SYSTEM,
                kind="executor_lost",
                message=f"{last.id} on {last.host} fell silent while it held {runs:,} run(s)",
                data={"executor": last.id, "host": last.host, "runs": runs},
            )
            announce = partial(notify, self._service.bus, notice, once=f"lost-{last.id}")
            await patiently(announce, "announcing a lost executor")
