"""What executors share through the bus: collections, and each model's next free moment."""

import time
from hashlib import sha256

from nats.js.errors import NotFoundError
from nats.js.object_store import ObjectStore

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus, patiently
from mendflow.adapters.retrieval import CollectionStore
from mendflow.model.base import Record


class BusCollections:
    """Collections that were published to the bus, or else those in the data folder."""

    def __init__(self, bus: Bus, local: CollectionStore) -> None:
        self._bus = bus
        self._local = local

    async def revision(self, name: str) -> str | None:
        digest = await patiently(lambda: self._digest(name), f"finding the collection {name}")
        return digest or await self._local.revision(name)

    async def read(self, name: str) -> bytes:
        async def fetch() -> bytes | None:
            if await self._digest(name) is None:
                return None
            return await self._bus.js.read_object(layout.COLLECTIONS, name)

        data = await patiently(fetch, f"reading the collection {name}")
        return data or await self._local.read(name)

    async def write(self, name: str, data: bytes) -> None:
        await (await self._store()).put(name, data)

    async def _digest(self, name: str) -> str | None:
        try:
            return (await (await self._store()).get_info(name)).digest
        except NotFoundError:
            return None

    async def _store(self) -> ObjectStore:
        return await self._bus.js.object_store(layout.COLLECTIONS)


class Turn(Record):
    at: float


class SharedTurns:
    """A `Booking` for the pacer that holds over all executors."""

    def __init__(self, bus: Bus) -> None:
        self.bucket = Bucket(bus, "turns", Turn)

    async def __call__(self, model: str, interval: float) -> float:
        def following(last: Turn | None) -> Turn:
            return Turn(at=max(time.time(), last.at + interval if last else 0))

        key = sha256(model.encode()).hexdigest()
        return (await patiently(lambda: self.bucket.update(key, following), f"pacing {model}")).at
