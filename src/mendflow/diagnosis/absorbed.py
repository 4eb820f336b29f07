"""Failures that a run got past, and whether what they left behind is what failed it later."""

from collections.abc import Iterator
from dataclasses import replace

from mendflow.diagnosis import errors
from mendflow.diagnosis.fields import dig, scalars, walk
from mendflow.diagnosis.flow import EXPRESSIONS
from mendflow.diagnosis.inquiry import CHANGED, PLAUSIBLE, Finding, Inquiry
from mendflow.diagnosis.misfits import RESHAPED
from mendflow.diagnosis.recorded import Recorded
from mendflow.diagnosis.wording import cause_in, is_defect, reported_in
from mendflow.model.diagnosis import EXTERNAL
from mendflow.model.kinds import CODE, MODELS, SERVICES
from mendflow.model.trace import Trace, TraceNode

# An error that states any other cause would have been raised whatever came before it.
_SYMPTOMS = (None, "bad_dependency", "tool_invocation", "interface_mismatch", "loop_or_deadlock")
_EXAMINED = 20


def findings(inquiry: Inquiry) -> Iterator[Finding]:
    yield from _refused_tools(inquiry)
    for node in _behind_failure(inquiry):
        earlier = as_raised(inquiry, node)
        is_decisive = _is_decisive(inquiry, node)
        for finding in errors.findings(earlier):
            # Whoever wrote `on_error` meant the workflow to cope with tasks that are refused.
            is_foreseen = finding.cause == "bad_input" and not inquiry.trace.is_foreign
            weight = finding.weight * PLAUSIBLE
            if is_decisive and not is_foreseen:
                weight = max(finding.weight, CHANGED - 0.1 + finding.weight / 10)
            text = f"{finding.evidence.text} The run went on without its result."
            evidence = finding.evidence.model_copy(update={"text": text})
            path = earlier.error.step if finding.key == earlier.failed_key else finding.path
            yield replace(finding, weight=weight, evidence=evidence, path=path)


def _refused_tools(inquiry: Inquiry) -> Iterator[Finding]:
    """An agent can only give up or go in circles when the world keeps a tool from working."""
    if inquiry.trace.is_foreign or cause_in(inquiry.error) not in _SYMPTOMS:
        return
    run = inquiry.run
    calls = (node for node in inquiry.trace.nodes if node.kind == "tool")
    for call in {(one.parent, str(dig(one.input, ("use",)))): one for one in calls}.values():
        agent, cause = run.at.get(call.parent or ""), call.error and cause_in(call.error)
        is_behind = agent and agent.kind == "agent" and run.key(agent) in inquiry.reach
        if agent and is_behind and call.error and cause and cause in EXTERNAL:
            text = f"A tool of {agent.name} failed, and never worked: {call.error.message[:300]}"
            finding = inquiry.finding("error", run.key(agent), cause, CHANGED, text)
            yield replace(finding, path=call.path)


def culprit(inquiry: Inquiry) -> TraceNode | None:
    """The absorbed failure that the run's own failure follows from."""
    return next((node for node in _behind_failure(inquiry) if _is_decisive(inquiry, node)), None)


def as_raised(inquiry: Inquiry, node: TraceNode) -> Inquiry:
    """The inquiry that there would be, had this failure ended its run, and its like theirs."""
    key = inquiry.run.key(node)
    others = []
    for other in inquiry.others:
        run = Recorded(other)
        alike = next((one for one in _failures(run) if run.key(one) == key), None)
        others.append(_ended_by(other, alike) if alike else other)
    ended = _ended_by(inquiry.trace, node)
    return Inquiry(ended, inquiry.profile, others, inquiry.muted, inquiry.without)


def _ended_by(trace: Trace, node: TraceNode) -> Trace:
    for inner in trace.nodes:
        if inner.parent == node.path and inner.error and node.kind in ("call", "map", "loop"):
            node = inner
    error = node.error and node.error.model_copy(update={"step": node.path})
    nodes = [node if one.path == node.path else one for one in trace.nodes]
    return trace.model_copy(update={"status": "failed", "error": error, "nodes": nodes})


def _failures(run: Recorded) -> list[TraceNode]:
    """Those that were absorbed, and calls that passed as successes though they were refused."""
    found = list(run.absorbed)
    for node in (executions[-1] for executions in run.executions.values()):
        holder = run.at.get(node.parent or "")
        is_own = _may_be_call(node) and not (holder and holder.kind in MODELS)
        error = reported_in(node.output) if is_own and node.status == "succeeded" else None
        if error and cause_in(error) in EXTERNAL:
            found.append(node.model_copy(update={"status": "failed", "error": error}))
    return found


def _may_be_call(node: TraceNode) -> bool:
    """A platform's node for an app has a kind of its own, as have those that only pass data on."""
    is_other = node.kind not in CODE | MODELS | EXPRESSIONS and bool(node.reads)
    return node.kind in SERVICES or (is_other and node.output != node.input)


def _behind_failure(inquiry: Inquiry) -> list[TraceNode]:
    run = inquiry.run
    if cause_in(inquiry.error) not in _SYMPTOMS or is_defect(inquiry.error):
        return []
    first = {run.key(node): node for node in reversed(_failures(run)) if node is not run.raised}
    return [node for key, node in reversed(first.items()) if key in inquiry.reach][:_EXAMINED]


def _is_decisive(inquiry: Inquiry, node: TraceNode) -> bool:
    key = inquiry.run.key(node)
    is_survivable = any(run.key(one) == key for run in inquiry.passing for one in _failures(run))
    has_rival = any(
        one.departure in RESHAPED and one.node.kind in SERVICES and one.key != key
        for one in inquiry.breaches
    )
    if is_survivable or has_rival:
        return False
    if inquiry.flow is None:
        return _flows_into_error(inquiry, node)
    parts, edge = inquiry.flow.parts, (node.name, "error")
    handlers = [one for one in inquiry.reach.keys() & parts.keys() if edge in parts[one].node.edges]
    has_stand_in = any(
        inquiry.run.got_through(one) and parts[one].kind in SERVICES | MODELS for one in handlers
    )
    if has_stand_in or inquiry.failed_key in handlers:
        return False
    # By steering alone it can give a wrong answer or leave a step out, but not break one.
    is_felt = not inquiry.reach[key].steers or inquiry.error.type in ("check", "skipped_step")
    return is_felt and _is_in_same_round(inquiry, node)


def _is_in_same_round(inquiry: Inquiry, node: TraceNode) -> bool:
    """What one item of a map lost does not reach another item."""
    raised = inquiry.run.raised
    pairs = zip(node.path.split("."), raised.path.split(".") if raised else (), strict=False)
    return not any(
        own != other and "[" in other and own.partition("[")[0] == other.partition("[")[0]
        for own, other in pairs
    )


def _flows_into_error(inquiry: Inquiry, failed: TraceNode) -> bool:
    """Whether it reached the step that raised with no call in between, which brings new data."""
    if inquiry.run.raised is None:
        return True
    readers = [inquiry.run.raised]
    seen = {readers[0].path}
    for reader in readers:
        for source in inquiry.read_by(reader):
            if source.path == failed.path and _took_in(reader, failed):
                return True
            is_call = source.kind in SERVICES | MODELS and not source.error
            if source.path not in seen and not is_call:
                seen.add(source.path)
                readers.append(source)
    return False


def _took_in(reader: TraceNode, failed: TraceNode) -> bool:
    """To follow a node is not to read it, and a reader's input may show which it did."""
    given = [str(part) for _, part in scalars(reader.input)]
    left = [str(part) for _, part in scalars(failed.output) if len(str(part)) > 2]
    has_hole = any(part in (None, "", [], {}) for _, part in walk(reader.input))
    is_shared = any(one in other for one in left for other in given)
    return has_hole or is_shared or not left or reader.kind == "switch"
