"""Runs blocking functions off the event loop.

The standard executor will not do: it has a fixed number of threads, so a few slow tools would
stall all others, and the interpreter waits for its threads on exit, however long they hang.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

IDLE_SECONDS = 60.0

_jobs: SimpleQueue[Callable[[], Callable[[], None]]] = SimpleQueue()
# One token for each waiting thread that no job has claimed yet.
_idle: list[None] = []


async def in_thread(function: Callable[[], T]) -> T:
    """Call `function` at once, in an idle thread or a new one. Cancelling abandons the call."""
    loop = asyncio.get_running_loop()
    done: asyncio.Future[None] = loop.create_future()
    context = copy_context()
    results: list[T] = []
    errors: list[BaseException] = []

    def wake() -> None:
        if not done.done():
            done.set_result(None)

    def report() -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody waits.
            loop.call_soon_threadsafe(wake)

    def job() -> Callable[[], None]:
        try:
            if not done.cancelled():
                results.append(context.run(function))
        except BaseException as error:
            errors.append(error)
        return report

    if not _claim_idle_thread():
        threading.Thread(target=_work, name="mendflow-worker", daemon=True).start()
    _jobs.put(job)
    await done
    if errors:
        raise errors.pop()
    return results.pop()


def _forget_threads() -> None:
    global _jobs
    _jobs = SimpleQueue()
    _idle.clear()


os.register_at_fork(after_in_child=_forget_threads)


def _claim_idle_thread() -> bool:
    try:
        _idle.pop()
    except IndexError:
        return False
    return True


def _work() -> None:
    while True:
        try:
            report = _jobs.get(timeout=IDLE_SECONDS)()
        except Empty:
            if _claim_idle_thread():
                return
            continue
        # Idle before reporting, so that the caller's next job finds this thread.
        _idle.append(None)
        report()
        del report
