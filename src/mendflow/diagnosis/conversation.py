"""Faults in a model's use of tools, read from messages alone.

Transcripts and agents' spans often record no outcome. One that is not known to have failed is
therefore blamed only for what is plainly wrong.
"""

import json
import re
from collections.abc import Iterator
from itertools import takewhile

from mendflow.diagnosis.fields import ABSENT, dig, scalars, words
from mendflow.diagnosis.inquiry import LIKELY, PLAUSIBLE, STRONG, WEAK, Finding, Inquiry
from mendflow.diagnosis.recorded import is_abridged
from mendflow.diagnosis.text import garbled, is_refusal
from mendflow.diagnosis.wording import cause_in
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.failures import Failure
from mendflow.model.trace import Trace, TraceNode
from mendflow.model.values import as_text, preview

CUT_OFF = ("length", "max_tokens", "max_output_tokens")

_REPEATS = 3
# Elsewhere the platform itself says whether a run succeeded.
_WITHOUT_OUTCOME = ("chat", "opentelemetry")
_LOOKS = words("get list find search read fetch lookup look query check think calculate")
_ERROR = re.compile(r"\W*(\w*error|\w*exception|traceback|failed)\b\s*[:(\-]", re.IGNORECASE)
# Long enough, with its digits, that nobody writes it without having been told it.
_IDENTIFIER = re.compile(r"(?=(?:\D*\d){4})#?[A-Za-z0-9_-]{5,64}")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")


def is_one(trace: Trace) -> bool:
    return trace.is_foreign and any(node.kind == "llm" for node in trace.nodes)


def findings(inquiry: Inquiry) -> Iterator[Finding]:
    trace = inquiry.trace
    if not is_one(trace):
        return
    turns = [node for node in trace.nodes if node.kind == "llm"]
    calls = [node for node in trace.nodes if node.kind == "tool"]
    remarks = [*_cut_off(turns), *_circling(calls)]
    # A model's error counts only if no model answered after it, which a fallback would have.
    unanswered = {node.path for node in takewhile(_error_of, reversed(turns))}
    tried = [node for node in trace.nodes if node.kind == "tool" or node.path in unanswered]
    remarks += _unrecovered(trace, tried)
    if trace.status == "failed":
        remarks += [*_invented(trace), *_last_words(turns), *_last_action(calls)]
    for node, cause, weight, text in remarks:
        finding = inquiry.finding("flow", inquiry.run.key(node), cause, weight, text)
        yield Finding(finding.key, cause, weight, finding.evidence, path=node.path)


Remark = tuple[TraceNode, Cause, float, str]


def _at(node: TraceNode) -> str:
    return node.name if node.index is None else f"{node.name} (message {node.index})"


def _arguments(call: TraceNode) -> Json:
    arguments = dig(call.input, ("with",))
    return call.input if arguments is ABSENT else arguments


def _cut_off(turns: list[TraceNode]) -> Iterator[Remark]:
    for node in {one.name: one for one in turns}.values():
        if str(node.details.get("finish_reason")).lower() in CUT_OFF:
            text = f"The answer of {_at(node)} was cut off by its token limit."
            yield node, "output_limit", 0.95, text


def _circling(calls: list[TraceNode]) -> Iterator[Remark]:
    """Asking again is sound while the answers change, or if it ends in another answer."""
    alike: dict[str, list[TraceNode]] = {}
    for call in calls:
        if _arguments(call) is not None:
            alike.setdefault(json.dumps([call.name, _arguments(call)], sort_keys=True), []).append(
                call
            )
    for same in alike.values():
        last, error = same[-1], _error_of(same[-1])
        times = sum(one.output == last.output and not is_abridged(one) for one in same)
        if times >= _REPEATS and not (error and cause_in(error)):
            text = (
                f"The agent made no progress: it called {_at(last)} {times} times with "
                f"{preview(_arguments(last))}, and had the same answer each time."
            )
            yield last, "loop_or_deadlock", 0.9, text


def _error_of(call: TraceNode) -> Failure | None:
    """Many tools report an error as their result."""
    stated = dig(call.output, ("error",)) if isinstance(call.output, dict) else None
    if call.error or call.status == "failed":
        return call.error or Failure(type="tool", message=as_text(call.output))
    is_worded = isinstance(call.output, str) and _ERROR.match(call.output)
    if call.kind == "tool" and (is_worded or (stated and stated is not ABSENT)):
        return Failure(type="tool", message=as_text(call.output))
    return None


def _unrecovered(trace: Trace, calls: list[TraceNode]) -> Iterator[Remark]:
    """Errors that did not end the run, though what had failed never worked again."""
    worked = max((n for n, one in enumerate(calls) if not _error_of(one)), default=-1)
    holders = {call.parent for call in calls if _error_of(call)}
    for number, call in {one.name: (n, one) for n, one in enumerate(calls)}.values():
        error, went_on = _error_of(call), number < worked
        is_absorbed = went_on or call.handled or trace.platform not in _WITHOUT_OUTCOME
        if error and call.path not in holders and (trace.status == "failed" or not is_absorbed):
            text = f"{_at(call)} failed, and never worked after that: {error.message[:300]}"
            default: Cause = "tool_invocation" if call.kind == "tool" else "unknown"
            yield call, cause_in(error) or default, WEAK if went_on else 0.65, text


def _last_action(calls: list[TraceNode]) -> Iterator[Remark]:
    for call in [one for one in calls if _LOOKS.isdisjoint(words(one.name))][-1:]:
        yield call, "unknown", 0.2, f"{_at(call)} is the last call that seems to change anything."


def _invented(trace: Trace) -> Iterator[Remark]:
    """An identifier in a call must have come from the task, a person or an earlier result."""
    if any("abridged" in node.details for node in trace.nodes):
        return
    known = {*_identifiers(trace.inputs)}
    last = {node.name: node for node in trace.nodes}
    for node in trace.nodes:
        if node.kind == "tool" and known:
            is_corrected = _error_of(node) is not None and not _error_of(last[node.name])
            for keys, value in scalars(_arguments(node)):
                is_id = isinstance(value, str) and _IDENTIFIER.fullmatch(value)
                is_new = is_id and not _DATE.fullmatch(value) and _bare(value) not in known
                if is_new and not is_corrected:
                    text = (
                        f"{_at(node)} was given {preview(value)} as {'.'.join(map(str, keys))}, "
                        "which no earlier message or result holds."
                    )
                    yield node, "tool_invocation", STRONG if _error_of(node) else LIKELY, text
        known.update(_identifiers(_told(node) if node.kind in ("llm", "agent") else node.output))


def _told(turn: TraceNode) -> Json:
    """What a model was sent, without what it had said itself."""
    messages = dig(turn.input, ("messages",))
    if not isinstance(messages, list):
        return turn.input
    return [one for one in messages if dig(one, ("role",)) != "assistant"]


def _bare(identifier: str) -> str:
    return re.sub(r"^\D+", "", identifier).casefold()


def _identifiers(value: Json) -> Iterator[str]:
    return map(_bare, re.findall(r"[\w-]+", as_text(value))) if value else iter(())


def _last_words(turns: list[TraceNode]) -> Iterator[Remark]:
    for node in turns[-1:]:
        if node.details.get("finish_reason") == "content_filter":
            yield (
                node,
                "poor_prompt",
                0.9,
                f"The provider's filter withheld the answer of {_at(node)}.",
            )
        elif is_refusal(node.output):
            yield node, "knowledge_limit", PLAUSIBLE, f"{_at(node)} said {preview(node.output)}."
        elif isinstance(node.output, str) and (stretch := garbled(node.output)):
            yield node, "encoding", PLAUSIBLE, f"{_at(node)} wrote {preview(stretch)}."
