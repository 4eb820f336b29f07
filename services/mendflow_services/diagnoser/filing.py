"""Puts each failed run into the incident of its cause, and notes how its next run ends."""

import asyncio
import time
from contextlib import suppress

from mendflow.adapters.bus import channels, headers, healing, layout, reading
from mendflow.adapters.bus.connection import encode
from mendflow.adapters.bus.evidence import Evidence
from mendflow.adapters.bus.incidents import Filed, Incidents, Mark, NoSuchIncidentError
from mendflow.adapters.bus.leases import Leases
from mendflow.adapters.bus.runs import RunLog
from mendflow.diagnosis import signature
from mendflow.model.identity import RunId
from mendflow.model.incidents import OWN_PLATFORM, Incident, RunRef, incident_id
from mendflow.model.trace import Trace
from mendflow_services import logs
from mendflow_services.chores import Chores
from mendflow_services.diagnoser.diagnoses import Diagnoses
from mendflow_services.diagnoser.forgetting import Forgetting
from mendflow_services.diagnoser.learning import Learning
from mendflow_services.locks import KeyedLocks
from mendflow_services.recent import Recent
from mendflow_services.service import Service

INCIDENTS_COMPARED = 30
CACHED_ALIASES = 10_000


class Filing:
    def __init__(
        self,
        service: Service,
        incidents: Incidents,
        evidence: Evidence,
        learning: Learning,
        diagnoses: Diagnoses,
        forgetting: Forgetting,
    ) -> None:
        self._service = service
        self._leases = Leases(service.bus, service.id)
        self._incidents = incidents
        self._evidence = evidence
        self._learning = learning
        self._diagnoses = diagnoses
        self._forgetting = forgetting
        self._counting = Chores(self._recount, pause=0.05)
        self._opening = KeyedLocks()
        self._aliases = Recent[str, str](CACHED_ALIASES)
        """The incident that each signature was found to belong to."""

    async def take(self, run: str) -> None:
        """Taking a run again changes nothing, and completes whatever a crash cut short."""
        log = await self._service.runs.read(run)
        if log is None or log.state.finished is None:
            return
        logs.about(run=run, trace_id=log.state.admitted.trace_id)
        await self._file_if_failed(log, log.state.finished.at)
        fork = log.state.admitted.fork
        if fork and (earlier := await self._incidents.filed.get(fork.of)):
            await self._incidents.mark(earlier.incident, fork.of, await self._end_of(log))
            await self._counting.stir(earlier.incident).wait()

    async def _file_if_failed(self, log: RunLog, at: float) -> None:
        finished, run = log.state.finished, log.run
        if not (log.state.feedback or (finished and finished.failure)):
            return
        trace = await self._evidence.trace(log)
        if trace.status != "failed":
            return
        filed = await self._incidents.filed.get(run)
        incident = filed and await self._incidents.records.get(filed.incident)
        incident = incident or await self._incident_for(trace)
        filed = await self._incidents.file(run, Filed(incident=incident.id, at=int(at * 1000)))
        # Whoever erased, cancelled or continued the run before now found no entry to amend.
        if (now := await self._reread(log)) is None:
            await self._forgetting.forget([RunId.parse(run)])
            return
        following = await self._service.runs.read(str(RunId.parse(run).following()))
        if following and following.state.finished:
            await self._incidents.mark(filed.incident, run, await self._end_of(following))
        elif now.state.cancelled:
            await self._incidents.mark(filed.incident, run, "cancelled")
        if now.state.feedback:
            await self._incidents.mark(filed.incident, run, "corrected")
        await self._counting.stir(filed.incident).wait()
        if incident.diagnosis is None and incident.sample == run:
            await self._diagnoses.make(incident, await self._learning.caught_up(incident.workflow))
        if trace.definition and trace.definition.edits and finished and finished.result.may_heal:
            once = {headers.MESSAGE_ID: f"edit-{run}-{at}"}
            await self._service.bus.store(healing.EDIT.subject, encode(RunRef(run=run)), once)

    async def _reread(self, log: RunLog) -> RunLog | None:
        last = await reading.last(self._service.bus, layout.RUNS.name, channels.LOG.to(run=log.run))
        is_unchanged = last is not None and last.sequence == log.sequence
        return log if is_unchanged else await self._service.runs.read(log.run)

    async def _incident_for(self, trace: Trace) -> Incident:
        name = trace.workflow or ""
        key = _key(trace, signature(trace, await self._learning.profile(name)))
        if incident := await self._known(key):
            return incident
        async with self._opening[name]:
            if incident := await self._known(key):
                return incident
            # Another replica, which has learned more or less, may name the same cause otherwise.
            async with self._leases.hold(f"opening.{name}", wait=True):
                incident = await self._find_or_open(trace)
            self._aliases[key] = incident.id
            return incident

    async def _known(self, key: str) -> Incident | None:
        return await self._incidents.records.get(self._aliases.get(key, key))

    async def _find_or_open(self, trace: Trace) -> Incident:
        """A signature changes as more is learned, so those of earlier incidents are taken anew."""
        name, run = trace.workflow or "", trace.id or ""
        profile = (await self._learning.caught_up(name)).profile
        mark, known = signature(trace, profile), await self._incidents.of(name)
        kin = [one for one in known if one.version == trace.version and not _outlives(trace, one)]
        for incident in sorted(kin, key=lambda one: -one.tally.runs)[:INCIDENTS_COMPARED]:
            for sample in await self._evidence.traces([incident.sample]):
                if signature(sample, profile) == mark:
                    return incident
        new = Incident(
            id=_key(trace, mark),
            workflow=name,
            version=trace.version,
            opened_at=time.time(),
            sample=run,
        )
        return await self._incidents.records.update(new.id, lambda old: old or new)

    async def _end_of(self, log: RunLog) -> Mark:
        """What a run that has ended made of the failed one that it continues."""
        admitted, finished = log.state.admitted, log.state.finished
        if finished is None or finished.result.status == "cancelled":
            return "cancelled"
        versions = self._service.versions
        if (await versions.version(admitted.task.workflow, admitted.version or 0)).origin == "edit":
            return "edited"
        return "failed_again" if finished.failure else "healed"

    async def _recount(self, incident: str) -> None:
        began = time.process_time()
        with suppress(NoSuchIncidentError):
            await self._incidents.recount(incident)
        # Counting a large incident takes long, and must leave time for filing.
        await asyncio.sleep(min(time.process_time() - began, 1))


def _key(trace: Trace, mark: str) -> str:
    return incident_id(OWN_PLATFORM, trace.workflow or "", trace.version, f"{mark} {_calls(trace)}")


def _calls(trace: Trace) -> list[tuple[str, int]]:
    requests = (node.input for node in trace.nodes if node.kind == "call" and node.input)
    return sorted({(request["workflow"], request.get("version") or 0) for request in requests})


def _outlives(trace: Trace, incident: Incident) -> bool:
    """The run failed although the workflow that it called had this incident's repair."""
    return any((one.workflow, one.version) in _calls(trace) for one in incident.repairs)
