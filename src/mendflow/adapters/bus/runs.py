"""Runs on the bus: their logs, and the tickets that keep them open until they have a Result."""

import secrets
import time
from dataclasses import dataclass
from functools import cached_property

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import Bus, ConflictError, encode
from mendflow.adapters.bus.versions import Versions
from mendflow.engine.state import RunState
from mendflow.model import limits
from mendflow.model.allocation import Admission, Ticket
from mendflow.model.base import BadInputError
from mendflow.model.events import Batch, Event, Fork, RunAdmitted, Signalled
from mendflow.model.graph import compile_workflow
from mendflow.model.identity import RunId
from mendflow.model.inputs import resolve_inputs

INLINE_ADMISSION_BYTES = 4 * limits.KIB


@dataclass
class RunLog:
    run: str
    events: list[Event]
    sequence: int
    """That of its last message."""

    @cached_property
    def state(self) -> RunState:
        return RunState.of(self.events)


class Runs:
    def __init__(self, bus: Bus, versions: Versions) -> None:
        self._bus = bus
        self._versions = versions

    async def read(self, run: str) -> RunLog | None:
        entries = await reading.history(self._bus, layout.RUNS.name, channels.LOG.to(run=run))
        batches = [await entry.read(self._bus, Batch) for entry in entries]
        events = [event for batch in batches for event in batch.events]
        if not events or not isinstance(events[0], RunAdmitted):
            return None
        return RunLog(run, events, entries[-1].sequence)

    async def exists(self, run: str) -> bool:
        return await reading.last(self._bus, layout.RUNS.name, channels.LOG.to(run=run)) is not None

    async def of_task(self, workflow: str, task: str) -> list[RunLog]:
        """A task's runs, oldest first."""
        logs: list[RunLog] = []
        while log := await self.read(str(RunId(workflow, task, len(logs) + 1))):
            logs.append(log)
        return logs

    async def open(self, admitted: RunAdmitted) -> bool:
        """Begin a run's log and have it assigned. False if the run exists already."""
        body = encode(Batch(events=[admitted]))
        try:
            sequence = await self._bus.store(channels.LOG.to(run=admitted.run), body, after=0)
        except ConflictError:
            await self.reopen(admitted.run)
            return False
        is_small = len(body) <= INLINE_ADMISSION_BYTES
        admission = Admission(event=admitted, sequence=sequence) if is_small else None
        await self._issue(admitted, admission=admission)
        return True

    async def reopen(self, run: str) -> None:
        """Whoever began this run may have died before issuing its ticket."""
        log = await self.read(run)
        if log and log.state.claim is None:
            await self.wake(log.state)

    async def wake(self, state: RunState) -> None:
        """Have an executor look at the run's log."""
        await self._issue(state.admitted, urgent=state.cancelled)

    async def signal(self, run: str, signal: Signalled) -> None:
        # Unconditional, so that a busy owner cannot starve it; the owner finds it by its fence.
        await self._bus.store(channels.LOG.to(run=run), encode(Batch(events=[signal])))

    async def fork(self, failed: RunState, version: int, fork: Fork) -> str | None:
        """Continue a finished run on a version. None if another run already continues it."""
        old = failed.admitted
        if failed.finished is None or failed.cancelled:
            why = "was cancelled" if failed.cancelled else "has not ended"
            raise BadInputError(f"the run {old.run} {why}, so it cannot be continued")
        workflow = await self._versions.workflow(old.task.workflow, version)
        changes = {"inputs": resolve_inputs(workflow, old.task.inputs)}
        if failed.feedback:
            changes["expected"] = (old.task.expected or {}) | failed.feedback
        admitted = RunAdmitted(
            at=time.time(),
            run=str(RunId.parse(old.run).following()),
            task=old.task.model_copy(update=changes),
            version=version,
            trace_id=old.trace_id if old.parent_span_id else secrets.token_hex(16),
            parent_span_id=old.parent_span_id,
            fork=fork,
            goal=old.goal,
        )
        return admitted.run if await self.open(admitted) else None

    async def put_ticket(self, ticket: Ticket, *, after: int | None = None) -> int:
        subject = channels.TICKET.to(run=ticket.run)
        return await self._bus.store(subject, encode(ticket), after=after)

    async def close_ticket(self, sequence: int) -> None:
        await reading.delete(self._bus, layout.TICKETS.name, sequence)

    async def _issue(
        self, admitted: RunAdmitted, *, admission: Admission | None = None, urgent: bool = False
    ) -> None:
        task = admitted.task
        workflow = await self._versions.workflow(task.workflow, admitted.version or 0)
        ticket = Ticket(
            run=admitted.run,
            workflow=task.workflow,
            priority=task.priority,
            concurrency=workflow.concurrency,
            location=workflow.location,
            wants=compile_workflow(workflow).wants,
            urgent=urgent,
            admission=admission,
        )
        await self.put_ticket(ticket)
