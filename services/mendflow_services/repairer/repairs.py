"""Takes each workflow's diagnosed incidents in turn: searches, proposes, and perhaps promotes."""

import logging
import math
import time
from collections import defaultdict
from contextlib import suppress

from mendflow.adapters.bus import channels, healing
from mendflow.adapters.bus.incidents import Dossier, Incidents, NoSuchIncidentError
from mendflow.adapters.bus.leases import Leases
from mendflow.model.base import BadInputError
from mendflow.model.incidents import OWN_PLATFORM, Incident, Repair
from mendflow.model.repair import RepairBudget
from mendflow.model.versions import Promote, Propose, Release
from mendflow_services.chores import Chores
from mendflow_services.repairer import policy
from mendflow_services.repairer.searches import Found, Searches
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

REPAIRS_KEPT = 50


class Repairs:
    def __init__(
        self, service: Service, incidents: Incidents, leases: Leases, searches: Searches
    ) -> None:
        self._service = service
        self._versions = service.versions
        self._incidents = incidents
        self._leases = leases
        self._searches = searches
        self._known: defaultdict[str, set[str]] = defaultdict(set)
        self._chores = Chores(self._tend, pause=0.2)

    def attach(self) -> None:
        self._service.in_background(self._watch_incidents)
        self._service.in_background(self._watch_releases)

    async def _watch_incidents(self) -> None:
        async for key, incident in self._incidents.records.watch():
            if incident.platform == OWN_PLATFORM and incident.diagnosis:
                self._known[incident.workflow].add(key)
                if incident.status in ("open", "repairing", "proposed"):
                    self._chores.stir(incident.workflow)

    async def _watch_releases(self) -> None:
        async for name, _ in self._versions.releases.watch():
            if name in self._known:
                self._chores.stir(name)

    async def _tend(self, name: str) -> None:
        if await self._next(name) is None:
            return
        async with self._leases.hold(f"repairing.{name}"):
            while incident := await self._next(name):
                with suppress(NoSuchIncidentError):
                    if await self._may_promote(incident):
                        await self._promote(incident)
                    else:
                        await self._repair(incident)

    async def _next(self, name: str) -> Incident | None:
        """The incident to work on now. If there is none, a timer is set for the next."""
        settings, now = self._service.settings, time.time()
        release = await self._versions.release(name)
        if await self._is_off(name, release.live):
            return None
        incidents = await self._read(name)
        allowed, soonest = policy.allowed_from(incidents, settings.repairs_per_day), math.inf
        for incident in sorted(incidents, key=lambda one: -one.tally.runs):
            if await self._may_promote(incident):
                return incident
            due = policy.search_due_at(incident, release, now - settings.finish_within_hours * 3600)
            if due == math.inf or await self._is_off(name, incident.version or 0):
                continue
            if max(due, allowed) <= now:
                return incident
            if now < allowed < math.inf:
                await self._tell_of_cap(incident, allowed)
            soonest = min(soonest, max(due, allowed))
        if soonest < math.inf:
            self._chores.stir_in(soonest - now, name)
        return None

    async def _is_off(self, name: str, version: int) -> bool:
        return (await self._versions.workflow(name, version)).heal == "off"

    async def _read(self, name: str) -> list[Incident]:
        found = [await self._incidents.records.get(key) for key in list(self._known[name])]
        incidents = [one for one in found if one]
        names = {repair.workflow for one in incidents for repair in one.repairs}
        releases = {name: await self._versions.release(name) for name in names}
        return [one.under(releases) for one in incidents]

    async def _tell_of_cap(self, incident: Incident, allowed: float) -> None:
        if incident.waits_until != allowed:
            await self._incidents.set(incident.id, waits_until=allowed)
            message = f"incident {incident.id} must wait: `repairs_per_day` is used up"
            await self._incidents.announce(incident, "repair", message, once=f"cap-{allowed}")

    async def _may_promote(self, incident: Incident) -> bool:
        repair = incident.repair
        if repair is None or incident.status != "proposed" or repair.verdict != "verified":
            return False
        release = await self._versions.release(incident.workflow)
        workflow = await self._versions.workflow(incident.workflow, release.live)
        is_current = release.live == repair.tried_on and release.canary is None
        return is_current and workflow.heal == "auto" and not repair.needs_person

    async def _promote(self, incident: Incident) -> None:
        repair = incident.repair
        assert repair is not None
        request = Promote(workflow=repair.workflow, version=repair.version or 0, by_person=False)
        try:
            await self._service.bus.ask(channels.PROMOTE, request)
        except BadInputError as refusal:
            held = repair.model_copy(update={"needs_person": [str(refusal)]})

            def hold(old: Incident) -> Incident:
                repairs = [held if one.at == held.at else one for one in old.repairs]
                return old.model_copy(update={"repairs": repairs})

            await self._incidents.change(incident.id, hold)

    async def _repair(self, incident: Incident) -> None:
        name, settings = incident.workflow, self._service.settings
        release = await self._versions.release(name)
        now = await self._incidents.set(incident.id, repairing=True, waits_until=None)
        failed = list((await self._incidents.ledger(incident.id)).failed_at)
        budget = RepairBudget(seconds=settings.repair_seconds, usd=settings.repair_usd)
        # With no model a new diagnosis is free, and has more failed runs to go by.
        is_reused = settings.model and incident.version == release.live
        diagnosis = incident.diagnosis if is_reused else None
        found = await self._searches.search(name, release.live, failed, budget, diagnosis)
        report = found.report
        repair = Repair(
            at=time.time(),
            tried_on=release.live,
            evidence=now.evidence,
            corrected=now.tally.corrected,
            needs_person=policy.objections(incident, report, found.patched),
            **report.model_dump(include={"verdict", "reason", "workflow", "trials", "usage"}),
        )
        repair = repair.model_copy(update=await self._version_for(incident, found, release))
        await self._record(incident, repair, found)

    async def _version_for(
        self, incident: Incident, found: Found, release: Release
    ) -> dict[str, object]:
        report = found.report
        if report.verdict == "healthy":
            return {"version": release.live} if await self._adopts(incident, release) else {}
        if report.patch is None:
            return {}
        request = Propose(
            workflow=report.workflow, parent=found.parent, patch=report.patch, incident=incident.id
        )
        try:
            if found.patched.heal == "off":
                raise BadInputError(f"{report.workflow} has `heal: off`")
            return {"version": (await self._service.bus.ask(healing.PROPOSE, request)).version}
        except BadInputError as refusal:
            return {"verdict": "unrepaired", "reason": f"the patch is not stored: {refusal}"}

    async def _adopts(self, incident: Incident, release: Release) -> bool:
        """Whether runs that pass on the live version in trials go on in it unasked."""
        if incident.version == release.live:
            return False
        if release.standing(incident.version or 0) == "withdrawn":
            return (await self._versions.workflow(incident.workflow, release.live)).heal == "auto"
        return (await self._versions.version(incident.workflow, release.live)).origin == "repair"

    async def _record(self, incident: Incident, repair: Repair, found: Found) -> None:
        def file_report(old: Dossier | None) -> Dossier:
            old, shown = old or Dossier(), {str(one.at) for one in incident.repairs[-3:]}
            reports = {at: one for at, one in old.reports.items() if at in shown}
            reports[str(repair.at)] = found.report
            cases = sorted({*old.cases, *found.sources})
            return old.model_copy(update={"reports": reports, "cases": cases})

        def add(old: Incident) -> Incident:
            repairs = [*old.repairs[1 - REPAIRS_KEPT :], repair]
            return old.model_copy(update={"repairs": repairs, "repairing": False})

        await self._incidents.dossiers.update(incident.id, file_report)
        await self._incidents.change(incident.id, add)
        logger.info("the repair of incident %s is %s", incident.id, repair.verdict)
        outcome = {"verdict": repair.verdict, "version": repair.version}
        if outcome != (incident.repair and incident.repair.model_dump(include=set(outcome))):
            stored = f" as version {repair.version} of {repair.workflow}" if repair.version else ""
            message = f"incident {incident.id}: {repair.verdict}{stored}"
            await self._incidents.announce(
                incident, "repair", message, once=str(repair.at), **outcome
            )
