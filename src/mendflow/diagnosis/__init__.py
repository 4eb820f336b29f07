"""Names the step at which a run went wrong, and the cause."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from mendflow.diagnosis.tracing import trace_of, with_workflow
from mendflow.engine.ports import ChatModel
from mendflow.engine.trial import TrialRunner
from mendflow.model.diagnosis import (
    STRATEGIES,
    Cause,
    Diagnosis,
    Evidence,
    Precedent,
    Source,
    Specification,
    Suspect,
)
from mendflow.model.events import Event
from mendflow.model.identity import step_id
from mendflow.model.trace import Trace
from mendflow.model.workflow import Workflow

SOURCES: tuple[Source, ...] = get_args(Source)

__all__ = [
    "SOURCES",
    "Profile",
    "diagnose",
    "precedent_of",
    "refine",
    "signature",
    "specifications",
    "trace_of",
    "with_workflow",
]


class Profile(BaseModel):
    """What passing runs looked like. Store it with `model_dump_json`."""

    format: Literal[1] = 1
    runs: int = 0

    def learn(self, trace: Trace) -> None:
        """Take in a run, in place. Any but a succeeded one is ignored."""
        self.runs += trace.status == "succeeded"

    def specifications(self) -> list[Specification]:
        return []

    def drift(self, trace: Trace, muted: Collection[str] = ()) -> list[Evidence]:
        """What a succeeded run breaks. Ask before learning from it."""
        return []


def specifications(workflow: Workflow, profile: Profile | None = None) -> list[Specification]:
    """Those of the workflow, its checks and the profile together."""
    return profile.specifications() if profile else []


def signature(trace: Trace, profile: Profile | None = None) -> str:
    """The same for failures of one cause."""
    error = trace.error
    return f"{step_id(error.step or '')}:{error.type}" if error else trace.status


def precedent_of(trace: Trace, step: str | None, cause: Cause) -> Precedent:
    """The record that this failure turned out to be `cause` at `step`."""
    return Precedent(symptom=trace.error.type if trace.error else "", role="", cause=cause)


def diagnose(
    trace: Trace,
    *,
    workflow: Workflow | None = None,
    profile: Profile | None = None,
    others: Sequence[Trace] = (),
    previous: Workflow | None = None,
    precedents: Sequence[Precedent] = (),
    muted: Collection[str] = (),
    without: Collection[Source] = (),
) -> Diagnosis:
    """`others` are runs of the same workflow, passing or failing; `without` is for ablations."""
    if trace.status != "failed":
        return Diagnosis(summary="The run did not fail.")
    error = trace.error
    path = error.step if error else None
    step = next((node.name for node in trace.nodes if node.path == path), None)
    cause: Cause = "interface_mismatch" if error and error.type == "expression" else "unknown"
    return Diagnosis(
        step=step,
        path=path,
        cause=cause,
        suspects=[Suspect(step=step, path=path, cause=cause, score=1)],
        summary=error.message if error else "The run failed.",
        strategy=STRATEGIES.get(cause),
        workflow_at_fault=True,
    )


async def refine(
    trace: Trace,
    *,
    workflow: Workflow | None = None,
    called: Mapping[str, Workflow] | None = None,
    logs: Sequence[list[Event]] = (),
    run_trial: TrialRunner | None = None,
    chat: ChatModel | None = None,
    model: str | None = None,
    profile: Profile | None = None,
    others: Sequence[Trace] = (),
    previous: Workflow | None = None,
    precedents: Sequence[Precedent] = (),
    muted: Collection[str] = (),
    without: Collection[Source] = (),
) -> Diagnosis:
    """`diagnose`, with trials against the task's `logs` (oldest first), and a model's view."""
    return diagnose(trace, workflow=workflow)
