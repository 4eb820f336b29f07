"""Takes erased tasks out of incidents and profiles, and makes anew whatever may quote them."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from mendflow.adapters.bus.evidence import source_of
from mendflow.adapters.bus.incidents import Dossier, Incidents, NoSuchIncidentError
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.identity import RunId
from mendflow.model.incidents import Incident, Repair
from mendflow.model.messages import Erased
from mendflow.model.repair import RepairReport
from mendflow_services.diagnoser.diagnoses import Diagnoses
from mendflow_services.diagnoser.learning import Learning
from mendflow_services.service import Service

DELETION_SECONDS = 10.0
FORGOTTEN = "the details went with an erased task"


class Forgetting:
    def __init__(
        self, service: Service, incidents: Incidents, learning: Learning, diagnoses: Diagnoses
    ) -> None:
        self._service = service
        self._incidents = incidents
        self._learning = learning
        self._diagnoses = diagnoses

    async def erase(self, erased: Erased) -> None:
        runs = [RunId(task.workflow, task.id) for task in erased.tasks]
        # This comes before the logs are deleted, and until then they could be read again.
        deadline = time.monotonic() + DELETION_SECONDS
        while runs and await self._service.runs.exists(str(runs[-1])):
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.05)
        await self.forget(runs)

    async def forget(self, runs: list[RunId]) -> None:
        sources: defaultdict[str, set[str]] = defaultdict(set)
        for run in runs:
            sources[run.workflow].add(source_of(str(run)))
        for workflow, gone in sources.items():
            await self._learning.forget(workflow, gone)
            for filed in await self._incidents.filed.keys(f"{workflow}.>"):
                if source_of(filed) in gone:
                    await self._incidents.unfile(filed)
            for incident in await self._incidents.of(workflow):
                with suppress(NoSuchIncidentError):
                    await self._clear(incident, gone)

    async def _clear(self, incident: Incident, gone: set[str]) -> None:
        runs = list((await self._incidents.ledger(incident.id)).failed_at)
        has_lost_sample = source_of(incident.sample) in gone
        if has_lost_sample and not runs:
            await self._incidents.delete(incident.id)
            return
        await self._incidents.recount(incident.id)
        dossier = await self._incidents.dossiers.get(incident.id) or Dossier()
        if not gone.isdisjoint(dossier.cases):
            await self._clear_repairs(incident, gone)
        if has_lost_sample or not gone.isdisjoint(dossier.sources):
            sample = runs[-1] if has_lost_sample else incident.sample
            incident = incident.model_copy(update={"sample": sample})
            learned = await self._learning.caught_up(incident.workflow)
            await self._diagnoses.make(incident, learned, ask_model=False)
            await self._incidents.set(incident.id, sample=sample)

    async def _clear_repairs(self, incident: Incident, gone: set[str]) -> None:
        """The counts and the verdicts stay, and all that may quote a value goes."""

        def in_dossier(old: Dossier | None) -> Dossier:
            old = old or Dossier()
            reports = {at: _cleared(one, incident, gone) for at, one in old.reports.items()}
            return old.model_copy(update={"reports": reports, "cases": sorted({*old.cases} - gone)})

        def in_incident(old: Incident) -> Incident:
            repairs = [one.model_copy(update={"reason": _reason(one)}) for one in old.repairs]
            return old.model_copy(update={"repairs": repairs})

        await self._incidents.change(incident.id, in_incident)
        await self._incidents.dossiers.update(incident.id, in_dossier)


def _reason(repair: Repair | RepairReport) -> str:
    return repair.reason if repair.verdict in ("verified", "healthy") else FORGOTTEN


def _cleared(report: RepairReport, incident: Incident, gone: set[str]) -> RepairReport:
    cases = [
        case.model_copy(update={"note": None})
        for case in report.cases
        if source_of(str(RunId(incident.workflow, case.task))) not in gone
    ]
    return RepairReport(
        reason=_reason(report),
        diagnosis=Diagnosis(summary=FORGOTTEN),
        cases=cases,
        **report.model_dump(include={"verdict", "workflow", "needs_person", "trials", "usage"}),
    )
