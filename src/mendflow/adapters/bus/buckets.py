"""A key-value bucket of one kind of record, changed by compare-and-set."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Generic

from nats.js.errors import NotFoundError

from mendflow.adapters.bus import reading
from mendflow.adapters.bus.connection import Bus, ConflictError, encode
from mendflow.adapters.bus.layout import M
from mendflow.adapters.bus.provision import provision_bucket

NO_SUCH_STREAM = 10059


class Bucket(Generic[M]):
    """Keys are dotted names. Unlike nats-py's bucket, this one holds values of any size."""

    def __init__(self, bus: Bus, name: str, record: type[M]) -> None:
        self._bus = bus
        self._name = f"mendflow_{name}"
        self._stream = f"KV_{self._name}"
        self._prefix = f"$KV.{self._name}."
        self._record = record

    async def provision(self) -> None:
        """The service that writes the bucket calls this as it starts."""
        await provision_bucket(self._bus.js, self._name, self._bus.replicas)

    async def get(self, key: str) -> M | None:
        entry = await self._last(key)
        return await entry.read(self._bus, self._record) if entry else None

    async def put(self, key: str, value: M) -> None:
        await self._bus.store(self._prefix + key, encode(value))

    async def create(self, key: str, value: M) -> bool:
        """False if the key exists."""
        try:
            await self._bus.store(self._prefix + key, encode(value), after=0)
        except ConflictError:
            return False
        return True

    async def update(self, key: str, change: Callable[[M | None], M]) -> M:
        """`change` is called again if someone else wrote in between."""
        while True:
            entry = await self._last(key)
            old = await entry.read(self._bus, self._record) if entry else None
            new = change(old)
            if new == old:
                return new
            try:
                after = entry.sequence if entry else 0
                await self._bus.store(self._prefix + key, encode(new), after=after)
            except ConflictError:
                continue
            return new

    async def delete(self, key: str) -> None:
        if entry := await self._last(key):
            await self._bus.js.purge_stream(self._stream, subject=entry.subject)
            await self._bus.drop_blob(entry.headers)

    async def items(self, pattern: str = ">") -> dict[str, M]:
        try:
            entries = await reading.scan(self._bus, self._stream, self._prefix + pattern)
        except NotFoundError:
            return {}
        return {self._key(one): await one.read(self._bus, self._record) for one in entries}

    async def watch(self, pattern: str = ">") -> AsyncGenerator[tuple[str, M], None]:
        """Every value now, then each one written."""
        following = reading.follow(self._bus, self._stream, self._prefix + pattern)
        async with aclosing(following) as entries:
            async for entry in entries:
                if entry:
                    yield self._key(entry), await entry.read(self._bus, self._record)

    async def _last(self, key: str) -> reading.Entry | None:
        try:
            return await reading.last(self._bus, self._stream, self._prefix + key)
        except NotFoundError as error:
            if error.err_code != NO_SUCH_STREAM:
                raise
            return None

    def _key(self, entry: reading.Entry) -> str:
        return entry.subject.removeprefix(self._prefix)
