"""Finishes an incident's failed runs once its repair is promoted, or when a person retries them.

What is to be done is read from the incident, its ledger and the releases each time, and a failed
run can be continued by one run only. So a crash anywhere loses no run and repeats none.
"""

import asyncio
import logging
import time
from contextlib import suppress

from mendflow.adapters.bus import healing
from mendflow.adapters.bus.incidents import Incidents, Mark, NoSuchIncidentError
from mendflow.adapters.bus.leases import Leases
from mendflow.engine.state import RunState
from mendflow.model.base import BadInputError
from mendflow.model.events import Fork
from mendflow.model.failures import IN_DOUBT
from mendflow.model.identity import RunId
from mendflow.model.incidents import OWN_PLATFORM, Done, Incident, IncidentRef, Preview, Repair
from mendflow.model.messages import TaskRef
from mendflow_services.chores import Chores
from mendflow_services.planner.preview import preview_steps
from mendflow_services.planner.releases import Releases
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

RUNS_AT_ONCE = 16
RUNS_PREVIEWED = 100
RECOUNT_SECONDS = 1.0


class Finishing:
    def __init__(
        self, service: Service, releases: Releases, incidents: Incidents, leases: Leases
    ) -> None:
        self._service = service
        self._releases = releases
        self._incidents = incidents
        self._leases = leases
        self._chores = Chores(self._tend, pause=0.05)
        self._repaired: dict[str, set[str]] = {}
        """For each workflow, the incidents that have a repair of it."""
        self._next_turn: dict[str, float] = {}

    def attach(self) -> None:
        self._service.answer(healing.RETRY, self.retry)
        self._service.answer(healing.STOP, self.stop)
        self._service.answer(healing.PREVIEW, self.preview)
        self._service.in_background(self._watch)
        self._releases.listeners.append(self._on_release)

    async def retry(self, request: IncidentRef) -> Done:
        await self._own(request.incident)
        incident = await self._incidents.set(request.incident, retry_at=time.time(), stopped=False)
        runs = incident.tally.waiting - incident.tally.under_way
        live = (await self._releases.of(incident.workflow)).live
        return Done(message=f"{runs:,} run(s) go on in version {live} of {incident.workflow}")

    async def stop(self, request: IncidentRef) -> Done:
        await self._own(request.incident)
        await self._incidents.set(request.incident, retry_at=None, stopped=True)
        return Done(message=f"no more runs are begun; `mendflow retry {request.incident}` goes on")

    async def retry_task(self, task: TaskRef) -> Done:
        logs = await self._service.runs.of_task(task.workflow, task.id)
        if not logs:
            raise BadInputError(
                f"{task.workflow} has no task {task.id!r}; check the workflow's name and the id"
            )
        state = logs[-1].state
        if state.finished and state.finished.result.status == "succeeded" and not state.feedback:
            raise BadInputError(f"the task {task.id} succeeded; if wrongly, give `feedback` first")
        live = (await self._service.versions.release(task.workflow)).live
        await self._fork(state, live, by_person=True)
        return Done(message=f"it goes on in version {live}")

    async def note_cancel(self, run: str) -> None:
        filed = await self._incidents.filed.get(run)
        log = await self._service.runs.read(run) if filed else None
        if filed and log and log.state.cancelled:
            await self._incidents.mark(filed.incident, run, "cancelled")
            with suppress(NoSuchIncidentError):
                await self._incidents.recount(filed.incident)

    async def preview(self, request: IncidentRef) -> Preview:
        incident, versions = await self._own(request.incident), self._service.versions
        name, repair = incident.workflow, incident.repair
        version = (await versions.release(name)).live
        if repair and repair.version and repair.standing != "withdrawn":
            version = repair.version if repair.workflow == name else repair.tried_on
        ledger = await self._incidents.ledger(incident.id)
        runs = ledger.having("waiting", "left")
        read = (self._service.runs.of_task(*RunId.parse(run)[:2]) for run in runs[:RUNS_PREVIEWED])
        tasks = [[log.state for log in logs] for logs in await asyncio.gather(*read) if logs]
        failed = await versions.workflow(name, incident.version or version)
        return Preview(
            version=version,
            runs=len(runs),
            too_old=sum(self._is_too_old(ledger.failed_at[run]) for run in runs),
            looked_at=len(tasks),
            steps=preview_steps(tasks, failed, await versions.workflow(name, version)),
        )

    async def _own(self, incident_id: str) -> Incident:
        incident = await self._incidents.get(incident_id)
        if incident.platform != OWN_PLATFORM:
            raise BadInputError(f"the runs of {incident.id} were not mendflow's; retry them there")
        return incident

    async def _watch(self) -> None:
        async for key, incident in self._incidents.records.watch():
            for repair in incident.repairs:
                self._repaired.setdefault(repair.workflow, set()).add(key)
            if incident.retry_at or any(repair.version for repair in incident.repairs):
                self._chores.stir(key)

    def _on_release(self, workflow: str) -> None:
        for incident in self._repaired.get(workflow, ()):
            self._chores.stir(incident)

    async def _tend(self, incident_id: str) -> None:
        with suppress(NoSuchIncidentError):
            incident = await self._current(incident_id)
            tally = incident.tally
            has_work = tally.waiting > tally.under_way + tally.left
            if incident.retry_at or (incident.promoted and has_work and not incident.stopped):
                async with self._leases.hold(f"finishing.{incident_id}"):
                    await self._finish(incident)

    async def _current(self, incident_id: str) -> Incident:
        """Read afresh, so that a stop or a rollback on any planner takes hold at once."""
        incident = await self._incidents.get(incident_id)
        names = {repair.workflow for repair in incident.repairs}
        releases = {name: await self._service.versions.release(name) for name in names}
        if incident.under(releases) == incident:
            return incident
        return await self._incidents.change(incident_id, lambda old: old.under(releases))

    async def _finish(self, began: Incident) -> None:
        ledger = await self._incidents.ledger(began.id)
        runs = ledger.having("waiting")
        if began.retry_at:
            unfinished = ledger.having("waiting", "left")
            runs = [run for run in unfinished if ledger.failed_at[run] <= began.retry_at]
        now = time.monotonic()
        self._next_turn = {key: at for key, at in self._next_turn.items() if at > now}
        rate = self._service.settings.finish_per_second
        size, counted = max(1, min(RUNS_AT_ONCE, int(rate / 10))), now
        for start in range(0, len(runs), size):
            batch = runs[start : start + size]
            await asyncio.sleep(self._next_turn.get(began.id, 0) - time.monotonic())
            self._next_turn[began.id] = time.monotonic() + len(batch) / rate
            incident = await self._current(began.id)
            if incident.stopped or _order(incident) != _order(began):
                break
            await asyncio.gather(*(self._take(began, run, ledger.failed_at[run]) for run in batch))
            if time.monotonic() - counted > RECOUNT_SECONDS:
                await self._incidents.recount(began.id)
                counted = time.monotonic()
        await self._incidents.recount(began.id)

        def end_retry(old: Incident) -> Incident:
            return (
                old.model_copy(update={"retry_at": None}) if _order(old) == _order(began) else old
            )

        await self._incidents.change(began.id, end_retry)

    async def _take(self, incident: Incident, run: str, failed_at: float) -> None:
        await self._incidents.mark(incident.id, run, await self._continue(incident, run, failed_at))

    async def _continue(self, incident: Incident, run: str, failed_at: float) -> Mark:
        log, repair = await self._service.runs.read(run), incident.promoted
        if log is None or log.state.cancelled:
            return "cancelled"
        if incident.retry_at or repair is None:
            version, by_person = (await self._releases.of(incident.workflow)).live, True
        elif self._is_too_old(failed_at):
            return "left"
        else:
            is_own = repair.workflow == incident.workflow
            version = (repair.version if is_own else None) or repair.tried_on
            admitted = log.state.admitted
            # It had the repair of a called workflow already, and would fail in it for ever.
            if admitted.version == version and _was_finished(log.state, repair):
                return "left"
            # A person vouches for the runs that the preview could show, and not for later ones.
            by_person = failed_at <= (repair.approved_at or 0)
        try:
            await self._fork(log.state, version, by_person=by_person)
        except BadInputError:
            return "left"
        return "under_way"

    async def _fork(self, state: RunState, version: int, *, by_person: bool) -> None:
        task, failure = state.admitted.task, state.finished and state.finished.failure
        if failure and failure.type in IN_DOUBT:
            raise BadInputError(
                f"the effect {failure.step} is in doubt; say whether it happened with "
                f"`mendflow settle {task.workflow} {task.id}`"
            )
        fork = Fork(of=state.admitted.run, by_person=by_person)
        await self._service.runs.fork(state, version, fork)

    def _is_too_old(self, failed_at: float) -> bool:
        return time.time() - failed_at > self._service.settings.finish_within_hours * 3600


def _was_finished(state: RunState, repair: Repair) -> bool:
    return state.admitted.fork is not None and state.admitted.at > repair.at


def _order(incident: Incident) -> float | None:
    """Tells one reason for finishing from another."""
    return incident.retry_at or (incident.promoted.at if incident.promoted else None)
