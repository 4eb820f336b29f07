"""Sends the tasks of the live workflows' schedules."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from itertools import takewhile

from mendflow.adapters.bus import channels, headers
from mendflow.adapters.bus.connection import encode, patiently
from mendflow.model.schedules import firings, scheduled_task
from mendflow.model.versions import Release
from mendflow_services.planner.releases import Releases
from mendflow_services.service import Service

# Of the firings missed while no planner ran, the latest is made up for if it is this recent.
MAKE_UP_SECONDS = 3600
# Timers drift from the wall clock, as when a laptop sleeps.
LONGEST_SLEEP_SECONDS = 30


class Schedules:
    def __init__(self, service: Service, releases: Releases) -> None:
        self._service = service
        self._releases = releases
        self._done_until: dict[str, float] = {}

    async def keep(self) -> None:
        while True:
            self._releases.changed.clear()
            due = await patiently(self._fire_all, "firing schedules")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._releases.changed.wait(), due - time.time())

    async def _fire_all(self) -> float:
        now = time.time()
        known = list(self._releases.known.items())
        return min([now + LONGEST_SLEEP_SECONDS, *[await self._fire(*one, now) for one in known]])

    async def _fire(self, name: str, release: Release, now: float) -> float:
        """Send what is due, and return when the workflow is due next."""
        workflow = await self._service.versions.workflow(name, release.live)
        after = max(self._done_until.get(name, 0), release.since, now - MAKE_UP_SECONDS)
        following = float("inf")
        for schedule in workflow.schedules:
            passed = takewhile(lambda moment: moment <= now, firings(schedule, after))
            for moment in deque(passed, maxlen=1):
                task = scheduled_task(name, schedule, moment)
                once = {headers.MESSAGE_ID: f"{name}.{task.id}"}
                await self._service.bus.store(channels.SUBMIT.subject, encode(task), once)
            following = min(following, next(firings(schedule, now), following))
        self._done_until[name] = now
        return following
