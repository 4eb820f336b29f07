"""Where a run went wrong, why, and how one can tell."""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Json, Record

Cause = Literal[
    "action_planning",
    "response_format",
    "content_deviation",
    "knowledge_limit",
    "poor_prompt",
    "encoding",
    "tool_invocation",
    "missing_input_check",
    "bad_dependency",
    "loop_or_deadlock",
    "faulty_condition",
    "bad_decomposition",
    "context_conflict",
    "interface_mismatch",
    "network_fluctuation",
    "service_unavailable",
    "code_defect",
    "output_limit",
    "context_overflow",
    "access_denied",
    "quota",
    "bad_input",
    "unknown",
]
Strategy = Literal[
    "constrain_prompt",
    "align_interfaces",
    "add_knowledge",
    "normalize",
    "restructure",
    "isolate_context",
    "retry",
    "edit_code",
    "resize",
    "tell_a_person",
]
Source = Literal[
    "error", "workflow", "invariants", "flow", "spectrum", "diff", "precedents", "trials", "model"
]

STRATEGIES: dict[Cause, Strategy] = {
    "action_planning": "constrain_prompt",
    "content_deviation": "constrain_prompt",
    "poor_prompt": "constrain_prompt",
    "response_format": "align_interfaces",
    "tool_invocation": "align_interfaces",
    "missing_input_check": "align_interfaces",
    "interface_mismatch": "align_interfaces",
    "knowledge_limit": "add_knowledge",
    "encoding": "normalize",
    "bad_dependency": "restructure",
    "loop_or_deadlock": "restructure",
    "faulty_condition": "restructure",
    "bad_decomposition": "restructure",
    "context_conflict": "isolate_context",
    "network_fluctuation": "retry",
    "service_unavailable": "retry",
    "code_defect": "edit_code",
    "output_limit": "resize",
    "context_overflow": "resize",
    "access_denied": "tell_a_person",
    "quota": "tell_a_person",
    "bad_input": "tell_a_person",
}
# No prompt or logic is to blame for these.
EXTERNAL: frozenset[Cause] = frozenset(
    {"network_fluctuation", "service_unavailable", "access_denied", "quota", "bad_input"}
)


class Specification(Record):
    """Something that holds in every good run."""

    id: str = Field(description="Derived from what it is about, so it survives relearning.")
    step: str | None = Field(description="The step's id; null for the run's inputs and outputs.")
    predicate: str = Field(description="An expression; `output` is the step's value.")
    kind: Literal["existence", "temporal", "causal"]
    source: Literal["workflow", "learned", "check", "model"]
    support: int = Field(default=0, description="How many passing runs bear it out.")

    @property
    def assertion(self) -> str:
        return f"assert {self.predicate}"


class Evidence(Record):
    source: Source
    step: str | None = None
    text: str = Field(description="One sentence that a person can check.")
    assertion: str | None = Field(default=None, description="`assert <predicate>`, if one broke.")
    specification: str | None = Field(default=None, description="The id to pin or mute it by.")
    seen: Json = None
    passing: list[Json] = Field(default=[], description="Values in passing runs.")


class Suspect(Record):
    step: str | None = Field(description="An id; null for the workflow's inputs and outputs.")
    path: str | None = None
    cause: Cause
    score: float = Field(description="Its share of the suspicion, from 0 to 1.")
    place: list[str | int] = Field(default=[], description="The field at fault, if it is known.")


class Diagnosis(Record):
    """`step` and `cause` are both null for a run that succeeded or was cancelled."""

    step: str | None = None
    cause: Cause | None = None
    suspects: list[Suspect] = Field(default=[], description="The likeliest first.")
    evidence: list[Evidence] = []
    summary: str
    path: str | None = Field(default=None, description="The execution, as `orders[3].review`.")
    strategy: Strategy | None = None
    workflow_at_fault: bool = False
    symptom: str | None = Field(default=None, description="The key of its precedents.")


class Precedent(Record):
    """What failures with one symptom turned out to be, in whichever workflow.

    Make one with `mendflow.diagnosis.precedent_of`.
    """

    format: Literal[1] = 1
    symptom: str
    role: str = Field(description="The step at fault, by its kind and place and not its name.")
    cause: Cause
    count: int = 1
    worked: list[Strategy] = []
    failed: list[Strategy] = []
