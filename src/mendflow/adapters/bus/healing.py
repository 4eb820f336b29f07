"""The subjects of healing, and reading incidents.

Promoting (as a canary too) and rolling back are `channels.PROMOTE` and `channels.ROLLBACK`.
"""

from contextlib import suppress

from pydantic import ValidationError

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.connection import Bus, UnavailableError
from mendflow.adapters.bus.incidents import Incidents, NoSuchIncidentError
from mendflow.adapters.bus.layout import Channel, Endpoint
from mendflow.adapters.bus.versions import Versions
from mendflow.model.base import Json
from mendflow.model.incidents import (
    OWN_PLATFORM,
    Done,
    Incident,
    IncidentDetail,
    IncidentRef,
    Preview,
    Repair,
    RunRef,
    Specs,
    SpecsRequest,
)
from mendflow.model.messages import TaskRef
from mendflow.model.versions import Deployed, Propose, VersionRef

PROPOSE = Endpoint("mendflow.planner.propose", Propose, Deployed, "planner", "Stores a repair.")
REJECT = Endpoint("mendflow.planner.reject", VersionRef, Done, "planner", "Turns a version down.")
RETRY = Endpoint("mendflow.planner.retry", IncidentRef, Done, "planner", "Retries an incident.")
RETRY_TASK = Endpoint("mendflow.planner.retry_task", TaskRef, Done, "planner", "Retries a task.")
STOP = Endpoint("mendflow.planner.stop", IncidentRef, Done, "planner", "Stops finishing runs.")
PREVIEW = Endpoint(
    "mendflow.planner.preview", IncidentRef, Preview, "planner", "Tells what finishing would do."
)
SPECS = Endpoint(
    "mendflow.diagnoser.specs", SpecsRequest, Specs, "diagnoser", "Lists, pins or mutes assertions."
)

ENDED = Channel("mendflow.facts.ended", RunRef, "A run failed, or continued one.", layout.FACTS)
EDIT = Channel("mendflow.facts.edit", RunRef, "A failed run may be edited.", layout.FACTS)

RUNS_SHOWN = 50


async def read_incidents(bus: Bus, workflow: str | None = None) -> list[Incident]:
    """Those that are diagnosed, the oldest first."""
    found = (await Incidents(bus).records.items()).values()
    listed = (one for one in found if one.diagnosis and workflow in (None, one.workflow))
    return sorted(listed, key=lambda one: one.opened_at)


async def list_incidents(bus: Bus, workflow: str | None = None) -> list[dict[str, Json]]:
    return [incident.summary() for incident in await read_incidents(bus, workflow)]


def reference(incident_id: str) -> IncidentRef:
    try:
        return IncidentRef(incident=incident_id.strip().lower())
    except ValidationError:
        raise NoSuchIncidentError(incident_id) from None


async def read_incident(bus: Bus, incident_id: str) -> IncidentDetail:
    incidents, incident_id = Incidents(bus), reference(incident_id).incident
    incident = await incidents.get(incident_id)
    ledger, repair = await incidents.ledger(incident_id), incident.repair
    dossier = await incidents.dossiers.get(incident_id)
    return IncidentDetail(
        incident=incident,
        status=incident.status,
        repair=repair,
        report=dossier.reports.get(str(repair.at)) if dossier and repair else None,
        diff=await _diff(Versions(bus), repair),
        preview=await _preview(bus, incident),
        runs={run: ledger.fate(run) for run in list(ledger.failed_at)[-RUNS_SHOWN:]},
        next_command=incident.next_command(),
    )


async def _preview(bus: Bus, incident: Incident) -> Preview | None:
    if incident.platform != OWN_PLATFORM or incident.tally.waiting == incident.tally.under_way:
        return None
    # An incident is worth reading while no planner runs, too.
    with suppress(UnavailableError):
        return await bus.ask(PREVIEW, IncidentRef(incident=incident.id))
    return None


async def _diff(versions: Versions, repair: Repair | None) -> str | None:
    from mendflow.formats.patching import diff_of

    if repair is None or repair.version is None:
        return None
    version = await versions.version(repair.workflow, repair.version)
    if version.parent is None:
        return None
    parent = await versions.version(repair.workflow, version.parent)
    return diff_of(parent.source, version.source, f"{repair.workflow}.yaml")
