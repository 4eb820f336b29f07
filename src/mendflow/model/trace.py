"""The symbolic trace: a run of any platform as one ordered list of nodes."""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Effect, Json, Record
from mendflow.model.failures import Failure
from mendflow.model.messages import Usage
from mendflow.model.workflow import Workflow

NodeStatus = Literal["succeeded", "failed", "skipped", "cancelled", "unfinished"]
RunStatus = Literal["succeeded", "failed", "cancelled", "unfinished"]


class TraceNode(Record):
    """One execution of a step, one span, or one message or tool call of a transcript.

    Readers of other platforms use mendflow's shapes where they can. A `tool` has the input
    `{use, with}`. An `llm` has the input `{model, prompt or messages}`, and as its output the
    text, or `{text, calls: [{name, arguments}]}` if it asked for tools. An `http` node has the
    output `{status, headers, body}`. What a person said is a node of the kind `user`, and
    standing instructions one of the kind `system`, with the text as the output.
    """

    path: str = Field(description="Unique in the trace, such as `orders[3].review`.")
    name: str = Field(description="The step's id, or the platform's name for the node.")
    kind: str = Field(description="A step kind where one fits, else the platform's own word.")
    status: NodeStatus = "succeeded"
    input: Json = None
    output: Json = None
    error: Failure | None = Field(
        default=None,
        description="Its `type` may be the platform's own; `details.status` is an HTTP status.",
    )
    handled: bool = Field(default=False, description="It failed, and the run went on.")
    configuration: dict[str, Json] = Field(default={}, description="Settings as written.")
    details: dict[str, Json] = Field(default={}, description="Such as `finish_reason`.")
    attempts: int = 1
    effect: Effect = "read"
    usage: Usage | None = None
    parent: str | None = Field(default=None, description="The path of the node that holds it.")
    reads: list[str] = Field(default=[], description="Paths of the nodes it read or followed.")
    index: int | None = Field(default=None, description="In a transcript, its message's number.")


class Trace(Record):
    """Nodes stand in the order in which they began."""

    format: Literal[1] = 1
    platform: str = "mendflow"
    id: str | None = None
    workflow: str | None = None
    version: int | None = None
    status: RunStatus
    error: Failure | None = Field(default=None, description="Its `step` is a node's path.")
    inputs: dict[str, Json] = {}
    outputs: dict[str, Json] | None = None
    expected: dict[str, Json] | None = None
    started_at: float | None = Field(default=None, description="Unix seconds.")
    nodes: list[TraceNode] = []
    # Versions are stored elsewhere, so these two are left out of a stored trace.
    definition: Workflow | None = Field(default=None, exclude=True, repr=False)
    called: dict[str, Workflow] = Field(default={}, exclude=True, repr=False)

    @property
    def is_foreign(self) -> bool:
        return self.platform != "mendflow"
