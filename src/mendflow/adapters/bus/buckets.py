"""A key-value bucket of one kind of record, changed by compare-and-set."""

import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Generic

from nats.js import api
from nats.js.errors import NotFoundError, ObjectNotFoundError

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
        return (await self._current(key))[1]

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
            entry, old = await self._current(key)
            new = change(old)
            if new == old:
                return new
            try:
                after = entry.sequence if entry else 0
                await self._bus.store(self._prefix + key, encode(new), after=after)
            except ConflictError:
                continue
            await self._bus.drop_blob(entry.headers if entry else None)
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
        values = {self._key(one): await self._read(one) for one in entries}
        return {key: value for key, value in values.items() if value is not None}

    async def keys(self, pattern: str) -> list[str]:
        """From the stream's leader and without the values, which a scan cannot promise."""
        subject, found = f"{api.DEFAULT_PREFIX}.STREAM.INFO.{self._stream}", list[str]()
        while True:
            request = json.dumps({"subjects_filter": self._prefix + pattern, "offset": len(found)})
            answer = await self._bus.requests.make(subject, request.encode())
            page = answer["state"].get("subjects") or ()
            found += (key.removeprefix(self._prefix) for key in page)
            if not page or len(found) >= answer.get("total", 0):
                return found

    async def watch(self, pattern: str = ">") -> AsyncGenerator[tuple[str, M], None]:
        """Every value now, then each one written."""
        following = reading.follow(self._bus, self._stream, self._prefix + pattern)
        async with aclosing(following) as entries:
            async for entry in entries:
                if entry and (value := await self._read(entry)) is not None:
                    yield self._key(entry), value

    async def _read(self, entry: reading.Entry) -> M | None:
        try:
            return await entry.read(self._bus, self._record)
        except ObjectNotFoundError:
            return await self.get(self._key(entry))

    async def _current(self, key: str) -> tuple[reading.Entry | None, M | None]:
        """A large value's blob goes when the value is replaced, which a reader may just miss."""
        entry = await self._last(key)
        while entry:
            try:
                return entry, await entry.read(self._bus, self._record)
            except ObjectNotFoundError:
                gone, entry = entry, await self._last(key)
                if entry and entry.sequence == gone.sequence:
                    raise
        return None, None

    async def _last(self, key: str) -> reading.Entry | None:
        try:
            return await reading.last(self._bus, self._stream, self._prefix + key)
        except NotFoundError as error:
            if error.err_code != NO_SUCH_STREAM:
                raise
            return None

    def _key(self, entry: reading.Entry) -> str:
        return entry.subject.removeprefix(self._prefix)
