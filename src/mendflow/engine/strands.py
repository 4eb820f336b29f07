"""Structured concurrency for one run, with three things that a TaskGroup lacks.

An effect in flight is awaited rather than cancelled when a sibling fails. A failure that nothing
will catch stops the whole run at once, and not level by level as those effects end. And it is known
exactly when every strand waits for something outside the run, which is the moment to park it.
"""

import asyncio
import math
import time
from collections import Counter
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
        self._groups: dict[object, Group] = {}
        """The group of each spawned task."""
        self._blocked: dict[asyncio.Future[None], Blocker] = {}
        self._awaiting_lull: set[asyncio.Future[None]] = set()
        self._catching: Counter[object] = Counter()
        self._shielded: set[object] = set()
        self._stopping: set[object] = set()
        self._aborted = False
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

    async def lull(self) -> None:
        """Wait until every other strand waits too."""
        future = asyncio.get_running_loop().create_future()
        self._awaiting_lull.add(future)
        try:
            await self.block(future)
        finally:
            self._awaiting_lull.discard(future)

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

    def shield(self) -> None:
        """Until `unshield`, a failure elsewhere does not cancel this strand, but waits for it."""
        self._shielded.add(asyncio.current_task())

    def unshield(self) -> None:
        self._shielded.discard(asyncio.current_task())

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Says that this strand may survive a failure of the groups that it joins meanwhile."""
        task = asyncio.current_task()
        self._catching[task] += 1
        try:
            yield
        finally:
            self._catching[task] -= 1

    def abort(self) -> None:
        """Cancel everything, effects in flight too, and let nothing new begin."""
        self._aborted = True
        for group in set(self._groups.values()):
            self._stopping.update(group._tasks)
            for task in group._tasks:
                task.cancel()

    def report_if_idle(self) -> None:
        # The strand that drives the run was not spawned, hence one more than the tasks.
        if len(self._blocked) <= len(self._groups) or any(f.done() for f in self._blocked):
            return
        for future in self._awaiting_lull:
            wake(future)
        if not self._awaiting_lull:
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
        self._owner = asyncio.current_task()
        self._parent = strands._groups.get(self._owner)
        self._tasks: set[asyncio.Task[None]] = set()
        self._emptied: asyncio.Future[None] | None = None
        self._error: Exception | None = None
        self._culprit: object = None
        self._stopped = False

    def spawn(self, work: Callable[[T], Coroutine[Any, Any, None]], argument: T) -> None:
        if not self._stopped and not self._strands._aborted:
            task = asyncio.create_task(self._guard(work, argument))
            self._tasks.add(task)
            self._strands._groups[task] = self
            task.add_done_callback(self._remove)

    async def join(
        self, deadline: float = math.inf, late: Callable[[], StepError] | None = None
    ) -> None:
        interrupted = self._strands.is_stopping
        if interrupted:
            self._stop()
        while self._tasks:
            if late and not self._stopped and time.time() >= deadline:
                self._fail(late(), None)
            self._emptied = asyncio.get_running_loop().create_future()
            try:
                await self._strands.block(
                    self._emptied, until=math.inf if self._stopped else deadline
                )
            except asyncio.CancelledError:
                interrupted = True
                self._stop()
        # A strand hands on a grave error though it was stopped; the driver must not lose a cancel.
        if self._error and (not interrupted or (self._parent and gravity(self._error))):
            raise self._error
        if interrupted:
            raise asyncio.CancelledError

    async def _guard(self, work: Callable[[T], Coroutine[Any, Any, None]], argument: T) -> None:
        try:
            await work(argument)
        except Exception as error:
            self._fail(error, asyncio.current_task())

    def _fail(self, error: Exception, culprit: object) -> None:
        """Stop this group, and each one around it that the error is bound to reach."""
        group = self
        while True:
            group._keep(error, culprit)
            if not group._stopped:
                group._stop(sparing=culprit)
            if group._parent is None or not isinstance(error, StepError):
                return
            if self._strands._catching[group._owner] and not error.failure.is_fatal:
                return
            group, culprit = group._parent, group._owner

    def _keep(self, error: Exception, culprit: object) -> None:
        # A culprit's own word replaces what was foreseen of it, which may lack the step's path.
        is_own = culprit is self._culprit
        if self._error is None or gravity(error) + is_own > gravity(self._error):
            self._error, self._culprit = error, culprit

    def _stop(self, sparing: object = None) -> None:
        self._stopped = True
        for task in self._tasks:
            if task is not sparing:
                self._strands._stop(task)

    def _remove(self, task: asyncio.Task[None]) -> None:
        strands = self._strands
        self._tasks.discard(task)
        if task.cancelled() and task not in strands._stopping:
            self._fail(RuntimeError("a step was cancelled from outside its run"), task)
        del strands._groups[task], strands._catching[task]
        strands._stopping.discard(task)
        if not self._tasks and self._emptied:
            wake(self._emptied)
        strands.report_if_idle()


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


def gravity(error: Exception) -> int:
    """An effect that may have happened must not hide behind the failure that came first."""
    if not isinstance(error, StepError):
        return 3
    return 2 if error.failure.type == "outcome_unknown" else int(error.failure.is_fatal)
