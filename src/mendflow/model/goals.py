"""Tasks that name a goal, and the plans that are kept for them."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from mendflow.model.base import Authored, Json, Record
from mendflow.model.messages import GOAL, RunError, TaskId, TaskRef, Usage
from mendflow.model.workflow import Budget

GOAL_CHARACTERS, GOAL_CASES = 4_000, 50
PLAN_STEP = "plan"
"""What `approve` names in order to accept a goal's plan."""

Stage = Literal["planning", "waiting", "started", "failed", "rejected", "cancelled"]


class GoalCase(Authored):
    inputs: dict[str, Json] = {}
    expected: dict[str, Json] = Field(min_length=1)


class GoalTask(Authored):
    """Asks for a goal to be planned and run. Its Result has `_goal` as its workflow."""

    id: TaskId
    goal: Annotated[str, StringConstraints(pattern=r"\S", max_length=GOAL_CHARACTERS)]
    inputs: dict[str, Json] = {}
    expected: dict[str, Json] | None = None
    cases: list[GoalCase] = Field([], max_length=GOAL_CASES, description="The plan must pass them.")
    budget: Budget | None = None
    priority: int = Field(0, strict=True, description="Higher goes first.")


class KeptPlan(Record):
    workflow: str = Field(description="Its name, which follows from its text.")
    uses: list[str]
    effects: list[str] = Field(description="Those of its agents that may have an effect.")
    proof: Literal["passed", "none", "refuted"] = Field(description="How its latest case went.")
    passes: int = Field(default=0, description="Trials that it passed, until it is trusted.")
    cases: str | None = Field(default=None, description="A digest of the `cases` that it passed.")


class Plans(Record):
    """The accepted ways to reach one goal from inputs of the same names."""

    plans: list[KeptPlan] = []
    avoided: list[str] = Field(default=[], description="The agents last planned around.")
    avoided_at: float = 0


class Choice(Record):
    """The plan for a task, or why it has none."""

    plan: KeptPlan | None = None
    source: str | None = Field(default=None, description="The file, if it was made for this task.")
    error: RunError | None = None
    usage: Usage = Usage()


class GoalRequest(Record):
    """Never changes once stored."""

    task: GoalTask
    trace_id: str | None = None
    parent_span_id: str | None = None


class Search(Record):
    """What the process that looks for a plan is asked."""

    task: GoalTask
    known: list[KeptPlan] = Field(description="The goal's plans so far, the best proven first.")
    avoid: list[str] = []


class GoalState(Record):
    stage: Stage = "planning"
    at: float
    choice: Choice = Choice()


class GoalRef(Record):
    id: TaskId


class GoalInfo(Choice):
    """A goal task, as a person who is to approve its plan needs to see it."""

    id: str
    goal: str
    inputs: dict[str, Json]
    stage: Stage
    at: float = Field(description="When it reached that stage.")
    task: TaskRef | None = Field(description="The ordinary task that carries it out.")


def standing(goal: str, stage: Stage) -> str:
    return {
        "planning": "it is still being planned",
        "waiting": f"its plan waits for `mendflow approve {GOAL} {goal} {PLAN_STEP}`",
        "started": "its plan was accepted, and has been started",
        "failed": "no plan was found",
        "rejected": "its plan was rejected",
        "cancelled": "it is cancelled",
    }[stage]
