"""One run for as long as this executor holds it: claim it, drive it, and hand on the outcome."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import BUS_ERRORS, ConflictError, patiently
from mendflow.adapters.bus.journal import StreamJournal
from mendflow.adapters.bus.results import notify, publish_result, read_results
from mendflow.adapters.bus.runs import RunLog
from mendflow.adapters.otlp import SpanExport
from mendflow.engine.context import Host, JournalError
from mendflow.engine.ports import Runtime
from mendflow.engine.recording import Continuation, Recording
from mendflow.engine.run import Run, finish
from mendflow.engine.sealing import unseal
from mendflow.engine.state import RunState
from mendflow.formats.spans import spans_of
from mendflow.model.allocation import Order, Released
from mendflow.model.events import RunClaimed, RunFinished, RunParked, Signalled, StepWaiting
from mendflow.model.failures import Failure, StepError
from mendflow.model.identity import RunId
from mendflow.model.messages import GOAL, Notice, Result, Token
from mendflow.model.workflow import Workflow
from mendflow_services import logs
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

LOGS_AT_ONCE = 32
# Claims in a row that came to nothing: for a run that the planner has singled out, and for any.
QUARANTINE_CONVICTED, QUARANTINE_ANY = 2, 8
# Past this, another executor may have found the run finished and published its Result.
OWN_RESULT_SECONDS = 1.0


@dataclass(frozen=True)
class Workplace:
    service: Service
    runtime: Runtime
    capabilities: frozenset[str]
    export: SpanExport | None
    # Reading the logs of a thousand runs at once would stall the heartbeat, and lose them again.
    reading: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LOGS_AT_ONCE))


class Holding:
    def __init__(
        self, place: Workplace, order: Order, on_lost: "Callable[[Holding], None]"
    ) -> None:
        self.run = order.ticket.run
        self._place = place
        self._service = place.service
        self._order = order
        self._on_lost = on_lost
        self._id = RunId.parse(self.run)
        self._goal: str | None = None
        self._engine: Run | None = None
        self._journal: StreamJournal | None = None
        self._must_look = self._must_release = False

    @property
    def is_stalled(self) -> bool:
        return self._engine is not None and self._engine.is_stalled

    def look(self) -> None:
        self._must_look = True
        if self._journal:
            self._journal.look()

    def release(self) -> None:
        self._must_release = True
        if self._engine:
            self._engine.release()

    def leave_reads(self) -> None:
        if self._engine:
            self._engine.park_unless_effects_are_in_flight()

    def abandon(self) -> None:
        if self._engine:
            self._engine.abandon()
        if self._journal:
            self._journal.close()
        self._on_lost(self)

    async def work(self) -> Released:
        closed, sequence = False, self._order.sequence
        try:
            outcome = await self._advance()
            if isinstance(outcome, RunParked):
                sequence = await patiently(lambda: self._park(outcome), f"parking {self.run}")
            else:
                closed = True
                await patiently(lambda: self._service.runs.close_ticket(sequence), self.run)
        except JournalError as error:
            logger.info("stopped working on %s: %s", self.run, error)
        except Exception:
            logger.exception("cannot work on %s", self.run)
            # It comes back at once, perhaps to this same executor.
            await asyncio.sleep(5)
        finally:
            if self._journal:
                self._journal.close()
        return Released(run=self.run, executor=self._service.id, closed=closed, sequence=sequence)

    async def _advance(self) -> RunParked | None:
        log = await patiently(self._read_log, f"reading {self.run}")
        if log is None:
            return None
        logs.about(run=self.run, trace_id=log.state.admitted.trace_id)
        self._goal = log.state.admitted.goal
        if log.state.finished:
            await self._publish(log.state.finished.result, is_own=False)
            return None
        last = await self._drive(log)
        if isinstance(last, RunParked):
            return last
        logs.run_ended(last.result)
        await self._publish(last.result, is_own=time.time() - last.at < OWN_RESULT_SECONDS)
        if self._place.export:
            await self._export_spans(self._place.export)
        return None

    async def _read_log(self) -> RunLog | None:
        if admission := self._order.ticket.admission:
            return RunLog(self.run, [admission.event], admission.sequence)
        async with self._place.reading:
            self._require_current_order()
            return await self._service.runs.read(self.run)

    def _require_current_order(self) -> None:
        if self._service.was_silent_since(self._order.clock):
            raise JournalError("the order is from before a pause, and may have gone to another")

    async def _drive(self, log: RunLog) -> RunFinished | RunParked:
        before, events = log.state, list(log.events)
        workflow, _ = await self._service.versions.find(self._id.workflow, before.admitted.version)
        earlier = await patiently(self._read_earlier_runs, f"reading before {self.run}")
        self._require_current_order()
        was_silent_since = self._service.was_silent_since
        journal = StreamJournal(self._service.bus, self.run, log.sequence, was_silent_since)
        self._journal = journal
        journal.on_signal, journal.on_fenced = events.append, self.abandon
        epoch = before.claim.epoch + 1 if before.claim else 1
        events.append(RunClaimed(at=time.time(), executor=self._service.id, epoch=epoch))
        journal.append(events[-1])
        if any(one.state.cancelled for one in earlier):
            events.append(Signalled(at=time.time(), action="cancel"))
            journal.append(events[-1])
        # A new run's reads need not wait for the claim: nobody else has begun them.
        if self._order.ticket.admission is None:
            await journal.durable()
        try:
            limit = QUARANTINE_CONVICTED if self._order.convicted else QUARANTINE_ANY
            if before.fruitless_claims >= limit:
                raise StepError.of(_quarantined(before))
            past = self._continuation(before, earlier, workflow)
            host = Host(self._place.capabilities, self._publish_token, self._announce)
            engine = self._engine = Run(workflow, events, journal, self._place.runtime, host, past)
        except StepError as error:
            finished = finish(RunState.of(events), error.failure)
            journal.append(finished)
            await journal.durable()
            return finished
        journal.on_signal = engine.receive
        if self._must_look:
            journal.look()
        if self._must_release:
            engine.release()
        return await engine.drive()

    async def _read_earlier_runs(self) -> list[RunLog]:
        if self._id.number == 1:
            return []
        runs = await self._service.runs.of_task(self._id.workflow, self._id.task)
        return runs[: self._id.number - 1]

    def _continuation(
        self, state: RunState, earlier: list[RunLog], workflow: Workflow
    ) -> Continuation | None:
        fork, secrets = state.admitted.fork, self._place.runtime.secrets
        if fork is None:
            return None
        if len(earlier) < self._id.number - 1:
            raise StepError("erased", "the runs that this one continues were erased")
        runs = [RunState.of(unseal(event, secrets) for event in log.events) for log in earlier]
        return Continuation(Recording(runs, fork), workflow, by_person=fork.by_person)

    async def _park(self, parked: RunParked) -> int:
        changes = {"parked": True, "until": parked.until, "needs": parked.needs, "admission": None}
        ticket = self._order.ticket.model_copy(update=changes)
        try:
            return await self._service.runs.put_ticket(ticket, after=self._order.sequence)
        except ConflictError:
            # A signal came meanwhile, and its ticket has the run looked at again.
            return self._order.sequence

    async def _publish(self, result: Result, *, is_own: bool) -> None:
        await self._publish_once(result, result.run, is_own=is_own)
        if self._goal:
            copy = result.model_copy(update={"workflow": GOAL, "id": self._goal})
            await self._publish_once(copy, f"{GOAL}-{result.run}", is_own=is_own)

    async def _publish_once(self, result: Result, name: str | None, *, is_own: bool) -> None:
        bus, may_exist = self._service.bus, not is_own

        async def publish_once() -> None:
            nonlocal may_exist
            # Plain subscribers hear even a message that the stream drops as a duplicate.
            if may_exist:
                published = await read_results(bus, result.workflow, result.id)
                if any(one.run == result.run for one in published.values()):
                    return
            may_exist = True
            await publish_result(bus, result, f"{name}-{result.usage.seconds}")

        await patiently(publish_once, f"publishing the Result of {self.run}")

    async def _export_spans(self, export: SpanExport) -> None:
        # From the stored log, which holds no secret, and which has other executors' steps too.
        if log := await patiently(lambda: self._service.runs.read(self.run), self.run):
            export.emit(spans_of(log.state, content=self._service.settings.span_content))

    async def _publish_token(self, token: Token) -> None:
        with suppress(*BUS_ERRORS):
            await self._service.bus.send(
                channels.TOKEN, token, workflow=self._id.workflow, id=self._id.task
            )

    async def _announce(self, wait: StepWaiting) -> None:
        if wait.ask is None:
            return
        task = self._id.task
        notice = Notice(
            workflow=self._id.workflow,
            kind="approval",
            message=wait.ask,
            data={"id": task, "run": self.run, "step": wait.path, "expires_at": wait.until},
        )
        once = blake2b(f"{self.run} {wait.path} {wait.at}".encode(), digest_size=16).hexdigest()
        await patiently(lambda: notify(self._service.bus, notice, once=once, task=task), self.run)


def _quarantined(state: RunState) -> Failure:
    running = [one.path for one in state.executions.values() if one.in_flight]
    return Failure(
        type="quarantined",
        step=running[-1] if running else None,
        message="one executor after another was lost while it held this run, "
        "so it is not tried again; look for a tool that ends or blocks its process",
    )
