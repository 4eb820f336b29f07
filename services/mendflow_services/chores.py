"""Work that follows from stored state, and is done again whenever that may have changed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from mendflow.adapters.bus.connection import BUS_ERRORS, UnavailableError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 600.0


class Chores:
    """Runs `work(key)` after each `stir(key)`: one at a time for a key, and until it succeeds.

    Stirs that come while it runs are answered by one more run. Nothing runs while none come.
    """

    def __init__(self, work: Callable[[str], Awaitable[object]], pause: float = 0) -> None:
        self._work = work
        self._pause = pause
        self._stirred: dict[str, asyncio.Event] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def stir(self, key: str) -> asyncio.Event:
        """The event is set once a run that began after this call has succeeded."""
        if key not in self._running:
            self._running[key] = asyncio.create_task(self._run(key))
        return self._stirred.setdefault(key, asyncio.Event())

    def stir_in(self, seconds: float, key: str) -> None:
        """This replaces the key's earlier timer."""
        if timer := self._timers.get(key):
            timer.cancel()
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, self._ring, key)

    def _ring(self, key: str) -> None:
        del self._timers[key]
        self.stir(key)

    async def _run(self, key: str) -> None:
        try:
            while done := self._stirred.pop(key, None):
                await self._insist(key)
                done.set()
                await asyncio.sleep(self._pause)
        finally:
            del self._running[key]

    async def _insist(self, key: str) -> None:
        backoff = RETRY_SECONDS
        while True:
            try:
                await self._work(key)
            except (*BUS_ERRORS, UnavailableError) as error:
                logger.debug("the work on %s must wait: %r", key, error)
                await asyncio.sleep(RETRY_SECONDS)
            except Exception:
                logger.exception("the work on %s failed, and will be tried again", key)
                await asyncio.sleep(backoff)
                backoff = min(2 * backoff, LONGEST_RETRY_SECONDS)
            else:
                return
