"""Where incidents are kept, with a ledger of their runs.

Each fact about a run is a key of its own, so writing it twice changes nothing, and an incident's
counts are taken from those keys and never incremented.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.results import notify
from mendflow.model.allocation import Nothing
from mendflow.model.base import BadInputError, Record
from mendflow.model.incidents import OWN_PLATFORM, Incident, Tally
from mendflow.model.messages import Notice
from mendflow.model.repair import Experience, RepairReport

Mark = Literal["under_way", "left", "healed", "failed_again", "edited", "cancelled", "corrected"]
# The first of these that a run has is what became of it.
ENDS: tuple[Mark, ...] = ("healed", "failed_again", "edited", "cancelled")
MARKS: tuple[Mark, ...] = (*ENDS, "under_way", "left")
POOL = "pool"


class Filed(Record):
    """The one incident that a failed run belongs to."""

    incident: str
    at: int = Field(description="When it failed, in milliseconds.")


class Dossier(Record):
    """What is too large to be written again with every count."""

    format: Literal[1] = 1
    sources: list[str] = Field(default=[], description="Tasks that the diagnosis may quote.")
    cases: list[str] = Field(default=[], description="Tasks that the repairs may quote.")
    reports: dict[str, RepairReport] = Field(default={}, description="By their repair's `at`.")


@dataclass
class Ledger:
    failed_at: dict[str, float] = field(default_factory=dict)
    """By run, the oldest first."""
    marks: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def fate(self, run: str) -> Mark | Literal["waiting"]:
        return next((mark for mark in MARKS if run in self.marks[mark]), "waiting")

    def having(self, *fates: str) -> list[str]:
        return [run for run in self.failed_at if self.fate(run) in fates]

    def tally(self) -> Tally:
        counts = dict.fromkeys((*MARKS, "waiting"), 0)
        for run in self.failed_at:
            counts[self.fate(run)] += 1
        counts["waiting"] += counts["under_way"] + counts["left"]
        counts["corrected"] = len(self.marks["corrected"])
        last = max(self.failed_at.values(), default=0)
        return Tally(runs=len(self.failed_at), last_failed_at=last, **counts)


class Incidents:
    def __init__(self, bus: Bus) -> None:
        self.records = Bucket(bus, "incidents", Incident)
        self.dossiers = Bucket(bus, "dossiers", Dossier)
        self.experience = Bucket(bus, "experience", Experience)
        self.filed = Bucket(bus, "filed", Filed)
        self._ledger = Bucket(bus, "ledger", Nothing)
        self._bus = bus

    async def provision(self) -> None:
        for bucket in (self.records, self.dossiers, self.experience, self.filed, self._ledger):
            await bucket.provision()

    async def get(self, incident: str) -> Incident:
        found = await self.records.get(incident)
        if found is None:
            raise NoSuchIncidentError(incident)
        return found

    async def of(self, workflow: str) -> list[Incident]:
        """Those of one of mendflow's own workflows."""
        found = (await self.records.items()).values()
        return [one for one in found if (one.platform, one.workflow) == (OWN_PLATFORM, workflow)]

    async def pool(self) -> Experience:
        return await self.experience.get(POOL) or Experience()

    async def change(self, incident: str, change: Callable[[Incident], Incident]) -> Incident:
        was_resolved = False

        def apply(old: Incident | None) -> Incident:
            nonlocal was_resolved
            if old is None:
                raise NoSuchIncidentError(incident)
            was_resolved = old.status == "resolved"
            new = change(old)
            has_grown = new.evidence > old.evidence
            return new.model_copy(update={"grew_at": time.time()}) if has_grown else new

        new = await self.records.update(incident, apply)
        if new.status == "resolved" and not was_resolved:
            message = f"incident {new.id} is resolved; {new.tally.healed:,} run(s) were healed"
            await self.announce(new, "resolved", message, once=str(new.tally.runs))
        return new

    async def set(self, incident: str, **fields: object) -> Incident:
        return await self.change(incident, lambda old: old.model_copy(update=fields))

    async def announce(
        self, incident: Incident, kind: str, message: str, *, once: str = "", **data: object
    ) -> None:
        """Notices outlive an erased task, so `message` and `data` must quote no run."""
        data = {"incident": incident.id, **data}
        notice = Notice(workflow=incident.workflow, kind=kind, message=message, data=data)
        await notify(self._bus, notice, once=f"{kind}-{incident.id}-{incident.opened_at}-{once}")

    async def file(self, run: str, wanted: Filed) -> Filed:
        """Enter a failed run. If it was entered before, that entry stands."""
        is_new = await self.filed.create(run, wanted)
        filed = wanted if is_new else await self.filed.get(run) or wanted
        await self._ledger.create(f"{filed.incident}.{filed.at}.{run}", Nothing())
        return filed

    async def mark(self, incident: str, run: str, mark: Mark) -> None:
        await self._ledger.create(f"{incident}.{mark}.{run}", Nothing())

    async def unfile(self, run: str) -> str | None:
        """Remove a run from its incident, and return that incident."""
        filed = await self.filed.get(run)
        if filed is None:
            return None
        for key in await self._ledger.keys(f"{filed.incident}.*.{run}"):
            await self._ledger.delete(key)
        await self.filed.delete(run)
        return filed.incident

    async def delete(self, incident: str) -> None:
        await self.dossiers.delete(incident)
        await self.records.delete(incident)

    async def ledger(self, incident: str) -> Ledger:
        return _ledger_of(await self._ledger.keys(f"{incident}.>"))

    async def recount(self, incident: str) -> Incident:
        while True:
            before = (await self.get(incident)).tally
            tally = (await self.ledger(incident)).tally()

            # A count that another writer overtook may be the older one.
            def write(old: Incident, before: Tally = before, tally: Tally = tally) -> Incident:
                return old.model_copy(update={"tally": tally}) if old.tally == before else old

            if (new := await self.change(incident, write)).tally == tally:
                return new


class NoSuchIncidentError(BadInputError):
    def __init__(self, incident: str) -> None:
        super().__init__(f"there is no incident {incident!r}; `mendflow incidents` lists them")


def _ledger_of(keys: Iterable[str]) -> Ledger:
    ledger, failures = Ledger(), []
    for key in keys:
        _, fact, run = key.split(".", 2)
        if fact.isdigit():
            failures.append((int(fact) / 1000, run))
        else:
            ledger.marks[fact].add(run)
    ledger.failed_at = {run: at for at, run in sorted(failures)}
    return ledger
