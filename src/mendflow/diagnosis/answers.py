"""Why a model's answer is wrong, as far as that shows without understanding it."""

import re
from collections.abc import Iterator

from mendflow.diagnosis.conversation import CUT_OFF
from mendflow.diagnosis.fields import dig, folded, scalars
from mendflow.diagnosis.inquiry import LIKELY, PLAUSIBLE, STRONG, Finding, Inquiry
from mendflow.diagnosis.profile import tools_called
from mendflow.diagnosis.text import is_refusal, script
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause, Source
from mendflow.model.trace import TraceNode
from mendflow.model.values import as_text, is_number, preview, same_json

_PROMPT = ("prompt", "system", "messages")
_QUOTED = re.compile(r"""'([^'\\]+)'|"([^"\\]+)\"""")

_COMPARED = re.compile(r"""(?:(?<!\))\s[=!]==?\s*|\.count\()('[^'\\]+'|"[^"\\]+")""")

Remark = tuple[Cause, float, str]


def findings(inquiry: Inquiry, key: str, share: float) -> Iterator[Finding]:
    nodes = inquiry.run.ran(key)
    node = next((one for one in nodes if one.status == "failed"), nodes[0])
    remarks = [
        *_about_prompt(inquiry, key, node),
        *(one for each in nodes[:20] for one in _about_answer(inquiry, key, each)),
        *(_about_turns(inquiry, key, node) if node.kind == "agent" else ()),
    ]
    for cause, weight, text in remarks:
        source: Source = "workflow" if cause == "poor_prompt" else "flow"
        yield inquiry.finding(
            source, key, cause, weight * min(share / 0.8, 1), text, seen=node.output
        )


def _prompt(node: TraceNode) -> str:
    request = node.input if isinstance(node.input, dict) else {"prompt": node.input}
    return " ".join(as_text(request[name]) for name in _PROMPT if request.get(name))


def _about_prompt(inquiry: Inquiry, key: str, node: TraceNode) -> Iterator[Remark]:
    flow = inquiry.flow
    if flow is None or key not in flow.parts:
        return
    part = flow.parts[key]
    unread = [f"inputs.{name}" for name in flow.unread_inputs(part)]
    idle = (flow.parts[one].node.id for one in flow.unread_steps)
    unread += [f"steps.{one}" for one in idle if one not in part.followers]
    temperature = dig(node.input, ("params", "temperature"))
    if is_number(temperature) and temperature > 1:
        text = f"{node.name} samples at a temperature of {temperature}, which makes answers stray."
        yield "content_deviation", 0.74, text
    if not any(site.place[0] in _PROMPT for site in part.sites):
        more = f", and nothing reads {' or '.join(unread)}" if unread else ""
        yield "poor_prompt", STRONG, f"The prompt of {node.name} is the same in every run{more}."
    elif unread:
        text = f"The prompt of {node.name} lacks {' and '.join(unread)}, which nothing reads."
        yield "poor_prompt", LIKELY, text


def compared_with(inquiry: Inquiry, key: str) -> list[str]:
    """The texts that steps after this one compare values with, just as they are."""
    flow = inquiry.flow
    if flow is None:
        return []
    depth = inquiry.reach[key].depth if key in inquiry.reach else 0
    later = [
        flow.parts[one]
        for one, reach in inquiry.reach.items()
        if one in flow.parts and reach.depth < depth
    ]
    sources = [site.expression.source for part in later for site in part.sites]
    sources += [
        str(part.settings["code"]) for part in later if part.kind in ("python", "javascript")
    ]
    found = (one for source in sources for one in _COMPARED.finditer(source))
    return list(dict.fromkeys(text[1:-1] for one in found for text in one.groups() if text))


def _wanted(inquiry: Inquiry, node: TraceNode) -> Iterator[tuple[Json, Json]]:
    """Parts of an answer that became wrong outputs, each with what was expected there."""
    trace, said = inquiry.trace, [part for _, part in scalars(node.output)]
    for name in inquiry.run.wrong_outputs:
        for keys, seen in scalars((trace.outputs or {})[name]):
            wanted = dig((trace.expected or {})[name], keys)
            is_copy = any(folded(as_text(seen)) == folded(as_text(part)) for part in said)
            if is_copy and isinstance(wanted, str | int | float) and not same_json(seen, wanted):
                yield seen, wanted


def _holds(answer: Json, wanted: Json) -> bool:
    """Whether the right answer is there, in another form."""
    text, core = as_text(answer), as_text(wanted)
    pattern = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", core[:200])))
    return bool(pattern and re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", text, re.IGNORECASE))


def _about_answer(inquiry: Inquiry, key: str, node: TraceNode) -> Iterator[Remark]:
    texts = [part for _, part in scalars(node.output) if isinstance(part, str)]
    shown, prompt = preview(node.output), _prompt(node)
    if node.details.get("finish_reason") in CUT_OFF:
        yield "output_limit", 0.93, f"The answer of {node.name} was cut off by its token limit."
    if any(map(is_refusal, texts)):
        yield "knowledge_limit", 0.66, f"{node.name} did not know: it answered {shown}."
    for seen, wanted in _wanted(inquiry, node):
        said = f"{node.name} answered {preview(seen)} where {preview(wanted)} was expected"
        if _holds(seen, wanted):
            yield "response_format", STRONG, f"{said}: the right answer in another form."
        elif len({script(as_text(seen)), script(as_text(wanted))} - {None}) == 2:
            yield "encoding", LIKELY, f"{said}, in another script."
        elif _holds(prompt + str(dig(node.input, ("schema",))), wanted):
            yield "content_deviation", PLAUSIBLE, f"{said}."
        elif _is_label(inquiry, wanted):
            yield "poor_prompt", 0.55, f"{said}, and its prompt never names that answer."
        else:
            yield "content_deviation", 0.45, f"{said}."
    sought = compared_with(inquiry, key)
    if isinstance(node.output, str) and node.output not in sought:
        for label in sought:
            if _holds(node.output, label) and label in prompt:
                text = f"{node.name} answered {shown}, but its reader looks for {label!r}."
                yield "response_format", 0.72, text
    if node.status == "failed" and inquiry.error.type == "check":
        yield _failed_check(inquiry, node, prompt)


def _is_label(inquiry: Inquiry, wanted: Json) -> bool:
    """Whether several tasks expect this very answer, so that it is one of a fixed set."""
    expected = [run.trace.expected or {} for run in (*inquiry.failing, *inquiry.passing)]
    return isinstance(wanted, str) and any(wanted in one.values() for one in expected)


def _failed_check(inquiry: Inquiry, node: TraceNode, prompt: str) -> Remark:
    check = str(inquiry.error.details.get("expression", ""))
    said = f"{node.name} answered {preview(node.output)}, which fails `{check}`"
    labels = [found[1] or found[2] for found in _QUOTED.finditer(check)]
    is_choice = re.search(r"^output\S* (in|==)", check)
    if is_choice and any(_holds(node.output, label) for label in labels):
        return "response_format", 0.8, f"{said} only by its form."
    if labels and not any(_holds(prompt, label) for label in labels):
        return "poor_prompt", 0.65, f"{said}; its prompt does not ask for that."
    return "content_deviation", 0.65, f"{said}."


def _about_turns(inquiry: Inquiry, key: str, node: TraceNode) -> Iterator[Remark]:
    run = inquiry.run
    calls = [one for one in run.trace.nodes if one.parent == node.path and one.kind == "tool"]
    called, known = tools_called(run, node), inquiry.profile.steps.get(key)
    last = {as_text(dig(one.input, ("use",))): one for one in calls}
    for use, call in last.items():
        if call.error:
            text = f"{node.name} answered though its call of {use} failed: {call.error.message}"
            yield "tool_invocation", LIKELY, text[:300]
    usual = [use for use, n in known.tools.items() if n == known.runs] if known else []
    if missed := [use for use in usual if use not in called]:
        text = f"{node.name} did not call {missed[0]}, as it did in every passing run."
        yield "action_planning", 0.8, text
    elif known and (odd := [use for use in called if use not in known.tools]):
        yield "action_planning", LIKELY, f"{node.name} called {odd[0]}, as no passing run did."
    elif not known and isinstance(node.input, dict):
        unused = [use for use in node.input.get("tools", ()) if use not in called]
        if unused:
            text = f"{node.name} answered without calling {' or '.join(unused)}."
            yield "action_planning", 0.38 if called else 0.68, text
