"""What the planner knows of a workflow or a tool, and what it answers."""

from typing import Literal

from pydantic import Field, field_serializer

from mendflow.model.base import Effect, Json, Record
from mendflow.model.messages import Usage
from mendflow.model.workflow import Workflow

MOST_EXAMPLES = 3

Hypothesis = Literal["insertion", "branching", "nesting"]
PlanVerdict = Literal["verified", "partial", "unproven", "unrepaired"]


class Example(Record):
    """What one passing run was given, and what it gave."""

    inputs: dict[str, Json]
    value: Json


class Agent(Record):
    """A workflow or a tool, as a part that plans are made of."""

    format: Literal[1] = 1
    name: str
    kind: Literal["workflow", "tool"]
    goal: str = ""
    inputs: dict[str, dict[str, Json]] = Field(
        default={}, description="A JSON Schema for each; one with a `default` is optional."
    )
    returns: dict[str, Json] = Field(
        default={}, description="The schema of its step's value: for a workflow, its outputs."
    )
    examples: list[Example] = []
    preconditions: list[str] = Field(default=[], description="Its checks on its inputs alone.")
    effect: Effect = Field(default="read", description="The strongest of all that it calls.")
    waits: bool = Field(default=False, description="For a person, an event or a time.")
    remote: bool = Field(default=False, description="It asks a model or a server.")
    parts: list[str] = Field(default=[], description="The agents that it calls, in order.")
    life: float = Field(default=1.0, ge=0, description="Its weight among equals; 0 rules it out.")

    @property
    def may_be_tried(self) -> bool:
        return self.effect == "read" and not self.waits


class PlanBudget(Record):
    """When the search stops. A plan that was found is still tried on every case."""

    seconds: float = Field(default=30, gt=0)
    probes: int = Field(default=12_000, ge=0, description="Runs of single agents.")
    remote_probes: int = Field(default=100, ge=0, description="Those that ask a model or server.")
    model_calls: int = Field(default=12, ge=0, description="To the model that plans.")
    usd: float | None = Field(default=None, gt=0, description="For models, in agents or planning.")


class Alternative(Record):
    uses: list[str]
    workflow: Workflow
    tied: bool = Field(description="Neither the goal's words nor the cases prefer the plan to it.")

    @field_serializer("workflow")
    def _as_written(self, workflow: Workflow) -> dict[str, Json]:
        return workflow.as_written()


class Plan(Record):
    format: Literal[1] = 1
    verdict: PlanVerdict
    reason: str
    workflow: Workflow | None = Field(default=None, description="Null if `unrepaired`.")
    uses: list[str] = Field(default=[], description="Each agent once, in the order of the steps.")
    effects: list[str] = Field(default=[], description="Those of `uses` that have an effect.")
    ambiguous: bool = Field(default=False, description="A tied alternative may answer otherwise.")
    alternatives: list[Alternative] = Field(default=[], description="The next best, in order.")
    missing: list[str] = Field(default=[], description="What the library would need.")
    hypotheses: list[Hypothesis] = Field(default=[], description="Those that made it work.")
    cases: int = 0
    passed: int = 0
    probes: int = Field(default=0, description="Runs of single agents during the search.")
    usage: Usage = Usage()

    @field_serializer("workflow")
    def _as_written(self, workflow: Workflow | None) -> dict[str, Json] | None:
        return workflow.as_written() if workflow else None
