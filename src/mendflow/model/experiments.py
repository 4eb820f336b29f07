"""An experiment: a search for a better version of a deployed workflow, on its recorded runs."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from mendflow.model.base import Authored, Record
from mendflow.model.optimization import SearchOptions
from mendflow.model.report_card import ReportCard
from mendflow.model.steps import Name

ExperimentId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{10}$")]
ExperimentStatus = Literal["queued", "running", "proposed", "unchanged", "failed", "stopped"]


class ExperimentOptions(SearchOptions):
    runs: int = Field(300, ge=3, le=5000, description="The most recorded runs to go by.")
    canary: float | None = Field(None, gt=0, lt=1, description="Give a better version this share.")


class StartExperiment(Authored):
    workflow: Name
    options: ExperimentOptions = ExperimentOptions()


class ExperimentRef(Record):
    id: ExperimentId


class Experiment(Record):
    id: ExperimentId
    workflow: str
    parent: int = Field(description="The version that it tries to better.")
    options: ExperimentOptions
    cause: Literal["person", "drift"]
    status: ExperimentStatus = "queued"
    at: float
    ended_at: float | None = None
    runs: int = Field(description="The recorded runs that it goes by.")
    message: str = Field(default="", description="Its progress, and in the end its outcome.")
    version: int | None = Field(default=None, description="The one that it proposed.")

    @property
    def is_open(self) -> bool:
        return self.status in ("queued", "running")


class Sample(Record):
    """Fixed at the start, so that a resumed search has the same cases."""

    tasks: dict[str, int] = Field(description="By id, with how many runs each then had.")


class ExperimentDetail(Experiment):
    report: ReportCard | None = None
