"""What a repair found, what it cost, and what is remembered of it."""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Record
from mendflow.model.diagnosis import Diagnosis, Precedent, Strategy
from mendflow.model.messages import Usage
from mendflow.model.patch import Patch

Verdict = Literal["healthy", "verified", "partial", "unproven", "unrepaired"]
Ground = Literal["structure", "semantics", "consistency", "offset", "guard"]

MOST_ATTEMPTS = 200
MOST_LESSONS = 1_000


class RepairBudget(Record):
    """When the search stops. A patch that was found is still tried on every case."""

    seconds: float = Field(default=60, gt=0)
    trials: int = Field(default=2_000, ge=0)
    live_calls: int = Field(default=500, ge=0, description="Reads that really go out.")
    tokens: int = Field(default=300_000, ge=0)
    usd: float = Field(default=1.0, ge=0)
    faults: int = Field(default=4, ge=1, description="How many to repair one after another.")


class Trials(Record):
    """A trial is one candidate against one case."""

    replayed: int = Field(default=0, description="Trials that called nothing outside.")
    live: int = Field(default=0, description="Trials in which a changed read really went out.")
    live_calls: int = 0
    screened: int = Field(default=0, description="Candidates evaluated on the recorded values.")

    @property
    def total(self) -> int:
        return self.replayed + self.live


class CaseReport(Record):
    """One case under the reported patch."""

    task: str
    before: Literal["passed", "failed"]
    after: Literal["passed", "failed", "undecided"]
    live: bool = Field(default=False, description="Whether a read really went out.")
    unseen: bool = Field(default=False, description="The patch was not derived from this case.")
    note: str | None = None


class RepairAttempt(Record):
    patch: Patch
    strategy: Strategy
    tactic: str = Field(description="The kind of edit, in the same words for every workflow.")
    outcome: Literal["rejected", "failed", "progress", "fits"]
    ground: Ground | None = Field(default=None, description="The assessment that rejected it.")
    note: str = ""
    trials: int = 0


class Lesson(Record):
    """How each tactic fared against failures with one symptom, in whichever workflow."""

    symptom: str
    worked: dict[str, int] = {}
    failed: dict[str, int] = {}


class Experience(Record):
    """The long-term pool. It holds no value or name from any run, and forgets the oldest first."""

    format: Literal[1] = 1
    lessons: list[Lesson] = []
    precedents: list[Precedent] = Field(default=[], description="For `diagnose(precedents=…)`.")

    def merged(self, newer: "Experience") -> "Experience":
        lessons = {lesson.symptom: lesson for lesson in self.lessons}
        for lesson in newer.lessons:
            old = lessons.pop(lesson.symptom, Lesson(symptom=lesson.symptom))
            lessons[lesson.symptom] = Lesson(
                symptom=lesson.symptom,
                worked=_added(old.worked, lesson.worked),
                failed=_added(old.failed, lesson.failed),
            )
        precedents = {(one.symptom, one.role, one.cause): one for one in self.precedents}
        for one in newer.precedents:
            key = (one.symptom, one.role, one.cause)
            precedents[key] = _joined(precedents.pop(key), one) if key in precedents else one
        return Experience(
            lessons=list(lessons.values())[-MOST_LESSONS:],
            precedents=list(precedents.values())[-MOST_LESSONS:],
        )


def _added(old: dict[str, int], new: dict[str, int]) -> dict[str, int]:
    return {tactic: old.get(tactic, 0) + new.get(tactic, 0) for tactic in old | new}


def _joined(old: Precedent, new: Precedent) -> Precedent:
    return new.model_copy(
        update={
            "count": old.count + new.count,
            "worked": list(dict.fromkeys([*old.worked, *new.worked])),
            "failed": list(dict.fromkeys([*old.failed, *new.failed])),
        }
    )


class RepairReport(Record):
    format: Literal[1] = 1
    verdict: Verdict
    reason: str
    workflow: str = Field(description="The one that `patch` applies to; it may be a called one.")
    diagnosis: Diagnosis = Field(description="The first one made.")
    patch: Patch | None = Field(default=None, description="For verified, partial and unproven.")
    needs_person: list[str] = Field(
        default=[], description="Why only a person may promote the patch; empty if nothing says so."
    )
    rivals: list[Patch] = Field(default=[], description="Other patches that fit equally.")
    trials: Trials = Trials()
    usage: Usage = Usage()
    cases: list[CaseReport] = []
    attempts: list[RepairAttempt] = Field(default=[], description="The most telling ones.")
    learned: Experience = Field(default=Experience(), description="To merge into the pool.")

    @property
    def may_promote_itself(self) -> bool:
        """Whether `heal: auto` may make the patch live."""
        return self.verdict == "verified" and not self.needs_person
