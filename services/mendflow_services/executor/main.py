"""Wires an executor, and keeps track of the runs that it holds."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.adapters.bus.shared_stores import BusCollections, SharedTurns
from mendflow.adapters.bus.trials import TRIAL
from mendflow.adapters.otlp import SpanExport
from mendflow.adapters.runtime import local_collections, open_runtime
from mendflow.engine.ports import Runtime
from mendflow.engine.trial import Trial, run_trial
from mendflow.model.allocation import Capacity, Nothing, Order, Released
from mendflow.model.base import MendflowError
from mendflow.model.events import Batch
from mendflow.model.failures import StepError
from mendflow.model.library import Tools
from mendflow_services.executor.holding import Holding, Workplace
from mendflow_services.executor.pulse import Pulse
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
TRIALS_AT_ONCE = 4
# How long a trial gives way to real runs when every slot is taken.
TRIAL_YIELD_SECONDS = 5.0
# A read may be made again elsewhere, so only effects are worth a long wait.
DRAIN_READS_SECONDS = 3.0


async def serve(service: Service) -> None:
    bus, settings = service.bus, service.settings
    turns = SharedTurns(bus)
    await service.provision(turns.bucket)
    collections = BusCollections(bus, local_collections(settings))
    export = SpanExport.from_environment()
    async with open_runtime(
        settings, service.versions, collections=collections, booking=turns
    ) as runtime:
        executor = Executor(service, runtime, export)
        service.beat_seconds = BEAT_SECONDS
        service.describe = executor.describe
        service.hear(channels.ORDER, executor.obey, id=service.id)
        service.answer(TRIAL, executor.try_out, id=service.id)
        service.answer(channels.TOOLS, executor.describe_tools, id=service.id)
        with Pulse(service):
            await service.run(executor.drain)
    if export:
        await asyncio.to_thread(export.shutdown)


class Executor:
    def __init__(self, service: Service, runtime: Runtime, export: SpanExport | None) -> None:
        settings = service.settings
        capabilities = {f"tool:{name}" for name in runtime.tools}
        capabilities |= {f"label:{label}" for label in settings.labels}
        self._service = service
        self._place = Workplace(service, runtime, frozenset(capabilities), export)
        self._held: dict[str, Holding] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._term = 0
        self._trials = asyncio.Semaphore(TRIALS_AT_ONCE)

    def describe(self) -> dict[str, Any]:
        settings = self._service.settings
        stalled = [holding for holding in self._held.values() if holding.is_stalled]
        capacity = Capacity(
            slots=settings.slots,
            capabilities=sorted(self._place.capabilities),
            location=settings.location,
            runs=list(self._held),
            clock=time.monotonic(),
            stalled=[holding.run for holding in stalled],
            draining=self._service.stopping.is_set(),
        )
        for holding in stalled:
            holding.abandon()
        return {"capacity": capacity, "term": self._term}

    async def describe_tools(self, _: Nothing) -> Tools:
        from mendflow.planning import agent_of_tool

        return Tools(agents=list(map(agent_of_tool, self._place.runtime.tools.values())))

    async def obey(self, order: Order) -> None:
        if order.term < self._term:
            return
        self._term, run = order.term, order.ticket.run
        if holding := self._held.get(run):
            if order.action == "release":
                holding.release()
            else:
                holding.look()
        elif order.action == "take" and self._service.stopping.is_set():
            await self._report(Released(run=run, executor=self._service.id, sequence=0))
        elif order.action == "take":
            holding = self._held[run] = Holding(self._place, order, self._forget)
            task = asyncio.create_task(self._hold(holding))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def try_out(self, trial: Trial) -> Batch:
        async with self._trials:
            deadline = time.monotonic() + TRIAL_YIELD_SECONDS
            while len(self._held) >= self._service.settings.slots and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            try:
                return Batch(events=await run_trial(trial, self._place.runtime))
            except StepError as error:
                raise MendflowError(f"the trial cannot run: {error}") from None

    async def drain(self) -> None:
        """Hand every run back between two steps."""
        await self._service.beat()
        for holding in self._held.values():
            holding.release()
        began = time.monotonic()
        while self._held and time.monotonic() - began < self._service.settings.drain_seconds:
            if time.monotonic() - began > DRAIN_READS_SECONDS:
                for holding in self._held.values():
                    holding.leave_reads()
            await asyncio.sleep(0.02)
        for holding in list(self._held.values()):
            holding.abandon()

    async def _hold(self, holding: Holding) -> None:
        try:
            released = await holding.work()
        finally:
            self._forget(holding)
        await self._report(released)

    def _forget(self, holding: Holding) -> None:
        if self._held.get(holding.run) is holding:
            del self._held[holding.run]

    async def _report(self, released: Released) -> None:
        # If this is lost, the planner learns the same from the heartbeats.
        with suppress(*BUS_ERRORS):
            await self._service.bus.send(channels.RELEASED, released)
