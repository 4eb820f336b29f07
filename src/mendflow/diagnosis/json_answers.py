"""A model's answer that is JSON in a text, where the shapes of values do not see its keys."""

import json
import re
from collections.abc import Iterator

from mendflow.diagnosis.fields import ABSENT, walk
from mendflow.diagnosis.inquiry import CHANGED, STRONG, Finding, Inquiry
from mendflow.diagnosis.recorded import is_abridged
from mendflow.engine.steps.answers import parse_answer
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.kinds import MODELS, SERVICES
from mendflow.model.trace import TraceNode
from mendflow.model.values import as_text, preview


def findings(inquiry: Inquiry) -> Iterator[Finding]:
    """Answers behind the failure that lack a key which they used to have, or were asked for."""
    wanted = inquiry.missing_key
    for key in inquiry.reach:
        node = inquiry.run.nearest(key) if inquiry.kind(key) in MODELS else None
        if node is None or not (names := _keys_in(node)):
            continue
        earlier = [one for run in inquiry.passing for one in run.ran(key)[-1:]]
        usual = [found for found in map(_keys_in, earlier) if found]
        lost = set.intersection(*usual) - names if usual else set()
        if wanted in lost or (lost and not wanted and names - set.union(*usual)):
            name, weight, why = wanted or min(lost), CHANGED, "it had in every passing run"
        elif wanted and wanted not in names and not usual and _was_asked(inquiry, node, wanted):
            name, weight, why = wanted, STRONG, "its prompt asks for"
        else:
            continue
        text = f"{node.name} answered {preview(node.output)}, without the key {name!r} that {why}."
        yield inquiry.finding(
            "invariants" if usual else "flow", key, "response_format", weight, text,
            assertion=f"assert {json.dumps(name)!r} in output", seen=node.output,
            passing=[preview(one.output) for one in earlier[:3]],
        )  # fmt: skip


def is_blameless(inquiry: Inquiry, key: str) -> bool:
    """Whether an answer has the key that was missed, or just the keys that passing ones had."""
    node = inquiry.run.nearest(key)
    if node is None or not (names := _keys_in(node)):
        return False
    usual = [_keys_in(one) for run in inquiry.passing for one in run.ran(key)[-1:]]
    answer = _parsed(node.output)
    return names in usual or (isinstance(answer, dict) and inquiry.missing_key in answer)


def _parsed(text: str) -> Json:
    try:
        return parse_answer(text, {"type": ["object", "array"]})
    except StepError:
        return ABSENT


def _keys_in(node: TraceNode) -> set[str]:
    if not isinstance(node.output, str) or is_abridged(node):
        return set()
    return {key for keys, _ in walk(_parsed(node.output)) for key in keys if isinstance(key, str)}


def _was_asked(inquiry: Inquiry, node: TraceNode, name: str) -> bool:
    """Only if no service's answer can be what lacked the key."""
    is_alone = not any(inquiry.kind(key) in SERVICES for key in inquiry.reach)
    is_quoted = re.search(rf"""["'`]{re.escape(name)}\\?["'`]""", as_text(node.input))
    is_named = re.search(rf"\b{re.escape(name)}\b", as_text(node.input))
    return bool(is_quoted or (is_named and is_alone))
