"""Spaces out the requests to a model, so that they stay within its `requests_per_minute`."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping

from mendflow.model.settings import ModelSettings

# Takes a model and the seconds between its requests; books the next free moment and returns it.
Booking = Callable[[str, float], Awaitable[float]]


class Pacer:
    def __init__(self, models: Mapping[str, ModelSettings], book: Booking | None = None) -> None:
        self._models = models
        self._book = book or self._book_here
        self._next_free: dict[str, float] = {}
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def acquire(self, model: str) -> None:
        rate = self._models[model].requests_per_minute if model in self._models else None
        if rate is None:
            return
        # One booking at a time, so that cancelled callers leave no long row of unused turns.
        async with self._queues[model]:
            await asyncio.sleep(await self._book(model, 60 / rate) - time.time())

    async def _book_here(self, model: str, interval: float) -> float:
        moment = max(time.time(), self._next_free.get(model, 0))
        self._next_free[model] = moment + interval
        return moment
