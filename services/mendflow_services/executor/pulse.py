"""Beats for an executor whose event loop is held up, say by an async tool that blocks.

Taking its runs away after a few seconds would leave their writes in doubt for no good reason.
So a thread vouches for it, though not for ever: then it falls silent like one that died.
"""

import asyncio
import logging
import threading
from contextlib import aclosing, suppress
from typing import Self

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, UnavailableError, servers_of
from mendflow.model.allocation import Heartbeat
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.6
VOUCHES = 16


class Pulse:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._is_over = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, name="pulse", daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._is_over.set()

    def _watch(self) -> None:
        seen = given_up_on = None
        while not self._is_over.wait(LOOK_SECONDS):
            last = self._service.last_beat
            is_late = last is not None and last is seen and last is not given_up_on
            if last and is_late and self._service.bus.client.is_connected:
                with suppress(UnavailableError, *BUS_ERRORS):
                    asyncio.run(self._vouch(last))
                given_up_on = last
            seen = last

    async def _vouch(self, last: Heartbeat) -> None:
        assert last.capacity is not None
        capacity = last.capacity.model_copy(update={"blocked": True})
        beat = last.model_copy(update={"capacity": capacity})
        async with aclosing(await Bus.connect(servers_of(self._service.settings), last.id)) as bus:
            for _ in range(VOUCHES):
                if self._service.last_beat is not last:
                    return
                await bus.send(channels.HEARTBEAT, beat, service=last.service)
                await asyncio.sleep(last.every)
        logger.warning("the event loop is blocked; look for an `async def` tool that never awaits")
