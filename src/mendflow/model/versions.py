"""A deployed workflow's versions, and the requests that change them."""

from hashlib import blake2b
from typing import Literal

from pydantic import Field

from mendflow.model.base import Record
from mendflow.model.steps import Count, Name
from mendflow.model.workflow import Workflow


class Version(Record):
    """Never changes once stored."""

    workflow: str
    version: int
    source: str = Field(description="The file's text, with its comments and layout.")
    at: float
    origin: Literal["deploy", "repair"] = "deploy"
    parent: int | None = None
    incident: str | None = None


class Canary(Record):
    version: int
    share: float = Field(gt=0, le=1)
    since: float


class Release(Record):
    """Which version of a workflow new tasks get."""

    live: int
    since: float
    earlier: list[int] = Field(default=[], description="What rollback returns to, the last first.")
    canary: Canary | None = None

    def version_for(self, task_id: str) -> int:
        if self.canary is None:
            return self.live
        draw = int.from_bytes(blake2b(task_id.encode(), digest_size=4).digest()) / 2**32
        return self.canary.version if draw < self.canary.share else self.live


class VersionInfo(Record):
    version: int
    live: bool
    origin: str
    at: float
    parent: int | None = None
    incident: str | None = None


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


class Rollback(Record):
    workflow: Name


class Stored(Record):
    """A version as it is kept: parsed once, so that no later release reads its text otherwise."""

    version: Version
    definition: dict[str, object]

    def parsed(self) -> Workflow:
        return Workflow.model_validate(self.definition)
