"""Follows a stream with no acknowledgements, and remembers how far all of it was dealt with."""

from collections.abc import AsyncIterator, Callable

from mendflow.adapters.bus import reading
from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus, patiently
from mendflow.adapters.bus.layout import Channel, M
from mendflow.model.base import Record
from mendflow_services.chores import Chores

SAVE_SECONDS = 2.0


class Cursor(Record):
    sequence: int = 0


def cursors(bus: Bus) -> Bucket[Cursor]:
    return Bucket(bus, "cursors", Cursor)


class Tail:
    """Every replica sees every message, and after a restart it may see some again."""

    def __init__(
        self, bus: Bus, channel: Channel[M], oldest_held: Callable[[], int | None]
    ) -> None:
        """`oldest_held` is the first message that its reader still has only in memory."""
        assert channel.stream is not None
        self.sequence = 0
        self._bus = bus
        self._stream, self._subject = channel.stream.name, channel.to()
        self._oldest_held = oldest_held
        self._saving = Chores(self._save, pause=SAVE_SECONDS)

    async def entries(self) -> AsyncIterator[reading.Entry]:
        cursor = await patiently(lambda: cursors(self._bus).get(self._stream), self._stream)
        self.sequence = cursor.sequence if cursor else 0
        async for entry in reading.follow(self._bus, self._stream, self._subject, self.sequence):
            if entry:
                yield entry
                self.sequence = entry.sequence
                self._saving.stir(self._stream)

    async def _save(self, key: str) -> None:
        held = self._oldest_held()
        await cursors(self._bus).put(key, Cursor(sequence=held - 1 if held else self.sequence))
        if held:
            self._saving.stir(key)
