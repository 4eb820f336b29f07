"""A value did not fit what read it. Is the one that made it at fault, or the one that read it?"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

from mendflow.diagnosis import answers, json_answers
from mendflow.diagnosis.fields import ABSENT, Keys, folded, walk, words
from mendflow.diagnosis.flow import INPUTS, OUTPUTS, Flow, Site
from mendflow.diagnosis.inquiry import CHANGED, LIKELY, PLAUSIBLE, STRONG, WEAK, Finding, Inquiry
from mendflow.diagnosis.recorded import Recorded, is_abridged, read
from mendflow.diagnosis.shapes import Breach
from mendflow.diagnosis.specs import has_field
from mendflow.diagnosis.text import garbled, is_refusal
from mendflow.diagnosis.wording import Misfit, is_about_json, misfit_in
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import compile_expression, spell
from mendflow.model.kinds import CODE, MODELS, SERVICES
from mendflow.model.values import preview

RESHAPED = ("moved", "type", "form", "respelled", "garbled")

_COMPARED = 30


@dataclass(frozen=True)
class Operand:
    text: str
    value: Json
    origin: str | None
    """The nearest step behind it that is more than an expression."""
    unread: Keys = ()
    """The keys that were asked of `value` in vain."""


def findings(inquiry: Inquiry, misfit: Misfit) -> Iterator[Finding]:
    key, error = inquiry.failed_key, inquiry.error
    operands = _at_fault(_refused(inquiry, _operands(inquiry)), misfit, inquiry.missing_key)
    said = f"{inquiry.label(key)} failed: {' '.join(error.message[:300].split())}"
    shown: dict[str, Json] = {"seen": operands[0].value if operands else None}
    if operands and operands[0].unread:
        shown["assertion"] = f"assert {operands[0].unread[0]!r} in {operands[0].text}"

    def reader(cause: Cause, weight: float) -> Finding:
        return inquiry.finding("error", key, cause, weight, said, inquiry.place, **shown)

    if changed := list(changed_upstream(inquiry)):
        yield from changed
        yield reader("interface_mismatch", PLAUSIBLE)
        return
    unruly = (one for one in operands if _is_unruly_answer(inquiry, one, misfit, len(operands)))
    if model := next(unruly, None):
        assert model.origin is not None
        text = f"{model.text} is {preview(model.value)}, which {inquiry.label(key)} cannot use."
        weight = PLAUSIBLE + 0.05 if is_refusal(model.value) else STRONG
        yield inquiry.finding("flow", model.origin, "response_format", weight, text, **shown)
        yield from answers.findings(inquiry, model.origin, 1) if is_refusal(model.value) else ()
        yield reader("interface_mismatch", PLAUSIBLE)
        return
    cause = _cause_at_reader(inquiry, misfit, operands)
    yield reader(cause, LIKELY)
    for breach in inquiry.breaches:
        if breach.departure in ("absent", "null", "empty"):
            yield Finding(key, cause, WEAK, breach.evidence, inquiry.place)
            break
    for operand in operands[:1]:
        if operand.origin and operand.origin != INPUTS:
            yield _producer(inquiry, operand, operand.origin, cause)


def changed_upstream(inquiry: Inquiry) -> Iterator[Finding]:
    """The first value behind the error to have lost the shape that it had in passing runs."""
    if reworded := list(json_answers.findings(inquiry)):
        yield reworded[0]
        return
    wanted = inquiry.missing_key
    is_precise = inquiry.flow is not None and inquiry.kind(inquiry.failed_key) not in CODE
    for breach in inquiry.breaches:
        is_meant = is_precise or not wanted or breach.departure != "moved" or wanted in breach.field
        is_reshaped = breach.departure in RESHAPED and not is_refusal(breach.seen)
        if breach.key != INPUTS and is_reshaped and is_meant:
            cause = cause_of(inquiry, breach)
            yield Finding(breach.key, cause, CHANGED, breach.evidence, path=breach.node.path)
            return


def lacking(inquiry: Inquiry) -> tuple[str, str] | None:
    """The step whose value lacks a key or is null, and that key or place, if the error tells."""
    misfit, key = misfit_in(inquiry.error), inquiry.missing_key
    if misfit not in ("missing_key", "null"):
        return None
    operands = _at_fault(_operands(inquiry), misfit, key)
    if misfit == "null":
        nulls = {(one.origin, one.text) for one in operands if one.value is None and one.origin}
        return nulls.pop() if len(nulls) == 1 else None
    origins = {one.origin for one in operands if isinstance(one.value, dict | list)}
    origin = origins.pop() if len(origins) == 1 else None
    return (origin, key) if origin and key and inquiry.is_written(key) else None


def behind_outputs(inquiry: Inquiry, flow: Flow, findings: list[Finding]) -> Iterator[Finding]:
    """The outputs are no step, so of a mismatch between them and a call, the call is named."""
    for finding in findings:
        if finding.key == OUTPUTS and finding.cause == "interface_mismatch":
            name = next((key for key in finding.place[:2] if key in flow.workflow.outputs), "")
            for site in inquiry.output_sites(str(name))[:1]:
                origin = flow.origin(site) if isinstance(site, Site) else None
                if origin and inquiry.kind(origin) in SERVICES:
                    yield replace(finding, key=origin, weight=finding.weight + 0.06, place=())


def cause_of(inquiry: Inquiry, breach: Breach) -> Cause:
    if breach.departure == "garbled":
        return "encoding"
    return "response_format" if inquiry.kind(breach.key) in MODELS else "interface_mismatch"


def _producer(inquiry: Inquiry, operand: Operand, origin: str, cause: Cause) -> Finding:
    text = f"{operand.text} came from {inquiry.label(origin)}, and is {preview(operand.value)}."
    found_nothing = inquiry.kind(origin) == "retrieve" and operand.value == []
    if found_nothing and origin not in inquiry.profile.steps:
        return inquiry.finding("flow", origin, "tool_invocation", 0.75, text)
    shown: dict[str, Json] = {"seen": operand.value}
    if operand.unread and operand.text == f"steps.{inquiry.name(origin)}":
        broken = has_field(inquiry.name(origin), operand.unread[:1])
        shown |= {"assertion": broken.assertion, "specification": broken.id}
    return inquiry.finding("flow", origin, cause, 0.4, text, **shown)


def _operands(inquiry: Inquiry) -> list[Operand]:
    flow, part, node = inquiry.flow, inquiry.failed_part, inquiry.run.raised
    if flow is None or part is None:
        sources = inquiry.read_by(node) if node else []
        return [Operand(one.name, one.output, inquiry.run.key(one)) for one in sources]
    operands = []
    for site in [one for one in inquiry.symptoms[0] if isinstance(one, Site)] or part.sites:
        for names in inquiry.run.scopes(site, 20 if site.is_inner else 1):
            for reference in site.expression.references:
                keys, value = read(names, reference)
                if value is ABSENT or reference.root in ("secrets", "index"):
                    continue
                text = spell(reference.root, keys)
                origin = flow.origin(Site(site.key, site.place, compile_expression(text)))
                operands.append(Operand(text, value, origin, reference.keys[len(keys) :]))
    return operands


def _refused(inquiry: Inquiry, operands: list[Operand]) -> list[Operand]:
    """Those in the part of the expression that raised, if the error tells which."""
    part = inquiry.error.details.get("part") or ""
    return [one for one in operands if one.text in part] or operands


def _at_fault(operands: list[Operand], misfit: Misfit, key: str | None) -> list[Operand]:
    def is_meant(value: Json) -> bool:
        match misfit:
            case "null":
                return any(part is None for _, part in walk(value, 20))
            case "index" | "zero_division":
                return any(part in ([], "", 0) for _, part in walk(value, 20))
            case "missing_key":
                return isinstance(value, dict | list)
        return isinstance(value, str)

    unread = [one for one in operands if one.unread and key in (None, one.unread[0])]
    return unread or [one for one in operands if is_meant(one.value)] or operands


def _is_unruly_answer(inquiry: Inquiry, operand: Operand, misfit: Misfit, among: int) -> bool:
    """An answer that met its schema is as its author wanted it, and the reader is mistaken."""
    if operand.origin is None or inquiry.kind(operand.origin) not in MODELS:
        return False
    if not (answers := inquiry.run.executions.get(operand.origin)):
        return False
    schema = answers[0].configuration.get("schema")
    if is_about_json(inquiry.error) and _is_json(operand.value):
        return False
    is_lookup = (
        misfit == "missing_key" and "KeyError" in f"{inquiry.error.type} {inquiry.error.message}"
    )
    if is_lookup and json_answers.is_blameless(inquiry, operand.origin):
        return False
    raised = inquiry.run.raised
    inside = map(inquiry.run.key, inquiry.run.ending(raised)) if raised and not inquiry.flow else ()
    if misfit == "null" and operand.value and operand.origin in inside:
        # A span does much besides reading the answer, which was not null.
        return False
    if schema is None:
        # Code reads many values, and its error must be about a text.
        is_code = inquiry.kind(inquiry.failed_key) in CODE
        is_about_text = re.search(r"\bstr(ing)?\b|undefined|NoneType", inquiry.error.message)
        is_parsed = misfit == "value" or (misfit in ("missing_key", "index") and among == 1)
        return misfit != "zero_division" and (is_parsed or not is_code or bool(is_about_text))
    wanted = inquiry.missing_key
    is_promised = any(keys[-2:] == ("properties", wanted) for keys, _ in walk(schema))
    return (misfit == "missing_key" and is_promised) or misfit == "value"


def _is_json(value: Json) -> bool:
    try:
        json.loads(value)
    except (TypeError, ValueError, RecursionError):
        return False
    return True


def _cause_at_reader(inquiry: Inquiry, misfit: Misfit, operands: list[Operand]) -> Cause:
    values = [operand.value for operand in operands]
    parts = [part for value in values for _, part in walk(value, 20)]
    is_code = inquiry.kind(inquiry.failed_key) in CODE
    worked = _has_worked(inquiry)
    if any(isinstance(value, str) and garbled(value) for value in values):
        return "encoding"
    if misfit in ("null", "zero_division"):
        is_data = not is_code or not operands or any(part in (None, 0, [], "") for part in parts)
        return "missing_input_check" if is_data else "code_defect"
    if misfit == "index" or (misfit == "value" and ([] in parts or "" in values)):
        is_empty = [] in parts or "" in parts or not operands
        is_text = all(isinstance(value, str) for value in values)
        return "missing_input_check" if is_empty or (worked and is_text) else "code_defect"
    if misfit == "missing_key":
        return _cause_of_missing_key(inquiry, operands)
    from_task = any(operand.origin == INPUTS for operand in operands[:1])
    if worked and (from_task or misfit == "value"):
        return "missing_input_check"
    may_hold_text = not operands or any(isinstance(part, str) for part in parts)
    has_text = may_hold_text and re.search(
        r"\bstr(ing)?\b|ValueError|JSON|not a function|'(list|dict)' object", inquiry.error.message
    )
    is_signature = "main()" in inquiry.error.message
    return "code_defect" if is_code and not has_text and not is_signature else "interface_mismatch"


def _has_worked(inquiry: Inquiry) -> bool:
    """Whether the step that failed copes with other data."""
    key = inquiry.failed_key
    runs = [inquiry.run, *map(Recorded, inquiry.others[:_COMPARED])]
    ran = any(node.status == "succeeded" for run in runs for node in run.ran(key))
    return ran or key in inquiry.profile.steps or (key.startswith("$") and bool(inquiry.passing))


def _cause_of_missing_key(inquiry: Inquiry, operands: list[Operand]) -> Cause:
    if inquiry.place[:1] == ("reshape",) and inquiry.kind(inquiry.failed_key) in SERVICES:
        return "interface_mismatch"
    wanted = inquiry.missing_key or ""
    cut = {inquiry.run.key(node) for node in inquiry.abridged}
    operands = [operand for operand in operands if operand.origin not in cut]
    is_empty = any(operand.value in ({}, [], [{}], "") for operand in operands[:1])
    if is_empty or not inquiry.is_written(wanted) or _is_optional(inquiry, operands, wanted):
        return "missing_input_check"
    names = {str(keys[-1]) for one in operands for keys, _ in walk(one.value) if keys}
    is_near = get_close_matches(folded(wanted), list(map(folded, names)), cutoff=0.8)
    if is_near or any(words(wanted) & words(name) for name in names):
        return "interface_mismatch"
    suits_other_items = any(
        one.status == "succeeded" for one in inquiry.run.ran(inquiry.failed_key)
    )
    from_task = any(operand.origin == INPUTS for operand in operands[:1])
    if suits_other_items or (from_task and not inquiry.failing):
        return "missing_input_check"
    own = {operand.origin for operand in operands}
    elsewhere = (node for node in inquiry.trace.nodes if inquiry.run.key(node) not in own)
    is_elsewhere = any(keys[-1:] == (wanted,) for one in elsewhere for keys, _ in walk(one.output))
    is_direct = any(operand.unread for operand in operands)
    return "bad_dependency" if is_elsewhere and is_direct else "interface_mismatch"


def _is_optional(inquiry: Inquiry, operands: list[Operand], wanted: str) -> bool:
    """Whether the key is there in some of the values that come this way, and not in others."""
    if any(one.departure == "absent" and one.field[-1] == wanted for one in inquiry.breaches):
        return True
    runs = [inquiry.run, *map(Recorded, inquiry.others[:_COMPARED])]
    for origin in {operand.origin for operand in operands if operand.origin}:
        values = [run.trace.inputs for run in runs] if origin == INPUTS else []
        nodes = (node for run in runs for node in run.ran(origin)[:_COMPARED])
        values += [node.output for node in nodes if not is_abridged(node)]
        holders: dict[Keys, set[bool]] = {}
        for keys, part in (one for value in values for one in walk(value, _COMPARED)):
            if isinstance(part, dict):
                place = tuple(key for key in keys if isinstance(key, str))
                holders.setdefault(place, set()).add(wanted in part)
        if {True, False} in holders.values():
            return True
        known = inquiry.profile.steps.get(origin)
        if known and known.shape.sometimes_has(wanted):
            return True
    return False
