"""Turns new tasks away while storage is short, so that those which were taken can still end."""

import asyncio
import logging
from collections.abc import Callable

from mendflow.adapters.bus import storage
from mendflow.adapters.bus.connection import patiently
from mendflow.adapters.bus.results import notify
from mendflow.model.messages import SYSTEM, Notice
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

# It looks again before the room could be used up at this many megabytes a second.
FASTEST_WRITING = 200
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5.0
# It opens only well above where it closed, or it would do both in quick turns.
OPENS_AT = 1.25


class Gate:
    def __init__(self, service: Service, is_leading: Callable[[], bool]) -> None:
        self._service = service
        self._is_leading = is_leading

    async def keep(self) -> None:
        while True:
            pause = await patiently(self._review, "checking storage") if self._is_leading() else 1
            await asyncio.sleep(min(max(pause, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS))

    async def _review(self) -> float:
        """Returns the seconds until the next review."""
        bus = self._service.bus
        room = await storage.room_left(bus, self._service.settings)
        if await storage.is_closed(bus):
            if room is None or room.free >= OPENS_AT * room.reserve:
                await storage.set_closed(bus, False)
                await self._announce("there is storage again, so new tasks are taken", full=False)
        elif room and room.is_short:
            await storage.set_closed(bus, True)
            left = f"only {room.free:,.0f} MB of storage is left"
            await self._announce(f"{left}, so new tasks are refused; make room", full=True)
        return (room.free - room.reserve) / FASTEST_WRITING if room else LONGEST_PAUSE_SECONDS

    async def _announce(self, message: str, *, full: bool) -> None:
        logger.warning(message)
        notice = Notice(workflow=SYSTEM, kind="storage", message=message, data={"full": full})
        await notify(self._service.bus, notice)
