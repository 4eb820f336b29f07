"""Lets one replica at a time do a piece of work.

A holder that stalls may lose its lease unawares, so no promise about effects rests on one.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, UnavailableError
from mendflow.model.base import Record

LEASE_SECONDS = 6.0


class Lease(Record):
    holder: str
    until: float


class TakenError(UnavailableError):
    """Another replica holds the lease."""


class Leases:
    def __init__(self, bus: Bus, holder: str) -> None:
        self.bucket = Bucket(bus, "leases", Lease)
        self._holder = holder

    @asynccontextmanager
    async def hold(self, key: str, *, wait: bool = False) -> AsyncIterator[None]:
        """Raises TakenError unless it is to `wait`."""
        while True:
            try:
                await self._take(key, LEASE_SECONDS)
                break
            except TakenError:
                if not wait:
                    raise
                await asyncio.sleep(0.05)
        renewing = asyncio.create_task(self._renew(key))
        try:
            yield
        finally:
            renewing.cancel()
            with suppress(TakenError, *BUS_ERRORS):
                await self._take(key, -LEASE_SECONDS)

    async def _take(self, key: str, seconds: float) -> None:
        def take(old: Lease | None) -> Lease:
            if old and old.holder != self._holder and old.until > time.time():
                raise TakenError(f"{old.holder} is at work on {key}")
            return Lease(holder=self._holder, until=time.time() + seconds)

        await self.bucket.update(key, take)

    async def _renew(self, key: str) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with suppress(TakenError, *BUS_ERRORS):
                await self._take(key, LEASE_SECONDS)
