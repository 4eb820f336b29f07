"""Beats for an executor whose event loop is held up, say by an async tool that blocks.

Taking its runs away after a few seconds would leave their writes in doubt for no good reason.
So a thread vouches for it, though not for ever: then it falls silent, and in the end exits.
"""

import asyncio
import logging
import os
import threading
from contextlib import aclosing, suppress
from typing import Self

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus
from mendflow.model.allocation import Heartbeat
from mendflow.model.base import MendflowError
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.6
VOUCHES = 16
GIVE_UP_SECONDS = 50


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
        seen, looks_without_a_beat = None, 0
        while not self._is_over.wait(LOOK_SECONDS):
            last = self._service.last_beat
            is_late = last is not None and last is seen and self._service.bus.client.is_connected
            seen, looks_without_a_beat = last, looks_without_a_beat + 1 if is_late else 0
            if last and looks_without_a_beat == 1:
                with suppress(MendflowError, *BUS_ERRORS):
                    asyncio.run(self._vouch(last))
            elif looks_without_a_beat * LOOK_SECONDS > GIVE_UP_SECONDS:
                logger.error("the event loop is still blocked; exiting, to be started afresh")
                os._exit(1)

    async def _vouch(self, last: Heartbeat) -> None:
        assert last.capacity is not None
        capacity = last.capacity.model_copy(update={"blocked": True})
        beat = last.model_copy(update={"capacity": capacity})
        async with aclosing(await Bus.connect(self._service.settings, last.id)) as bus:
            for _ in range(VOUCHES):
                if self._service.last_beat is not last:
                    return
                await bus.send(channels.HEARTBEAT, beat, service=last.service)
                await asyncio.sleep(last.every)
        logger.warning("the event loop is blocked; look for an `async def` tool that never awaits")
