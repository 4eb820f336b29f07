"""Deletes tasks: one on request, and finished ones when their time is up."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing

from mendflow.adapters.bus import channels, headers, layout, reading
from mendflow.adapters.bus.connection import patiently
from mendflow.model.allocation import Nothing
from mendflow.model.base import BadInputError
from mendflow.model.identity import RunId
from mendflow.model.messages import GOAL, DeadLetter, Erased, TaskRef
from mendflow_services.planner.goals import Goals
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 3600
TASKS_AT_ONCE = 500


class Retention:
    def __init__(self, service: Service, goals: Goals, is_leading: Callable[[], bool]) -> None:
        self._service = service
        self._bus = service.bus
        self._goals = goals
        self._is_leading = is_leading
        self._seconds = service.settings.retention_days * layout.DAY

    async def erase(self, task: TaskRef) -> Nothing:
        for one in await self._goals.erased_with(task):
            await self._erase(one)
        return Nothing()

    async def _erase(self, task: TaskRef) -> None:
        if await self._ended_at(task) is None:
            raise BadInputError(
                f"the task {task.id} has not ended; wait for its Result, or cancel it first"
            )
        notices = channels.NOTICE.to(workflow=task.workflow)
        for entry in await reading.scan(self._bus, layout.NOTICES.name, notices):
            if entry.headers.get(headers.TASK) == task.id:
                await self._remove(layout.NOTICES, entry, overwrite=True)
        for entry in await reading.scan(self._bus, layout.REJECTED.name, channels.DEAD.to()):
            body = (await entry.read(self._bus, DeadLetter)).body
            if f'"{task.id}"' in body and f'"{task.workflow}"' in body:
                await self._remove(layout.REJECTED, entry, overwrite=True)
        await self._delete([task], overwrite=True)

    async def keep(self) -> None:
        pause = max(min(self._seconds / 10, LONGEST_PAUSE_SECONDS), 1)
        await asyncio.sleep(min(pause, 60))
        while True:
            if self._is_leading():
                await patiently(self._sweep, "removing old tasks")
            await asyncio.sleep(pause)

    async def _sweep(self) -> None:
        cutoff, old = time.time() - self._seconds, []
        results = reading.follow(self._bus, layout.RESULTS.name, channels.RESULT.to())
        async with aclosing(results) as entries:
            async for entry in entries:
                if entry is None or (entry.at or 0) > cutoff:
                    break
                *_, workflow, task_id = entry.subject.split(".")
                task = TaskRef.model_construct(workflow=workflow, id=task_id)
                ended_at = await self._ended_at(task)
                if ended_at == 0 and not await self._has_log(task):
                    await self._remove(layout.RESULTS, entry, overwrite=False)
                elif ended_at is not None and ended_at <= cutoff:
                    old.append(task)
                if len(old) == TASKS_AT_ONCE:
                    await self._delete(old, overwrite=False)
                    old = []
        if old:
            await self._delete(old, overwrite=False)

    async def _has_log(self, task: TaskRef) -> bool:
        """Even one whose start is gone, because a deletion was cut short."""
        return await self._service.runs.exists(str(RunId(task.workflow, task.id)))

    async def _ended_at(self, task: TaskRef) -> float | None:
        """None while a run of it is open, and 0 if it has no run."""
        if task.workflow == GOAL:
            return await self._goals.ended_at(task.id, self._ended_at)
        logs = await self._service.runs.of_task(task.workflow, task.id)
        if not logs:
            return 0
        finished = logs[-1].state.finished
        return finished.at if finished else None

    async def _delete(self, tasks: list[TaskRef], *, overwrite: bool) -> None:
        # Told first, and Results last, so that whatever a crash interrupts is found again.
        await self._bus.send(channels.ERASED, Erased(tasks=tasks))
        for task in tasks:
            if task.workflow == GOAL:
                await self._goals.forget(task.id, overwrite=overwrite)
            runs = [RunId(task.workflow, task.id)]
            while await self._service.runs.exists(str(runs[-1].following())):
                runs.append(runs[-1].following())
            subjects = [(layout.RUNS, channels.LOG.to(run=run)) for run in reversed(runs)]
            subjects.append((layout.RESULTS, channels.RESULT.to(**task.model_dump())))
            for stream, subject in subjects:
                for entry in await reading.history(self._bus, stream.name, subject):
                    await self._remove(stream, entry, overwrite=overwrite)
        logger.info("deleted %d task(s)", len(tasks))

    async def _remove(
        self, stream: layout.Stream, entry: reading.Entry, *, overwrite: bool
    ) -> None:
        await reading.delete(self._bus, stream.name, entry.sequence, overwrite=overwrite)
        await self._bus.drop_blob(entry.headers)
