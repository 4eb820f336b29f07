"""An incident: the failed runs of one cause, their diagnosis, and what is done about them."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints

from mendflow.model.base import Json, Record
from mendflow.model.diagnosis import Diagnosis, Specification
from mendflow.model.failures import IN_DOUBT
from mendflow.model.identity import RunId
from mendflow.model.messages import Usage
from mendflow.model.repair import RepairReport, Trials, Verdict
from mendflow.model.steps import Name
from mendflow.model.versions import Release, Standing

IncidentId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{10}$")]
Status = Literal["open", "repairing", "proposed", "canary", "finishing", "stopped", "resolved"]
SpecAction = Literal["list", "pin", "mute", "unmute"]
OWN_PLATFORM = "mendflow"


def incident_id(platform: str, workflow: str, version: int | None, signature: str) -> str:
    identity = f"{platform}\n{workflow}\n{version}\n{signature}"
    return blake2b(identity.encode(errors="replace"), digest_size=5).hexdigest()


class Tally(Record):
    """What has become of an incident's failed runs."""

    runs: int = 0
    waiting: int = Field(default=0, description="Not yet finished, the next two included.")
    under_way: int = 0
    left: int = Field(default=0, description="Passed over, for a person to retry or settle.")
    healed: int = 0
    failed_again: int = Field(default=0, description="The next run belongs to an incident too.")
    edited: int = Field(default=0, description="Went on with an edit made for that run alone.")
    cancelled: int = 0
    corrected: int = Field(default=0, description="Feedback has said what it should have given.")
    last_failed_at: float = 0


class Repair(Record):
    """One search for a patch."""

    at: float
    verdict: Verdict
    reason: str
    tried_on: int = Field(description="The version of the incident's workflow that was live.")
    evidence: int = Field(description="That of its incident, as it was then.")
    corrected: int = 0
    workflow: str = Field(description="The one that was patched; it may be a called one.")
    version: int | None = None
    standing: Standing = "proposed"
    approved_at: float | None = Field(default=None, description="When a person promoted it.")
    needs_person: list[str] = Field(default=[], description="Why it does not promote itself.")
    trials: Trials = Trials()
    usage: Usage = Usage()

    def under(self, release: Release | None) -> Self:
        if release is None or self.version is None:
            return self
        standing = release.standing(self.version)
        if standing == self.standing:
            return self
        # A promotion that came before this repair was made for other runs than these.
        is_approved = release.live == self.version and release.by_person and release.since > self.at
        approved_at = release.since if is_approved else None
        return self.model_copy(update={"standing": standing, "approved_at": approved_at})


class Incident(Record):
    format: Literal[1] = 1
    id: str
    workflow: str
    version: int | None = Field(description="The one that failed.")
    platform: str = OWN_PLATFORM
    opened_at: float
    sample: str = Field(description="The run that is diagnosed.")
    diagnosis: Diagnosis | None = Field(default=None, description="Until then it is not listed.")
    tally: Tally = Tally()
    passing: int = Field(default=0, description="Passing runs, counted while they are few.")
    grew_at: float = Field(default=0, description="When `evidence` last did.")
    repairs: list[Repair] = Field(default=[], description="The latest last.")
    repairing: bool = False
    waits_until: float | None = Field(default=None, description="The day's repairs are used up.")
    retry_at: float | None = Field(default=None, description="Runs failed by then are retried.")
    stopped: bool = False

    @property
    def evidence(self) -> int:
        """Grows with whatever could give a search another outcome."""
        return self.tally.runs + self.tally.corrected + self.passing

    @property
    def repair(self) -> Repair | None:
        """The repair that is in use, or else the latest."""
        in_use = [one for one in self.repairs if one.standing in ("promoted", "canary")]
        return (in_use or self.repairs)[-1] if self.repairs else None

    @property
    def promoted(self) -> Repair | None:
        return next((one for one in reversed(self.repairs) if one.standing == "promoted"), None)

    @property
    def status(self) -> Status:
        tally, repair = self.tally, self.repair
        # Cancelling or editing every run leaves a broken workflow as broken as it was.
        is_broken = self.diagnosis is None or self.diagnosis.workflow_at_fault
        is_over = self.promoted or tally.healed or tally.failed_again or not is_broken
        if tally.runs and not tally.waiting and is_over:
            return "resolved"
        if self.stopped and (self.promoted or tally.under_way or tally.waiting < tally.runs):
            return "stopped"
        if self.retry_at or tally.under_way or (self.promoted and tally.waiting > tally.left):
            return "finishing"
        if repair and repair.standing == "canary":
            return "canary"
        if repair and repair.version and repair.standing == "proposed":
            return "proposed"
        return "repairing" if self.repairing else "open"

    def under(self, releases: Mapping[str, Release]) -> Self:
        """With each repair's standing as the releases now have it."""
        repairs = [one.under(releases.get(one.workflow)) for one in self.repairs]
        return self.model_copy(update={"repairs": repairs})

    def summary(self) -> dict[str, Json]:
        repair: dict[str, Json] | None = None
        if self.repair:
            repair = {"verdict": self.repair.verdict, "version": self.repair.version}
            if self.repair.workflow != self.workflow:
                repair["workflow"] = self.repair.workflow
        return {
            "id": self.id,
            "workflow": self.workflow,
            "status": self.status,
            "runs": self.tally.runs,
            "diagnosis": self.diagnosis and self.diagnosis.model_dump(mode="json"),
            "repair": repair,
        }

    def next_command(self) -> str | None:
        """What a person would most likely type now."""
        repair, status = self.repair, self.status
        if self.platform != OWN_PLATFORM or status in ("resolved", "repairing"):
            return None
        if repair and status in ("proposed", "canary"):
            return f"mendflow promote {repair.workflow} {repair.version}"
        symptom = (self.diagnosis and self.diagnosis.symptom) or ""
        if status != "finishing" and symptom.startswith(IN_DOUBT):
            task = RunId.parse(self.sample).task
            return f"mendflow settle {self.workflow} {task} --happened, or --not-happened"
        return f"mendflow {'stop' if status == 'finishing' else 'retry'} {self.id}"


class StepPreview(Record):
    """In how many of the runs that were looked at each thing happens to one step's calls."""

    step: str
    reused: int = Field(default=0, description="Its recorded answer stands, and nothing is sent.")
    again: int = Field(default=0, description="It failed or was changed, and is made again.")
    new: int = Field(default=0, description="Not made yet; it is sent if the run gets there.")
    in_doubt: int = Field(default=0, description="It waits for `mendflow settle`.")


class Preview(Record):
    """What finishing the waiting runs would do."""

    version: int
    runs: int
    too_old: int = Field(description="Of those, past the age limit: only `retry` takes them.")
    looked_at: int
    steps: list[StepPreview]


class IncidentDetail(Record):
    incident: Incident
    status: Status
    repair: Repair | None
    report: RepairReport | None = Field(description="The cases and attempts of `repair`.")
    diff: str | None
    preview: Preview | None
    runs: dict[str, str] = Field(description="The latest runs, and what became of each.")
    next_command: str | None


class IncidentRef(Record):
    incident: IncidentId


class Done(Record):
    message: str


class SpecsRequest(Record):
    workflow: Name
    action: SpecAction = "list"
    id: str | None = None


class ListedSpecification(Specification):
    muted: bool = False


class Specs(Record):
    workflow: str
    version: int = Field(description="The live one; a new one after `pin`.")
    runs: int = Field(description="How many passing runs were learned from.")
    specifications: list[ListedSpecification]


class RunRef(Record):
    run: str
    sequence: int = Field(default=0, description="That of its Result.")
