"""Puts slips into a step's expressions, code and template, and says which cause each one is.

The same slip has different causes in different places: a wrong operator is a faulty condition in
a `switch`, a fault of the loop in `until`, and a defect of the code elsewhere.
"""

import re
from collections.abc import Iterator
from functools import partial

from benchmarks.faults.injector.fault import Fault, Place, Site
from benchmarks.faults.injector.slips import slips_in
from benchmarks.faults.injector.survey import Survey
from mendflow.model.diagnosis import Cause

MARKER = re.compile(r"\$\{\{ (.*?) \}\}")
_JINJA = re.compile(r"\{\{ ([^|]*?) (?:\||\}\})|\{% (?:el)?if (.*?) %\}")

_CAUSE_ANYWHERE: dict[str, Cause] = {
    "unit": "interface_mismatch",
    "conversion": "interface_mismatch",
    "misnamed_field": "interface_mismatch",
    "missing_level": "interface_mismatch",
    "default": "missing_input_check",
    "guard": "missing_input_check",
    "cleaning": "missing_input_check",
    "wrong_step": "bad_dependency",
    "merge": "bad_dependency",
    "merge_order": "context_conflict",
}


_CAUSE_IN_A_PROMPT: dict[str, Cause] = {"slice": "context_overflow", "wrong_field": "poor_prompt"}


def expression_faults(site: Site, survey: Survey) -> Iterator[Fault]:
    lookalikes = partial(survey.lookalikes, reader=site)
    for field, text, start, end in sources_in(site):
        for slip in slips_in(text[start:end], survey.siblings, lookalikes):
            if cause := _cause(site, field, slip.kind):
                changed = text[:start] + slip.source + text[end:]
                detail = " ".join(f"`{slip.before}` became `{slip.after}`".split())
                yield site.fault(slip.kind, cause, field, changed, detail)


def sources_in(site: Site) -> Iterator[tuple[Place, str, int, int]]:
    """Each stretch of a step's texts that Python can parse."""
    for field, text in site.texts():
        if (site.kind, field) != ("javascript", ("code",)):
            yield from ((field, text, start, end) for start, end in _spans(field, text))


def _spans(field: Place, text: str) -> list[tuple[int, int]]:
    if field[0] == "template":
        return [match.span(match.lastindex or 0) for match in _JINJA.finditer(text)]
    if field[0] == "code" or (field[0] in ("cases", "until") and not MARKER.search(text)):
        return [(0, len(text))]
    return [match.span(1) for match in MARKER.finditer(text)]


def _cause(site: Site, field: Place, slip: str) -> Cause | None:
    """None where two causes would be equally right."""
    if slip in _CAUSE_ANYWHERE:
        return _CAUSE_ANYWHERE[slip]
    match site.kind:
        case "switch":
            return "faulty_condition"
        case "loop":
            return _cause_in_loop(site, field, slip)
        case "llm" | "agent":
            return _CAUSE_IN_A_PROMPT.get(slip)
        case "tool" | "http" | "retrieve" if slip == "wrong_field":
            return "tool_invocation"
        case "call" if slip == "wrong_field":
            return "interface_mismatch"
    return "code_defect"


def _cause_in_loop(site: Site, field: Place, slip: str) -> Cause | None:
    if field[0] in ("until", "max"):
        return "loop_or_deadlock"
    read = f"state.{field[1]}"
    if read in site.step.get("until", "") or read in str(site.step.get("steps")):
        return None
    return "context_conflict" if slip == "overwritten" else "code_defect"
