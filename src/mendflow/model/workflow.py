"""A workflow file, as its author wrote it."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from mendflow.model.base import Authored, Json
from mendflow.model.steps import Condition, Count, LoopStep, MapStep, Name, Step


class Budget(Authored):
    usd: float | None = Field(None, ge=0, strict=True)
    tokens: int | None = Field(None, ge=0, strict=True)
    steps: Count | None = Field(None, description="Executions, inner ones included.")
    seconds: float | None = Field(None, gt=0, le=1e9, strict=True)


class Schedule(Authored):
    cron: str
    timezone: str = "UTC"
    inputs: dict[str, Json] = {}


class Edits(Authored):
    """Lets a failing run be patched and go on, for that run alone."""

    max: int = Field(2, ge=1, le=10, strict=True, description="For one task.")
    seconds: float = Field(20, gt=0, le=600, strict=True, description="To find each.")
    usd: float = Field(0.1, ge=0, strict=True, description="To find each.")


class Workflow(Authored):
    mendflow: Literal[1] = Field(description="The version of the file format.")
    name: Name
    goal: str | None = None
    heal: Literal["propose", "auto", "off"] = "propose"
    edits: Edits | None = None
    budget: Budget | None = None
    concurrency: Count | None = Field(None, description="The most runs to execute at once.")
    location: str | None = Field(None, description="Prefer executors in this location.")
    schedules: list[Schedule] = []
    inputs: dict[str, dict[str, Json]] = Field({}, description="A JSON Schema for each input.")
    steps: dict[str, Step]
    outputs: dict[str, Json] = {}
    checks: list[Condition] = []
    # Large, and of use to `export` alone, so it stays in the file's text and travels no further.
    origin: dict[str, Json] | None = Field(
        None, exclude=True, repr=False, description="Written by `import`, and read by `export`."
    )

    def as_written(self) -> dict[str, Json]:
        """The workflow as JSON, without `origin` and the defaults that its author left out."""
        return self.model_dump(mode="json", exclude_unset=True)


def walk(steps: Mapping[str, Step]) -> Iterator[tuple[str, Step]]:
    """Every step with its id, inner ones included, in the file's order."""
    for step_id, step in steps.items():
        yield step_id, step
        if isinstance(step, MapStep | LoopStep):
            yield from walk(step.steps)
