"""When an incident is worth a search, and when its patch may go live with nobody looking."""

import math
from collections.abc import Iterable

from mendflow.adapters.bus.layout import DAY
from mendflow.model.incidents import Incident
from mendflow.model.repair import RepairReport
from mendflow.model.workflow import Workflow

# Failures come in bursts, and a patch is better for having seen more of one.
QUIET_SECONDS, LONGEST_GATHERING_SECONDS = 0.5, 3.0
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 2.0, 3600.0


def search_due_at(incident: Incident, live: int) -> float:
    """Infinite unless something else changes first."""
    tally, last = incident.tally, incident.repairs[-1] if incident.repairs else None
    is_wanted = incident.status in ("open", "repairing", "proposed") and not incident.promoted
    if incident.diagnosis is None or not tally.runs or not is_wanted:
        return math.inf
    since = last.at if last else incident.opened_at
    gathered = min(tally.last_failed_at + QUIET_SECONDS, since + LONGEST_GATHERING_SECONDS)
    if last is None or last.tried_on != live:
        return gathered
    if tally.runs <= last.runs or last.verdict == "verified" or last.standing == "withdrawn":
        return math.inf
    if tally.runs >= 2 * last.runs:
        return gathered
    backoff = FIRST_BACKOFF_SECONDS * 4 ** min(len(incident.repairs) - 1, 10)
    return max(gathered, last.at + min(backoff, LONGEST_BACKOFF_SECONDS))


def allowed_from(incidents: Iterable[Incident], per_day: int) -> float:
    """When a workflow may have its next repair. A search that cost and made nothing is free."""
    repairs = (repair for incident in incidents for repair in incident.repairs)
    made = sorted(one.at for one in repairs if one.version or one.usage.tokens)
    if per_day == 0:
        return math.inf
    return made[-per_day] + DAY if len(made) >= per_day else 0


def objections(incident: Incident, report: RepairReport, patched: Workflow) -> list[str]:
    """Why a patch waits for a person even under `heal: auto`."""
    found = list(report.needs_person)
    if any(repair.standing == "withdrawn" for repair in incident.repairs):
        found.append("an earlier repair of this incident was rolled back or rejected")
    if patched.name != incident.workflow and patched.heal != "auto":
        found.append(f"it changes {patched.name}, which has `heal: {patched.heal}`")
    return found
