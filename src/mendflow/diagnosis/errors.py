"""What a raised error says about its own cause."""

import re
from collections.abc import Iterator

from mendflow.diagnosis import misfits
from mendflow.diagnosis.fields import dig, scalars
from mendflow.diagnosis.flow import INPUTS
from mendflow.diagnosis.inquiry import (
    CERTAIN,
    LIKELY,
    PLAUSIBLE,
    REPEATED,
    STRONG,
    WEAK,
    Finding,
    Inquiry,
)
from mendflow.diagnosis.recorded import Recorded
from mendflow.diagnosis.text import garbled
from mendflow.diagnosis.wording import cause_in, is_about_network, is_defect, misfit_in, status_of
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import spell
from mendflow.model.failures import Failure
from mendflow.model.kinds import CODE, MODELS, SERVICES
from mendflow.model.trace import TraceNode
from mendflow.model.values import as_text, preview, same_json

OUTAGES: tuple[Cause, ...] = ("network_fluctuation", "service_unavailable")

# With these the error is the whole story. Any other may be the symptom of an earlier fault.
FINAL: tuple[Cause, ...] = (*OUTAGES, "access_denied", "quota", "output_limit", "context_overflow")


def findings(inquiry: Inquiry) -> Iterator[Finding]:
    error, key, node = inquiry.error, inquiry.failed_key, inquiry.run.raised
    cause, kind = cause_in(error), node.kind if node else ""
    if error.type == "check":
        return
    if error.type == "budget" or (cause == "loop_or_deadlock" and not node and inquiry.trace.nodes):
        yield _over_budget(inquiry) if error.type == "budget" else _most_repeated(inquiry)
    elif cause in OUTAGES and kind in (*CODE, "loop") and not _was_waiting(inquiry):
        yield _stated(inquiry, "loop_or_deadlock", STRONG)
    elif node and cause in OUTAGES:
        yield _outage(inquiry, node, cause)
    elif node and cause == "context_overflow":
        yield _stated(inquiry, cause, CERTAIN)
        yield from _what_grew(inquiry, node)
    elif cause in FINAL:
        yield _stated(inquiry, cause, CERTAIN)
    elif node and error.type != "expression" and _is_refusal(node, cause):
        yield from _refused(inquiry, node)
    elif cause == "response_format" and (model := _model_before(inquiry, node)):
        text = f"{inquiry.label(key)} could not read the answer of {model.name}."
        yield inquiry.finding("error", inquiry.run.key(model), cause, STRONG, text)
        yield _stated(inquiry, cause, WEAK)
    elif cause:
        yield _stated(inquiry, cause, STRONG if kind in MODELS else LIKELY)
        if error.type in ("bad_input", "loop_limit"):
            yield from misfits.changed_upstream(inquiry)
    elif misfit := misfit_in(error):
        yield from misfits.findings(inquiry, misfit)
    elif error.type == "expression" or kind in CODE or is_defect(error):
        yield _stated(inquiry, "code_defect", LIKELY)
    elif node:
        yield _stated(inquiry, "unknown", PLAUSIBLE)


def _stated(inquiry: Inquiry, cause: Cause, weight: float, remark: str = "") -> Finding:
    key, error = inquiry.failed_key, inquiry.error
    said = " ".join(error.message[:300].split()).rstrip(".")
    text = f"{inquiry.label(key)} failed: {said}. {remark}".strip()
    return inquiry.finding("error", key, cause, weight, text, inquiry.place)


def _was_waiting(inquiry: Inquiry) -> bool:
    """Only other platforms let code reach the network."""
    is_foreign = inquiry.trace.is_foreign
    return inquiry.error.type == "sandbox" or (is_foreign and is_about_network(inquiry.error))


def _model_before(inquiry: Inquiry, node: TraceNode | None) -> TraceNode | None:
    if node is None:
        return None
    read = inquiry.read_by(node)
    if node.kind in MODELS:
        read = [one for one in inquiry.run.ending(node) if one in read]
    return next((one for one in read if one.kind in MODELS), None)


def _over_budget(inquiry: Inquiry) -> Finding:
    run, message = inquiry.run, inquiry.error.message
    unfinished = [
        node for node in inquiry.trace.nodes if node.status not in ("succeeded", "skipped")
    ]
    for node in (one for one in unfinished if one.kind in ("loop", "agent")):
        rounds = {one.path.rpartition(".")[0] for one in run.at.values() if one.parent == node.path}
        if len(rounds) >= REPEATED:
            text = f"{node.name} was still going after {len(rounds)} rounds, when {message}."
            return inquiry.finding("error", run.key(node), "loop_or_deadlock", STRONG, text)
    if "budget.seconds" in message and unfinished:
        node = unfinished[-1]
        cause: Cause = (
            "network_fluctuation" if node.kind in SERVICES | MODELS else "loop_or_deadlock"
        )
        text = f"{node.name} had not ended when {message}."
        return inquiry.finding("error", run.key(node), cause, STRONG, text)
    return _stated(inquiry, "quota", STRONG)


def _most_repeated(inquiry: Inquiry) -> Finding:
    """A limit on the whole run names no node, so the one that used it up is looked for."""
    run = inquiry.run
    nodes = max(reversed(run.executions.values()), key=len)
    node = run.at.get(nodes[-1].parent or "", nodes[-1])
    text = f"The run ended with: {inquiry.error.message[:300]} {nodes[-1].name} ran most often."
    return inquiry.finding("error", run.key(node), "loop_or_deadlock", LIKELY, text)


def _outage(inquiry: Inquiry, node: TraceNode, stated: Cause) -> Finding:
    """A fault is a passing one if the step has worked since."""
    error = inquiry.error
    if inquiry.worked_since:
        remark = f"It has worked in {inquiry.worked_since} other runs since it first failed."
        return _stated(inquiry, "network_fluctuation", CERTAIN, remark)
    if is_impatience(error):
        return _stated(inquiry, stated, CERTAIN)
    if inquiry.has_stopped_working or node.attempts >= REPEATED:
        remark = "It has failed in several runs, and has not worked since."
        remark = remark if inquiry.failing else f"All {node.attempts} attempts failed."
        return _stated(inquiry, "service_unavailable", CERTAIN, remark)
    is_refused = re.search(r"refused|cannot connect|could not connect", error.message, re.I)
    return _stated(inquiry, "service_unavailable" if is_refused else stated, CERTAIN)


def is_impatience(error: Failure) -> bool:
    """The service is there, but needs more time or fewer requests."""
    return error.type in ("timeout", "outcome_unknown", "rate_limit") or status_of(error) == 429


def _what_grew(inquiry: Inquiry, node: TraceNode) -> Iterator[Finding]:
    sizes = {inquiry.run.key(one): len(as_text(one.output)) for one in inquiry.read_by(node)}
    if INPUTS in inquiry.reach or not sizes:
        sizes |= {spell("inputs", (n,)): len(as_text(v)) for n, v in inquiry.trace.inputs.items()}
    if sizes:
        name = max(sizes, key=lambda one: sizes[one])
        text = f"Most of what it was sent came from {name}: {sizes[name]:,} characters."
        usual = [len(as_text(one.output)) for run in inquiry.passing for one in run.ran(name)[:1]]
        yield inquiry.finding(
            "flow", inquiry.failed_key, "context_overflow", WEAK, text, seen=sizes[name],
            passing=usual[:3],
        )  # fmt: skip


def _is_refusal(node: TraceNode, cause: Cause | None) -> bool:
    is_call = node.kind in SERVICES or (node.error is not None and status_of(node.error))
    return bool(is_call) and cause in (None, "tool_invocation")


def _refused(inquiry: Inquiry, node: TraceNode) -> Iterator[Finding]:
    """A service or a tool would not take the call: the call, its data or the task is wrong."""
    yield from misfits.changed_upstream(inquiry)
    yield from _raw_answers(inquiry, node)
    key = inquiry.run.key(node)
    arguments = list(scalars(node.input))
    said = inquiry.error.message
    holes = [
        keys
        for keys, value in arguments
        if keys
        and (value in (None, "") or (keys == ("url",) and re.search(r"[/=](null)?$", str(value))))
        and "${{" in str(dig(node.configuration, keys))
        and (keys == ("url",) or str(keys[-1]) in said)
    ]
    accepted = [one for run in inquiry.passing for one in run.ran(key) if one.status == "succeeded"]
    given = _refused_input(inquiry, node) if _works_for_others(inquiry, key) else None
    if any(garbled(value) for _, value in arguments if isinstance(value, str)):
        yield _stated(inquiry, "encoding", LIKELY, "The request holds garbled characters.")
    elif holes and (inquiry.trace.expected or not given):
        remark = f"Its {'.'.join(map(str, holes[0]))} was made from an empty value."
        yield _stated(inquiry, "missing_input_check", LIKELY, remark)
    elif any(same_json(one.input, node.input) for one in accepted):
        remark = "The same request was accepted in a passing run."
        yield _stated(inquiry, "interface_mismatch", LIKELY, remark)
    elif given:
        value = preview(inquiry.trace.inputs[given])
        remark = f"The task gave {value} as {given}; the step works for other tasks."
        yield _stated(inquiry, "bad_input", LIKELY, remark)
    else:
        yield _stated(inquiry, "tool_invocation", LIKELY)


def _raw_answers(inquiry: Inquiry, node: TraceNode) -> Iterator[Finding]:
    """A model's free text went into the call, and is what the call was refused for."""
    said = inquiry.error.message
    for model in inquiry.read_by(node):
        if model.kind in MODELS and isinstance(model.output, str) and model.output.strip():
            answer = model.output.strip().casefold()
            sent = [k for k, v in scalars(node.input) if k and str(v).strip().casefold() == answer]
            is_named = any(f"'{keys[-1]}'" in said and "one of" in said for keys in sent)
            if is_named or (sent and answer[:40] in said.casefold()):
                text = f"{model.name} answered {preview(model.output)}, which {node.name} refused."
                key = inquiry.run.key(model)
                yield inquiry.finding("flow", key, "response_format", 0.8, text, seen=model.output)


def _works_for_others(inquiry: Inquiry, key: str) -> bool:
    has_worked = key in inquiry.profile.steps or any(
        Recorded(one).got_through(key) for one in inquiry.others
    )
    return has_worked and not inquiry.has_stopped_working


def _refused_input(inquiry: Inquiry, node: TraceNode) -> str | None:
    """The input that went into a call as it was, and that the refusal is about."""
    if inquiry.error.type in ("tool_arguments", "unknown_tool", "unknown_collection"):
        return None
    sent, said = as_text(node.input), inquiry.error.message
    read = inquiry.reach[INPUTS].fields if INPUTS in inquiry.reach else set()
    if len(read) == 1 and inquiry.reach.keys() == {INPUTS, inquiry.failed_key}:
        return next(
            (str(keys[0]) for keys in read if keys[:1] and keys[0] in inquiry.trace.inputs), None
        )
    for name, value in inquiry.trace.inputs.items():
        for keys, part in scalars(value):
            text = as_text(part)
            is_named = text and re.search(rf"(?<!\w){re.escape(text[:200])}(?!\w)", said)
            is_sent = text in sent if text else any(one[:1] == (name,) for one in read)
            if is_sent and (is_named or not text or str([name, *keys][-1]) in said):
                return name
    return None
