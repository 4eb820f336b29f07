"""What a search for a better workflow is asked for, and the evidence that it brings back."""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Authored, Record
from mendflow.model.patch import Patch

Aim = Literal["balanced", "quality", "cost", "latency"]
Level = Literal["node", "graph", "input"]
ChangeKind = Literal[
    "demonstrations",
    "instructions",
    "model",
    "settings",
    "cascade",
    "prune",
    "parallelize",
    "merge",
    "vote",
    "review",
    "route",
    "skip",
]
Stress = Literal[
    "paraphrase", "tool_failure", "noisy_retrieval", "unseen_tools", "drift", "tight_budget"
]


class Objective(Authored):
    """Quality runs from 0 to 1, so a point is 0.01."""

    aim: Aim = Field("balanced", description="`balanced` is quality − cost_weight · cost.")
    cost_weight: float = Field(0.01, ge=0, description="Cost counts in multiples of today's.")
    within: float = Field(0, ge=0, le=1, description="How far quality may fall below today's.")
    max_usd: float | None = Field(None, ge=0, description="For a mean run.")
    max_seconds: float | None = Field(None, gt=0, description="For a mean run.")


class SearchBudget(Authored):
    """For the whole search, with its judge and its report. None of them is ever passed."""

    calls: int = Field(5000, ge=0, description="Requests to models.")
    usd: float | None = Field(None, ge=0)
    seconds: float = Field(1800, gt=0, le=1e9)


class SearchOptions(Authored):
    objective: Objective = Objective()
    budget: SearchBudget = SearchBudget()
    model: str | None = Field(None, description="Rewrites instructions, and paraphrases.")
    judge: str | None = Field(None, description="A model that scores each run.")
    rubric: str | None = Field(None, description="For the judge; by default the workflow's goal.")
    only: list[ChangeKind] | None = Field(None, description="The kinds of change to try.")
    concurrency: int = Field(16, ge=1, le=256, description="Trials at once.")
    seed: int = 0


class Estimate(Record):
    """A mean over cases, and its confidence interval."""

    mean: float
    low: float
    high: float


class Figures(Record):
    """Of one workflow, for a mean run. A replayed call counts as it did when it was made."""

    cases: int
    quality: Estimate
    usd: Estimate | None = Field(description="Null if a model's price is unknown.")
    tokens: Estimate
    seconds: Estimate = Field(description="Along the critical path.")
    model_calls: float
    calls_in_a_row: float = Field(description="The longest chain of calls to the outside.")
    usd_per_success: float | None


class Gain(Record):
    """One workflow's figures minus another's, case by case."""

    cases: int
    quality: Estimate
    usd: Estimate | None
    tokens: Estimate
    seconds: Estimate
    better: int = Field(description="Cases with a higher score.")
    worse: int


class Change(Record):
    kind: ChangeKind
    level: Level
    step: str
    summary: str


class Tried(Record):
    """A candidate, with its means over the training and validation cases that it ran on."""

    number: int = Field(description="0 is the original.")
    parent: int | None
    change: Change | None = Field(description="What sets it apart from its parent.")
    status: Literal["original", "chosen", "kept", "dropped"]
    reason: str = Field("", description="Why it was dropped.")
    cases: int
    quality: float
    usd: float | None
    tokens: float
    seconds: float
    on_front: bool = Field(False, description="None beats it on quality, cost and latency at once.")


class Credit(Record):
    """What one step of the original adds: the workflow with it, minus the workflow without."""

    step: str
    method: Literal["removed", "shuffled"] = Field(
        description="Where no valid workflow lacks it, it was given another case's answer."
    )
    adds: Gain


class Ablation(Record):
    """What one change adds: the result, minus the result without it."""

    change: Change
    adds: Gain


class Robustness(Record):
    stress: Stress
    method: str = Field(description="What was done, or why nothing was.")
    cases: int = 0
    before: Estimate | None = Field(None, description="The original's quality under it.")
    after: Estimate | None = None


class Spread(Record):
    """The quality on the same few test cases, with every model asked afresh each time."""

    seed: int
    cases: int = 0
    before: list[float] = []
    after: list[float] = []


class Splits(Record):
    train: int
    validation: int
    test: int
    unused: int = Field(0, description="Beyond the budget, or met by an outage.")
    test_looks: int = Field(0, description="Candidates run on the test cases.")
    confidence: float = Field(0.95, description="Of the gain's intervals; raised for each look.")


class Offline(Record):
    """What the search cost, over all its sittings."""

    candidates: int = 0
    dropped_early: int = 0
    trials: int = 0
    model_calls: int = 0
    replayed_calls: int = Field(0, description="Model calls that replay saved.")
    judge_calls: int = Field(0, description="Among `model_calls`.")
    judge_usd: float | None = 0.0
    tokens: int = 0
    usd: float | None = 0.0
    seconds: float = 0.0
    resumed: bool = False


class Optimization(Record):
    outcome: Literal["improved", "unchanged"]
    reason: str
    stopped: Literal["finished", "budget"]
    options: SearchOptions
    quality_from: list[str] = Field(description="Of: expected, checks, feedback, metric, judge.")
    may_change: list[ChangeKind]
    permitted_models: list[str]
    splits: Splits
    changes: list[Change] = []
    patch: Patch | None = None
    diff: str | None = Field(None, description="Set by whoever has the workflow's text.")
    before: Figures | None = Field(None, description="The original, on the test cases.")
    after: Figures | None = Field(None, description="The result; the original if unchanged.")
    gain: Gain | None = None
    candidates: list[Tried] = []
    credit: list[Credit] = []
    ablations: list[Ablation] = []
    robustness: list[Robustness] = []
    spread: Spread | None = None
    offline: Offline
    notes: list[str] = Field([], description="What was not tried or not seen, and what to do.")
