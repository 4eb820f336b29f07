"""When an incident is worth a search, and when its patch may go live with nobody looking."""

import math
from collections.abc import Iterable

from mendflow.adapters.bus.layout import DAY
from mendflow.model.incidents import Incident
from mendflow.model.repair import RepairReport
from mendflow.model.versions import Release
from mendflow.model.workflow import Workflow

# Failures come in bursts, and a patch is better for having seen more of one. People give feedback
# more slowly than runs fail.
QUIET_SECONDS, QUIET_SECONDS_OF_FEEDBACK, LONGEST_GATHERING = 0.5, 2.0, 6
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 2.0, 3600.0


def search_due_at(incident: Incident, release: Release, too_old: float) -> float:
    """Infinite unless something else changes first."""
    tally, last = incident.tally, incident.repairs[-1] if incident.repairs else None
    is_wanted = incident.status in ("open", "repairing", "proposed") and not incident.promoted
    is_on_trial = release.standing(incident.version or 0) == "canary"
    if incident.diagnosis is None or not tally.runs or not is_wanted or is_on_trial:
        return math.inf
    quiet = QUIET_SECONDS_OF_FEEDBACK if tally.corrected else QUIET_SECONDS
    since = last.at if last else incident.opened_at
    gathered = min(incident.grew_at + quiet, since + LONGEST_GATHERING * quiet)
    if last is None:
        return gathered
    if incident.grew_at < too_old:
        return math.inf
    if last.tried_on != release.live:
        return gathered
    is_proven = last.verdict == "verified" and tally.corrected <= last.corrected
    if incident.evidence <= last.evidence or is_proven or last.standing == "withdrawn":
        return math.inf
    if incident.evidence >= 2 * last.evidence:
        return gathered
    backoff: float = FIRST_BACKOFF_SECONDS * 4 ** min(len(incident.repairs) - 1, 10)
    return max(gathered, last.at + min(backoff, LONGEST_BACKOFF_SECONDS))


def allowed_from(incidents: Iterable[Incident], per_day: int) -> float:
    """When a workflow may have its next repair. A search counts if it made or spent something."""
    if per_day == 0:
        return math.inf
    made, versions = [], set()
    for one in sorted((one for each in incidents for one in each.repairs), key=lambda one: one.at):
        is_new = one.version and (one.workflow, one.version) not in versions
        versions.add((one.workflow, one.version))
        if one.usage.tokens or (is_new and one.verdict != "healthy"):
            made.append(one.at)
    return made[-per_day] + DAY if len(made) >= per_day else 0


def objections(incident: Incident, report: RepairReport, patched: Workflow) -> list[str]:
    """Why a patch waits for a person even under `heal: auto`."""
    found = list(report.needs_person)
    if any(repair.standing == "withdrawn" for repair in incident.repairs):
        found.append("an earlier repair of this incident was rolled back or rejected")
    if patched.name != incident.workflow and patched.heal != "auto":
        found.append(f"it changes {patched.name}, which has `heal: {patched.heal}`")
    return found
