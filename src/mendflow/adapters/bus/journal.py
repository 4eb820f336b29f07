"""A run's log as its owner writes it: fenced, and committed in groups.

Each append names the sequence that it must follow. Sequences are shared by the whole stream, so
appends cannot be pipelined; whatever gathers while one is in flight goes into the next.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import Bus, ConflictError, encode, patiently
from mendflow.engine.context import JournalError
from mendflow.engine.strands import wake
from mendflow.model import limits
from mendflow.model.events import Batch, Event, Signalled

BATCH_BYTES = 256 * limits.KIB


class StreamJournal:
    def __init__(
        self, bus: Bus, run: str, sequence: int, was_silent_since: Callable[[float], bool]
    ) -> None:
        self.on_signal: Callable[[Signalled], None] = lambda signal: None
        self.on_fenced: Callable[[], None] = lambda: None
        self._bus = bus
        self._was_silent_since = was_silent_since
        self._subject = channels.LOG.to(run=run)
        self._sequence = sequence
        self._queue: deque[bytes] = deque()
        self._appended = self._committed = 0
        self._waiters: deque[tuple[int, asyncio.Future[None]]] = deque()
        self._flusher: asyncio.Task[None] | None = None
        self._must_look = False
        self._confirmed_at = time.monotonic()
        self._error: JournalError | None = None

    def append(self, event: Event) -> None:
        self._enqueue(encode(event))

    async def durable(self) -> None:
        await self._flushed()
        # A process that was paused may hold an old acknowledgement for a run that it has lost.
        # One more append tells. Insisting on more would keep an overloaded one from going on.
        if self._was_silent_since(self._confirmed_at):
            self._enqueue(b"")
            await self._flushed()

    def look(self) -> None:
        """Find out what others have appended, without waiting for the next append to."""
        self._must_look = True
        self._start()

    def close(self) -> None:
        self._fail(JournalError("the journal is closed"))
        if self._flusher:
            self._flusher.cancel()

    def _enqueue(self, event: bytes) -> None:
        self._queue.append(event)
        self._appended += 1
        self._start()

    async def _flushed(self) -> None:
        if self._committed < self._appended and not self._error:
            waiter = asyncio.get_running_loop().create_future()
            self._waiters.append((self._appended, waiter))
            await waiter
        if self._error:
            raise self._error

    def _start(self) -> None:
        if self._flusher is None and not self._error:
            self._flusher = asyncio.create_task(self._flush())

    async def _flush(self) -> None:
        try:
            while self._queue or self._must_look:
                if self._queue:
                    await self._commit_next()
                else:
                    self._must_look = False
                    await patiently(self._catch_up, self._subject)
        except Exception as error:
            self._fail(error if isinstance(error, JournalError) else JournalError(repr(error)))
            self.on_fenced()
        finally:
            self._flusher = None

    async def _commit_next(self) -> None:
        events, size = [self._queue.popleft()], 0
        while self._queue and (size := size + len(self._queue[0])) < BATCH_BYTES:
            events.append(self._queue.popleft())
        body = b'{"events":[' + b",".join(filter(None, events)) + b"]}"
        await patiently(lambda: self._store(body), self._subject)
        self._committed += len(events)
        while self._waiters and self._waiters[0][0] <= self._committed:
            wake(self._waiters.popleft()[1])

    async def _store(self, body: bytes) -> None:
        # With no message id: the server acknowledges a repeated one without testing the fence.
        while True:
            began = time.monotonic()
            try:
                self._sequence = await self._bus.store(self._subject, body, after=self._sequence)
            except ConflictError:
                if await self._catch_up(body):
                    return
            else:
                self._confirmed_at = began
                return

    async def _catch_up(self, batch: bytes | None = None) -> bool:
        """Read what follows our last message. True if `batch`, whose ack was lost, is there."""
        landed = False
        entries = await reading.history(self._bus, layout.RUNS.name, self._subject, self._sequence)
        if batch and not entries:
            if await reading.last(self._bus, layout.RUNS.name, self._subject) is None:
                raise JournalError("the run's log was erased")
            raise ConnectionError("the stream refused an append, but shows nothing new")
        for entry in entries:
            body = await self._bus.body_of(entry.data, entry.headers)
            # Another owner's messages may be the same as ours, but its claim comes before them.
            if body == batch:
                landed = True
            else:
                for event in Batch.model_validate_json(body).events:
                    if not isinstance(event, Signalled):
                        raise JournalError("another executor has claimed the run")
                    self.on_signal(event)
            self._sequence = entry.sequence
            if landed:
                break
        # What lies beyond our own batch is read once that batch counts as committed.
        self._must_look |= landed
        return landed

    def _fail(self, error: JournalError) -> None:
        self._error = self._error or error
        while self._waiters:
            wake(self._waiters.popleft()[1])
