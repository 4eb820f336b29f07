"""Gathers the findings of every source of evidence."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from mendflow.diagnosis import absorbed, changes, conversation, errors, misfits, suspicion
from mendflow.diagnosis import precedents as earlier
from mendflow.diagnosis.counterfactuals import QUICK, THOROUGH, Counterfactuals
from mendflow.diagnosis.inquiry import CERTAIN, Finding, Inquiry
from mendflow.diagnosis.opinion import second_opinion
from mendflow.diagnosis.profile import Profile
from mendflow.diagnosis.ranking import conclude, rank
from mendflow.diagnosis.specs import written_in
from mendflow.diagnosis.tracing import with_workflow
from mendflow.diagnosis.trials import Trials
from mendflow.diagnosis.wording import is_cancellation
from mendflow.engine.ports import ChatModel
from mendflow.engine.trial import TrialRunner
from mendflow.model.diagnosis import Diagnosis, Precedent, Source, Specification
from mendflow.model.events import Event
from mendflow.model.trace import Trace
from mendflow.model.workflow import Workflow

_NOT_FAILED = {
    "succeeded": "The run succeeded.",
    "cancelled": "The run was cancelled, which is no fault.",
    "unfinished": "The run has not ended.",
}


def specifications(workflow: Workflow, profile: Profile | None = None) -> list[Specification]:
    """Those of the workflow, its checks and the profile together."""
    written = written_in(workflow)
    known = {(one.step, one.predicate) for one in written}
    learned = profile.specifications() if profile else []
    return written + [one for one in learned if (one.step, one.predicate) not in known]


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
    """Diagnose with no model and no trial.

    `others` are runs of the same workflow, passing or failing, and `previous` is its last good
    version. `muted` holds ids of specifications; `without` turns sources off, for ablations.
    """
    inquiry = Inquiry(_bound(trace, workflow, None), profile, others, muted, without)
    findings, _ = _gather(inquiry, previous, precedents, QUICK)
    return _concluded(inquiry, findings)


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
    inquiry = Inquiry(_bound(trace, workflow, called), profile, others, muted, without)
    # On a large workflow this takes seconds, in which a service must keep up its heartbeat.
    findings, search = await asyncio.to_thread(_gather, inquiry, previous, precedents, THOROUGH)
    ranked = rank(findings)
    if run_trial and inquiry.flow and ranked and "trials" not in without:
        trials = Trials(inquiry, inquiry.flow, run_trial, logs)
        if ranked[0].cause in errors.OUTAGES:
            findings += await trials.outage() if ranked[0].key == inquiry.failed_key else []
        elif search:
            findings += await trials.undoings(search, findings)
            findings += await trials.counterfactuals(search, max(one.weight for one in findings))
    is_open = (findings or trace.status == "failed") and not _is_settled(findings)
    if chat and model and "model" not in without and (is_open or conversation.is_one(trace)):
        findings += await second_opinion(inquiry, rank(findings), chat, model)
    return _concluded(inquiry, findings)


def _bound(trace: Trace, workflow: Workflow | None, called: Mapping[str, Workflow] | None) -> Trace:
    if trace.is_foreign and trace.status == "failed":
        # Spans have no status for it, so a cancel is recorded as an error of each that was open.
        ended = [node.error for node in trace.nodes if node.error and not node.handled]
        if ended and all(map(is_cancellation, ended)):
            return trace.model_copy(update={"status": "cancelled", "error": None})
    workflow = workflow or trace.definition
    is_bound = workflow is trace.definition and not called
    if workflow is None or is_bound or trace.is_foreign:
        return trace
    return with_workflow(trace, workflow, called)


def _is_settled(findings: list[Finding]) -> bool:
    return any(finding.weight >= CERTAIN for finding in findings)


def _gather(
    inquiry: Inquiry, previous: Workflow | None, precedents: Sequence[Precedent], work: int
) -> tuple[list[Finding], Counterfactuals | None]:
    trace, flow, without = inquiry.trace, inquiry.flow, inquiry.without
    findings: list[Finding] = []
    search = None
    if trace.status != "cancelled" and trace.is_foreign:
        findings += conversation.findings(inquiry)
    if trace.status == "failed":
        if "error" not in without:
            findings += [*errors.findings(inquiry), *absorbed.findings(inquiry)]
        if not _is_settled(findings):
            suspicions = suspicion.Suspicion(inquiry)
            if inquiry.error.type == "check" or "error" in without:
                findings += [*suspicions.findings(), *suspicion.violations(inquiry)]
            if flow and "flow" not in without and not inquiry.abridged:
                search = Counterfactuals(inquiry, flow, suspicions, work)
                findings += search.findings()
                findings += list(misfits.behind_outputs(inquiry, flow, findings))
            findings += earlier.findings(inquiry, precedents)
        if flow and previous:
            findings += changes.findings(inquiry, flow, previous)
    return [one for one in findings if one.evidence.source not in without], search


def _concluded(inquiry: Inquiry, findings: list[Finding]) -> Diagnosis:
    if inquiry.trace.status != "failed" and not findings:
        summary = _NOT_FAILED[inquiry.trace.status]
        if names := dict.fromkeys(node.name for node in inquiry.run.absorbed):
            summary += f" It went on after an error in {', '.join(list(names)[:3])}."
        return Diagnosis(summary=summary)
    return conclude(inquiry, findings)
