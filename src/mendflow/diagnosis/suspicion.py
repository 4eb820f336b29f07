"""Follows a wrong value back, and weighs each step on the way by what it could have got wrong."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import permutations

from mendflow.diagnosis import answers, json_answers
from mendflow.diagnosis.fields import scalars
from mendflow.diagnosis.flow import INPUTS, OUTPUTS, Part, Reach, Site
from mendflow.diagnosis.inquiry import CHANGED, LIKELY, PLAUSIBLE, STRONG, WEAK, Finding, Inquiry
from mendflow.diagnosis.misfits import RESHAPED, cause_of
from mendflow.diagnosis.mutations import UNITS
from mendflow.diagnosis.recorded import Recorded, is_abridged, read
from mendflow.diagnosis.shapes import Breach
from mendflow.diagnosis.text import garbled, is_refusal, is_spoilt_copy
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import compile_expression
from mendflow.model.kinds import CODE, MODELS, SERVICES
from mendflow.model.values import as_text, is_number, preview, same_json

_LIABILITY = {
    "llm": 0.34, "agent": 0.36, "python": 0.34, "javascript": 0.34, "switch": 0.3, "loop": 0.3,
    "template": 0.28, "retrieve": 0.22, "http": 0.2, "tool": 0.2, "approval": 0.02, "wait": 0.02,
}  # fmt: skip
_COMPUTES = 0.29
_COPIES = 0.1


def usual_cause(inquiry: Inquiry, key: str, site: Site | None = None) -> Cause:
    """What it is called when this step, or this expression of it, is wrong."""
    kind, flow = inquiry.kind(key), inquiry.flow
    part = flow.parts.get(key) if flow else None
    if kind == "loop":
        return "code_defect" if part and site and _is_payload(part, site) else "loop_or_deadlock"
    if kind in MODELS:
        return "poor_prompt" if site else "content_deviation"
    if kind == "switch" or _is_flag(inquiry, key):
        return "faulty_condition"
    if kind in SERVICES:
        return "tool_invocation"
    return "code_defect" if kind in (*CODE, "set", "map", "call") else "unknown"


def _is_payload(loop: Part, site: Site) -> bool:
    """Whether a part of a loop's state has no say in how often it goes round."""
    steering = {
        reference.keys[:1]
        for until in loop.node.conditions.get("until", ())
        for reference in until.references
    }
    return site.place[0] in ("state", "next") and site.place[1:2] not in steering


def _is_flag(inquiry: Inquiry, key: str) -> bool:
    nodes, reach = inquiry.run.ran(key), inquiry.reach.get(key)
    is_boolean = bool(nodes) and nodes[0].kind == "set" and isinstance(nodes[0].output, bool)
    return is_boolean and reach is not None and reach.steers


class Suspicion:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry

    @cached_property
    def shares(self) -> dict[str, float]:
        """From 0 to 1 for each step behind the failure: how well the pattern of failure fits it."""
        return {key: self._by_outputs(key) * self._by_runs(key) for key in self._inquiry.reach}

    def _slices(self, starts: list[list[Site | str]]) -> list[dict[str, Reach]]:
        flow, skipped = self._inquiry.flow, self._inquiry.run.skipped
        return [flow.behind(one, skipped) for one in starts] if flow else []

    @cached_property
    def _wrong(self) -> list[dict[str, Reach]]:
        return self._slices(self._inquiry.symptoms)

    @cached_property
    def _right(self) -> list[dict[str, Reach]]:
        """What lies behind the outputs that were as expected in every failed run."""
        inquiry = self._inquiry
        wrong = {name for run in (inquiry.run, *inquiry.failing) for name in run.wrong_outputs}
        known = (inquiry.trace.expected or {}).keys() & (inquiry.trace.outputs or {}).keys()
        return self._slices([inquiry.output_sites(name) for name in sorted(known - wrong)])

    def _by_outputs(self, key: str) -> float:
        reach = self._inquiry.reach[key]
        share = 1.0 if all(key in one for one in self._wrong) else 0.6
        for right in self._right:
            if key in right and all(map(right[key].covers, reach.fields)):
                is_shown = right[key].depth <= 1 and all(s.copied for s in right[OUTPUTS].sites)
                is_whole = all(
                    any(f[: len(r)] == r for r in right[key].fields) for f in reach.fields
                )
                if key != OUTPUTS and not right[key].steers:
                    share = min(share, 0.3 if is_shown and is_whole else 0.7)
        return share

    def _by_runs(self, key: str) -> float:
        inquiry = self._inquiry
        if not inquiry.passing or key not in inquiry.run.executions:
            return 0.9
        failing = [inquiry.run, *inquiry.failing]
        hits = sum(self._is_alike(run, key) for run in failing)
        misses = sum(self._is_alike(run, key) for run in inquiry.passing)
        ochiai = hits / math.sqrt(len(failing) * (hits + misses))
        return 0.6 + 0.4 * ochiai

    def _is_alike(self, run: Recorded, key: str) -> bool:
        return self._inquiry.kind(key) == "switch" or bool(run.ran(key)) == bool(
            self._inquiry.run.ran(key)
        )

    def findings(self) -> Iterator[Finding]:
        inquiry = self._inquiry
        for key, reach in inquiry.reach.items():
            if key == INPUTS or not (inquiry.run.ran(key) or key.endswith(OUTPUTS)):
                continue
            share = self.shares[key] * 0.99**reach.depth
            if inquiry.kind(key) in MODELS and not inquiry.trace.is_foreign:
                yield from answers.findings(inquiry, key, share)
            site = next((one for one in reach.sites if not one.copied), None)
            weight = _LIABILITY.get(inquiry.kind(key), _COMPUTES if site else _COPIES)
            if key.endswith(OUTPUTS):
                weight *= 0.6 if site else 0.1
            is_guess = inquiry.flow is None and key != self._first_to_say_it
            weight *= 0.5 if is_guess else 1
            how = "decides which steps run" if reach.steers else "goes into what is wrong"
            text = f"{inquiry.label(key)} {how}{self._spectrum(key)}."
            cause = usual_cause(inquiry, key, None if inquiry.kind(key) in MODELS else site)
            yield inquiry.finding(
                "flow", key, "unknown" if is_guess else cause, weight * share, text
            )
        yield from json_answers.findings(inquiry)
        yield from _first_garbling(inquiry)
        yield from _empty_searches(inquiry)
        yield from _checked_in_another_form(inquiry)

    @cached_property
    def _first_to_say_it(self) -> str | None:
        """With no workflow to follow, a wrong output is traced to where it first appears."""
        run = self._inquiry.run
        for name in run.wrong_outputs[:1]:
            wrong = (run.trace.outputs or {})[name]
            for node in run.trace.nodes:
                parts = [node.output, *(part for _, part in scalars(node.output))]
                if node.status == "succeeded" and any(same_json(part, wrong) for part in parts):
                    return run.key(node)
        return None

    def _spectrum(self, key: str) -> str:
        inquiry = self._inquiry
        if not inquiry.passing or key not in inquiry.run.executions:
            return ""
        failing = [inquiry.run, *inquiry.failing]
        ran = [sum(bool(run.ran(key)) for run in runs) for runs in (failing, inquiry.passing)]
        return (
            f"; it ran in {ran[0]} of {len(failing)} failing runs "
            f"and {ran[1]} of {len(inquiry.passing)} passing ones"
        )


def violations(inquiry: Inquiry) -> Iterator[Finding]:
    """Broken invariants behind a wrong answer. One that follows from another weighs less."""
    earlier: set[str] = set()
    for breach in inquiry.breaches:
        if breach.key == INPUTS or breach.departure == "skipped":
            continue
        flow, kind = inquiry.flow, inquiry.kind(breach.key)
        is_symptom = bool(flow and earlier & flow.behind([breach.key]).keys() - {breach.key})
        weight, cause = _weigh(inquiry, breach, kind)
        if weight >= PLAUSIBLE:
            earlier.add(breach.key)
        weight *= (0.3 if is_symptom else 1) * _recurrence(inquiry, breach)
        yield Finding(breach.key, cause, weight, breach.evidence, path=breach.node.path)


def _weigh(inquiry: Inquiry, breach: Breach, kind: str) -> tuple[float, Cause]:
    is_outside = kind in SERVICES | MODELS
    support = breach.specification.support
    if breach.departure in RESHAPED and is_outside:
        is_chance = (breach.departure == "form" and support < 5) or is_refusal(breach.seen)
        return WEAK if is_chance else CHANGED, cause_of(inquiry, breach)
    if breach.departure == "range" and kind in SERVICES:
        return 0.9 if support >= 10 else LIKELY if support >= 3 else WEAK, "interface_mismatch"
    if breach.departure == "garbled":
        return STRONG, "encoding"
    weight = 0.25 if breach.is_stark or breach.departure == "unequal" else 0.1
    return weight, usual_cause(inquiry, breach.key)


def _recurrence(inquiry: Inquiry, breach: Breach) -> float:
    """A cause is there in the other runs that failed alike."""
    others = inquiry.failing[:4]
    same = sum(
        any(
            one.specification.id == breach.specification.id
            for one in inquiry.profile.breaches(run, 5)
        )
        for run in others
    )
    return 0.5 + 0.5 * (same + 1) / (len(others) + 1)


def _first_garbling(inquiry: Inquiry) -> Iterator[Finding]:
    trace = inquiry.trace
    wrong = [
        ((trace.outputs or {})[n], (trace.expected or {})[n]) for n in inquiry.run.wrong_outputs
    ]
    spoilt = {
        seen
        for output, expected in wrong
        for (_, seen), (_, wanted) in zip(scalars(output), scalars(expected), strict=False)
        if isinstance(seen, str) and isinstance(wanted, str) and is_spoilt_copy(seen, wanted)
    }
    for node in trace.nodes:
        reach = inquiry.reach.get(inquiry.run.key(node))
        if reach is None or node.kind in ("map", "loop", "call"):
            continue
        for keys, value in scalars(node.output):
            if (
                isinstance(value, str)
                and reach.covers(keys)
                and (value in spoilt or garbled(value))
            ):
                text = f"Characters are first spoilt in {node.name}, as in {preview(value)}."
                key = inquiry.run.key(node)
                weight = 0.93 if spoilt else LIKELY
                yield inquiry.finding("flow", key, "encoding", weight, text, seen=value)
                return


def _checked_in_another_form(inquiry: Inquiry) -> Iterator[Finding]:
    """A check compares two values that differ only in their type or their unit."""
    flow, sites = inquiry.flow, [s for s in (inquiry.symptoms or [[]])[0] if isinstance(s, Site)]
    if flow is None or not sites or sites[0].place != ("checks",):
        return
    site, names = sites[0], next(inquiry.run.scopes(sites[0]))
    values = [(one, read(names, one)[1]) for one in site.expression.references]
    for (reference, value), (_, other) in permutations(values[:4], 2):
        is_text = isinstance(value, str) and is_number(other) and value.strip() == as_text(other)
        is_scaled = (
            is_number(value) and is_number(other) and other and round(value / other, 6) in UNITS
        )
        text = reference.source
        origin = flow.origin(Site(site.key, site.place, compile_expression(text)))
        if (is_text or is_scaled) and origin and inquiry.kind(origin) in SERVICES:
            said = f"{text} is {preview(value)}, where the check looks for {preview(other)}."
            yield inquiry.finding("flow", origin, "interface_mismatch", 0.6, said, seen=value)


def _empty_searches(inquiry: Inquiry) -> Iterator[Finding]:
    for key in inquiry.reach:
        for node in inquiry.run.ran(key)[:1]:
            found = None if is_abridged(node) else node.output
            if node.kind == "http" and isinstance(found, dict):
                found = found.get("body")
            if node.kind in SERVICES and node.status == "succeeded" and found in ([], {}):
                text = f"{node.name} found nothing for {preview(node.input, 160)}."
                yield inquiry.finding("flow", key, "tool_invocation", PLAUSIBLE, text, seen=found)
            if node.kind == "retrieve" and "${{" not in node.configuration.get("query", "${{"):
                text = f"{node.name} searches for the same words whatever the task is."
                yield inquiry.finding("workflow", key, "tool_invocation", LIKELY, text, ("query",))
