"""Structured concurrency for one run, with two things that a TaskGroup lacks.

An effect in flight is awaited rather than cancelled when a sibling fails. And it is known exactly
when every strand waits for something outside the run, which is the moment to park it.
"""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from mendflow.model.failures import StepError

T = TypeVar("T")

# Steps that never wait would otherwise keep the event loop from other runs and from heartbeats.
TIME_SLICE_SECONDS = 0.01


class Blocker(NamedTuple):
    until: float = math.inf
    needs: frozenset[str] = frozenset()


class Strands:
    def __init__(self, on_idle: Callable[[list[Blocker]], None]) -> None:
        self._on_idle = on_idle
        self._tasks: set[asyncio.Task[None]] = set()
        self._blocked: dict[asyncio.Future[None], Blocker] = {}
        self._shielded: set[object] = set()
        self._stopping: set[object] = set()
        self._slice_ends = time.monotonic() + TIME_SLICE_SECONDS

    async def block(
        self,
        future: asyncio.Future[None] | None = None,
        *,
        until: float = math.inf,
        needs: frozenset[str] = frozenset(),
    ) -> None:
        """Wait, as idle, until `future` is done or the time comes."""
        loop = asyncio.get_running_loop()
        future = future or loop.create_future()
        timer = loop.call_later(until - time.time(), wake, future) if until < math.inf else None
        self._blocked[future] = Blocker(until, needs)
        self.report_if_idle()
        try:
            await future
        finally:
            del self._blocked[future]
            if timer:
                timer.cancel()

    async def sleep_until(self, moment: float) -> None:
        while time.time() < moment:
            await self.block(until=moment)

    async def checkpoint(self) -> None:
        """Let others run now and then, and end a strand that was stopped while shielded."""
        if time.monotonic() > self._slice_ends:
            await asyncio.sleep(0)
            self._slice_ends = time.monotonic() + TIME_SLICE_SECONDS
        if self.is_stopping:
            raise asyncio.CancelledError

    @property
    def is_stopping(self) -> bool:
        return bool(self._stopping) and asyncio.current_task() in self._stopping

    @property
    def any_shielded(self) -> bool:
        return bool(self._shielded)

    @contextmanager
    def shielded(self) -> Iterator[None]:
        task = asyncio.current_task()
        self._shielded.add(task)
        try:
            yield
        finally:
            self._shielded.discard(task)

    def abort(self) -> None:
        """Cancel everything, effects in flight too."""
        for task in self._tasks:
            self._stopping.add(task)
            task.cancel()

    def report_if_idle(self) -> None:
        # The strand that drives the run was not spawned, hence one more than the tasks.
        if len(self._blocked) > len(self._tasks) and not any(f.done() for f in self._blocked):
            self._on_idle(list(self._blocked.values()))

    def _stop(self, task: asyncio.Task[None]) -> None:
        if task not in self._stopping:
            self._stopping.add(task)
            if task not in self._shielded:
                task.cancel()


class Group:
    """Strands that fail together: the first error stops the rest, and `join` raises it."""

    def __init__(self, strands: Strands) -> None:
        self._strands = strands
        self._tasks: set[asyncio.Task[None]] = set()
        self._emptied: asyncio.Future[None] | None = None
        self._error: Exception | None = None
        self._stopped = False

    def spawn(self, work: Callable[[T], Coroutine[Any, Any, None]], argument: T) -> None:
        if not self._stopped:
            task = asyncio.create_task(self._guard(work, argument))
            self._tasks.add(task)
            self._strands._tasks.add(task)
            task.add_done_callback(self._remove)

    async def join(
        self, deadline: float = math.inf, late: Callable[[], StepError] | None = None
    ) -> None:
        interrupted = False
        while self._tasks:
            if late and not self._stopped and time.time() >= deadline:
                self._fail(late())
            self._emptied = asyncio.get_running_loop().create_future()
            try:
                await self._strands.block(
                    self._emptied, until=math.inf if self._stopped else deadline
                )
            except asyncio.CancelledError:
                interrupted = True
                self._stop()
        if self._error and (not interrupted or _gravity(self._error)):
            raise self._error
        if interrupted:
            raise asyncio.CancelledError

    async def _guard(self, work: Callable[[T], Coroutine[Any, Any, None]], argument: T) -> None:
        try:
            await work(argument)
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if self._error is None or _gravity(error) > _gravity(self._error):
            self._error = error
        self._stop()

    def _stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            for task in self._tasks - {asyncio.current_task()}:
                self._strands._stop(task)

    def _remove(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._strands._tasks.discard(task)
        self._strands._stopping.discard(task)
        if not self._tasks and self._emptied:
            wake(self._emptied)
        self._strands.report_if_idle()


async def within(
    strands: Strands,
    work: Callable[[], Coroutine[Any, Any, T]],
    deadline: float,
    late: Callable[[], StepError],
) -> T:
    """Do `work` in a strand of its own, and stop it as a failure would if it runs late."""
    values: list[T] = []

    async def keep(_: None) -> None:
        values.append(await work())

    group = Group(strands)
    group.spawn(keep, None)
    await group.join(deadline, late)
    if not values:
        raise AbortedError
    return values[0]


class AbortedError(Exception):
    """The strands were aborted before the work was done."""


def wake(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def _gravity(error: Exception) -> int:
    """An effect that may have happened must not hide behind the failure that came first."""
    if not isinstance(error, StepError):
        return 3
    return 2 if error.failure.type == "outcome_unknown" else int(error.failure.is_fatal)
