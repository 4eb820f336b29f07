"""A deployed workflow's versions, and the requests that change them."""

from hashlib import blake2b
from typing import Literal

from pydantic import Field

from mendflow.model.base import Record
from mendflow.model.patch import Patch
from mendflow.model.steps import Count, Name
from mendflow.model.workflow import Workflow

Standing = Literal["proposed", "canary", "promoted", "withdrawn"]


class Version(Record):
    """Never changes once stored."""

    workflow: str
    version: int
    source: str = Field(description="The file's text, with its comments and layout.")
    at: float
    origin: Literal["deploy", "repair", "edit", "plan", "experiment"] = "deploy"
    parent: int | None = None
    incident: str | None = None
    experiment: str | None = None


class Canary(Record):
    version: int
    share: float = Field(gt=0, le=1)
    since: float
    after: int = Field(default=0, description="The last Result before it, by its sequence.")


class Release(Record):
    """Which version of a workflow new tasks get."""

    live: int
    since: float
    earlier: list[int] = Field(default=[], description="What rollback returns to, the last first.")
    canary: Canary | None = None
    by_person: bool = Field(default=True, description="Whether a person made `live` live.")
    withdrawn: list[int] = Field(default=[], description="Rolled back or rejected.")

    def standing(self, version: int) -> Standing:
        if self.canary and self.canary.version == version:
            return "canary"
        if version in self.withdrawn:
            return "withdrawn"
        return "promoted" if version == self.live or version in self.earlier else "proposed"

    def with_live(self, version: int, now: float, *, by_person: bool) -> "Release":
        if version == self.live and self.canary is None:
            return self
        stack = [*self.earlier, self.live]
        # Going back to a version undoes those that came after it, as a rollback would.
        undone = stack[stack.index(version) :] if self.standing(version) == "promoted" else []
        return Release(
            live=version,
            since=now,
            earlier=[one for one in stack if one != version],
            by_person=by_person,
            withdrawn=sorted({*self.withdrawn, *undone} - {version}),
        )

    def without(self, version: int, now: float) -> "Release":
        """Withdraw a version. If it is the live one, there must be an earlier one."""
        withdrawn = {*self.withdrawn, version}
        if version == self.live:
            *earlier, live = self.earlier
            kept = sorted(withdrawn - {live})
            return Release(live=live, since=now, earlier=earlier, by_person=False, withdrawn=kept)
        canary = None if self.standing(version) == "canary" else self.canary
        return self.model_copy(update={"canary": canary, "withdrawn": sorted(withdrawn)})

    def version_for(self, task_id: str) -> int:
        if self.canary is None:
            return self.live
        draw = int.from_bytes(blake2b(task_id.encode(), digest_size=4).digest()) / 2**32
        return self.canary.version if draw < self.canary.share else self.live


class VersionInfo(Record):
    version: int
    live: bool
    standing: Standing
    origin: str
    at: float
    parent: int | None = None
    incident: str | None = None
    experiment: str | None = None


class Deploy(Record):
    source: str
    origin: str = Field(description="The file's name, for messages.")


class Deployed(Record):
    workflow: str
    version: int


class Promote(Record):
    workflow: Name
    version: Count
    by_person: bool = True
    canary: float | None = Field(default=None, gt=0, lt=1, description="Only this share of tasks.")


class Propose(Record):
    """Stores a patched version without making it live. Sending it again stores no second one."""

    workflow: Name
    parent: Count
    patch: Patch
    incident: str | None = None
    experiment: str | None = None
    run: str | None = Field(default=None, description="It is an edit, and this run goes on in it.")


class VersionRef(Record):
    workflow: Name
    version: Count


class WorkflowRef(Record):
    workflow: Name


class Stored(Record):
    """A version as it is kept: parsed once, so that no later release reads its text otherwise."""

    version: Version
    definition: dict[str, object]

    def parsed(self) -> Workflow:
        return Workflow.model_validate(self.definition)
