"""The few numbers that monitors keep in NATS, since they must outlast a deleted DuckDB file."""

import secrets

from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus
from mendflow.model.base import Record


class Mark(Record):
    value: int


class Marks:
    def __init__(self, bus: Bus) -> None:
        self._bucket = Bucket(bus, "monitor", Mark)

    async def identify_store(self) -> int:
        """A number that tells this NATS store from any other."""
        await self._bucket.provision()
        return await self.first("store", secrets.randbits(62))

    async def first(self, name: str, value: int) -> int:
        """The mark's value, which becomes `value` if it has none."""
        return (await self._bucket.update(name, lambda old: old or Mark(value=value))).value

    async def advance(self, name: str, value: int) -> None:
        await self._bucket.update(name, lambda old: Mark(value=max(old.value if old else 0, value)))
