"""Recognises a failure: as one of an incident, and as one of a kind seen in any workflow."""

import math
from collections.abc import Iterator, Sequence
from hashlib import blake2b

from mendflow.diagnosis import absorbed, errors, misfits
from mendflow.diagnosis.fields import dig, folded, type_of
from mendflow.diagnosis.flow import INPUTS, OUTPUTS
from mendflow.diagnosis.inquiry import Finding, Inquiry
from mendflow.diagnosis.profile import Profile
from mendflow.diagnosis.wording import asked_of_nothing, cause_in, misfit_in, status_of
from mendflow.model.base import Json
from mendflow.model.diagnosis import EXTERNAL, Cause, Precedent
from mendflow.model.kinds import MODELS
from mendflow.model.trace import Trace
from mendflow.model.values import is_number


def signature(trace: Trace, profile: Profile | None = None) -> str:
    """The same for failures of one cause, whatever their data; it tries no counterfactual."""
    inquiry = Inquiry(trace, profile)
    if trace.status == "failed" and (node := absorbed.culprit(inquiry)):
        inquiry = absorbed.as_raised(inquiry, node)
    marks = _marks(inquiry) if trace.status == "failed" else (trace.status,)
    return blake2b(repr(marks).encode(), digest_size=8).hexdigest()


def _marks(inquiry: Inquiry) -> tuple[object, ...]:
    error, cause = inquiry.error, cause_in(inquiry.error)
    if cause in errors.FINAL:
        target = _model_asked(inquiry) if cause in EXTERNAL else None
        return target or inquiry.failed_key, "outage" if cause in errors.OUTAGES else cause
    # One change may trip several readers, in several ways, and whichever is first fails the run.
    for breach in inquiry.breaches:
        if breach.key != INPUTS and breach.departure in ("moved", "type"):
            return breach.key, "reshaped"
    if cause and cause != "tool_invocation":
        return inquiry.failed_key, cause
    if error.type == "check":
        return inquiry.failed_key, error.details.get("expression") or "expected", _wrong(inquiry)
    if lack := misfits.lacking(inquiry):
        return lack
    misfit = misfit_in(error)
    # A key that the data supplied is different in every run.
    key = inquiry.missing_key or asked_of_nothing(error) or ""
    is_written = inquiry.is_written(key)
    where = inquiry.place, error.details.get("line"), error.details.get("exception")
    return inquiry.failed_key, error.type, status_of(error), misfit, where, is_written and key


def _model_asked(inquiry: Inquiry) -> tuple[str, str] | None:
    """A model that is down, or whose key is refused, is so for every step that asks it."""
    node = inquiry.run.raised
    model = dig(node.input, ("model",)) if node and node.kind in MODELS else None
    return ("model", model) if isinstance(model, str) else None


def _wrong(inquiry: Inquiry) -> object:
    """The wrong output that a fault is surest to show in: a flag is often right by chance."""
    flow, expected = inquiry.flow, inquiry.trace.expected or {}
    if "expected" not in inquiry.error.details:
        return ()
    names = sorted(inquiry.run.wrong_outputs, key=lambda name: isinstance(expected[name], bool))
    if not names:
        return inquiry.place[1:]
    # The parts of a loop's state feed one another, so a fault may show in any of them.
    behind = flow.behind(inquiry.output_sites(names[0])) if flow else {}
    read = [key for key, reach in behind.items() if reach.depth == 1]
    return read if [inquiry.kind(key) for key in read] == ["loop"] else names[0]


def symptom(inquiry: Inquiry) -> str:
    """How a failure looks, with no name from its workflow."""
    error, trace = inquiry.error, inquiry.trace
    marks = [error.type, inquiry.kind(inquiry.failed_key), status_of(error)]
    if error.type != "check":
        marks += [misfit_in(error), cause_in(error)]
    for name in inquiry.run.wrong_outputs[:1]:
        marks.append(_contrast((trace.outputs or {})[name], (trace.expected or {})[name]))
    return " ".join(str(mark) for mark in marks if mark)


def _contrast(seen: Json, wanted: Json) -> str:
    if type_of(seen) != type_of(wanted):
        return f"{type_of(seen)} for {type_of(wanted)}"
    if is_number(seen) and seen and wanted:
        power = math.log10(abs(seen)) - math.log10(abs(wanted))
        if round(power) and abs(power - round(power)) < 0.01:
            return "power of ten"
        return "off by one" if abs(seen - wanted) == 1 else "number"
    if isinstance(seen, str) and folded(wanted) in folded(seen):
        return "text in another form"
    if isinstance(seen, list) and len(seen) != len(wanted):
        return "shorter list" if len(seen) < len(wanted) else "longer list"
    return type_of(seen)


def _role(inquiry: Inquiry, key: str) -> str:
    kind = "outputs" if key == OUTPUTS else inquiry.kind(key)
    return f"{kind} that failed" if key == inquiry.failed_key else f"{kind} upstream"


def precedent_of(trace: Trace, step: str | None, cause: Cause) -> Precedent:
    """The record that this failure turned out to be `cause` at `step`."""
    inquiry = Inquiry(trace)
    keys = [*inquiry.reach, *inquiry.run.executions]
    key = next((one for one in keys if inquiry.name(one) == step), inquiry.failed_key)
    return Precedent(symptom=symptom(inquiry), role=_role(inquiry, key), cause=cause)


def findings(inquiry: Inquiry, precedents: Sequence[Precedent]) -> Iterator[Finding]:
    """They outweigh a guess at the cause, but not what this run itself shows."""
    looks = symptom(inquiry)
    alike = [one for one in precedents if one.symptom == looks and one.count]
    total = sum(one.count for one in alike)
    for precedent in alike:
        weight = 0.72 * precedent.count / (total + 0.1)
        text = (
            f"{precedent.count} of {total} earlier failures like this one were "
            f"{precedent.cause} in the {precedent.role}."
        )
        for key in dict.fromkeys([inquiry.failed_key, *inquiry.reach]):
            if _role(inquiry, key) == precedent.role:
                yield inquiry.finding("precedents", key, precedent.cause, weight, text)
