"""Trials on the bus: they run on an executor, which has the tools and the secrets."""

import asyncio
import time
from contextlib import suppress

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import Bus, UnavailableError
from mendflow.adapters.bus.layout import Endpoint
from mendflow.engine.trial import Trial
from mendflow.model.allocation import Capacity, Nothing
from mendflow.model.events import Batch, Event
from mendflow.model.graph import compile_workflow

TRIAL = Endpoint("mendflow.executors.{id}.trials", Trial, Batch, "executor", "Runs a trial.")

TRIAL_SECONDS = 600
ROSTER_SECONDS = 5


class RemoteTrials:
    """A `TrialRunner`. It raises UnavailableError when no executor answers."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._executors: dict[str, Capacity] = {}
        self._asked_at = -float("inf")

    async def __call__(self, trial: Trial) -> list[Event]:
        await self._read_roster()
        graphs = map(compile_workflow, (trial.workflow, *trial.called.values()))
        wants = {want for graph in graphs for want in graph.wants}
        ranked = [
            (len(wants.difference(one.capabilities)), len(one.runs) / one.slots, name)
            for name, one in self._executors.items()
            if not one.draining
        ]
        try:
            if not ranked:
                raise UnavailableError("no executor is running; start `mendflow serve executor`")
            *_, executor = min(ranked)
            return await self._run_on(executor, trial)
        except UnavailableError:
            self._executors = {}
            raise

    async def _run_on(self, executor: str, trial: Trial) -> list[Event]:
        """An executor that dies sends no answer, so a long wait keeps an eye on the roster."""
        asking = asyncio.create_task(
            self._bus.ask(TRIAL, trial, timeout=TRIAL_SECONDS, id=executor)
        )
        try:
            while not (await asyncio.wait([asking], timeout=ROSTER_SECONDS))[0]:
                with suppress(UnavailableError):
                    await self._read_roster()
                if self._executors and executor not in self._executors and not asking.done():
                    raise UnavailableError(f"{executor} was lost while it ran a trial")
            return asking.result().events
        finally:
            asking.cancel()

    async def _read_roster(self) -> None:
        if time.monotonic() - self._asked_at > ROSTER_SECONDS or not self._executors:
            self._executors = (await self._bus.ask(channels.BOARD, Nothing(), timeout=5)).executors
            self._asked_at = time.monotonic()
