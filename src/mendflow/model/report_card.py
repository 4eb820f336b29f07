"""What a version of a workflow is, what it costs and how it fares.

A figure is null where nothing was measured, and a cost also where a model's price is unknown.
"""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Json, Record
from mendflow.model.optimization import Optimization


class Representation(Record):
    steps: dict[str, int] = Field(description="How many there are of each kind.")
    heal: str
    may_change: str = Field(description="What may change the workflow, and when.")


class ModelUse(Record):
    step: str
    model: str
    decoding: dict[str, Json] = {}
    calls: int = 0
    failures: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None


class ToolUse(Record):
    tool: str
    calls: int = 0
    failures: int = 0
    median_seconds: float | None = None


class Verifier(Record):
    step: str | None = Field(description="Null for those at the end of a run.")
    kind: Literal["check", "schema", "approval"]
    rules: list[str] = []
    refusals: int = Field(description="Answers, or at the end runs, that it turned down.")
    usd: float | None = Field(default=None, description="Of the answers that it turned down.")


class Online(Record):
    """Of the runs that have ended."""

    runs: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    healed: int = Field(default=0, description="Successes that continued a failed run.")
    success_rate: float | None = None
    tokens: int = 0
    usd: float | None = None
    usd_per_run: float | None = None
    usd_per_success: float | None = None
    tokens_per_success: float | None = None
    p50_seconds: float | None = None
    p95_seconds: float | None = None
    p99_seconds: float | None = None


class TraceStatistics(Record):
    executions: int = 0
    rounds: int = Field(default=0, description="Requests to models.")
    tool_calls: int = 0
    tool_failures: int = 0
    retries: int = 0
    fallbacks: int = Field(default=0, description="Requests to a step's later models.")
    handled_errors: int = 0
    reused: int = Field(default=0, description="Executions taken over from a failed run.")
    edited_runs: int = Field(default=0, description="Runs that went on after a patch.")
    editing_share: float | None = Field(default=None, description="Their share of executions.")
    endings: dict[str, int] = Field(default={}, description="By status, or by type of error.")


class WrittenGraph(Record):
    nodes: int
    edges: int
    depth: int
    width: int


class RealizedGraph(Record):
    """Means over the runs that have ended."""

    nodes: float | None = None
    edges: float | None = None
    depth: float | None = None
    width: float | None = None
    critical_path_seconds: float | None = None
    communication_bytes: float | None = None
    nodes_deviation: float | None = None
    shapes: int = Field(default=0, description="How many different sets of steps ran.")


class Graphs(Record):
    written: WrittenGraph
    realized: RealizedGraph
    edits: int = Field(default=0, description="Changes that an optimization made.")


class FailureExample(Record):
    step: str | None
    type: str
    runs: int
    run: str = Field(description="The latest of them.")
    message: str


class ReportCard(Record):
    format: Literal[1] = 1
    workflow: str
    version: int | None = Field(description="Null for a file, and for a proposal.")
    representation: Representation
    models: list[ModelUse]
    tools: list[ToolUse]
    verifiers: list[Verifier]
    online: Online
    trace: TraceStatistics
    graph: Graphs
    failures: list[FailureExample] = Field(description="The commonest kinds.")
    optimization: Optimization | None = Field(
        default=None, description="If it is set, the rest describes its result on the test cases."
    )
