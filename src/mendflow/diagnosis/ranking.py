"""Turns findings into a diagnosis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mendflow.diagnosis.fields import shortened
from mendflow.diagnosis.inquiry import CERTAIN, Finding, Inquiry
from mendflow.diagnosis.precedents import symptom
from mendflow.model.diagnosis import EXTERNAL, STRATEGIES, Cause, Diagnosis, Evidence, Suspect
from mendflow.model.expressions import spell

# Below this, naming a cause would be a guess.
_CONVINCING = 0.14
_SUSPECTS = 5
_EVIDENCE = 6
# What further findings add to the strongest one.
_CORROBORATION = 0.12


@dataclass(frozen=True)
class Ranked:
    key: str
    cause: Cause
    score: float
    findings: list[Finding]


def rank(findings: Iterable[Finding]) -> list[Ranked]:
    by_step: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda one: -one.weight):
        by_step.setdefault(finding.key, []).append(finding)
    ranked = [_ranked(key, found) for key, found in by_step.items()]
    return sorted(ranked, key=lambda one: -one.score)


def _together(findings: list[Finding]) -> float:
    """The findings of one source are seldom independent, so only its strongest counts."""
    strongest = {one.evidence.source: one.weight for one in reversed(findings)}
    first, *rest = sorted(strongest.values(), reverse=True)
    return first + _CORROBORATION * (1 - math.prod(1 - weight for weight in rest))


def _ranked(key: str, findings: list[Finding]) -> Ranked:
    located = max(one.locates for one in findings)
    # A task is not to blame for being refused by a step that has just been changed.
    excluded = ("unknown", "bad_input") if located else ("unknown",)
    causes = {
        cause: _together([one for one in findings if one.cause == cause])
        for cause in dict.fromkeys(one.cause for one in findings)
        if cause not in excluded
    }
    cause: Cause = max(causes, key=lambda one: causes[one]) if causes else "unknown"
    # Precedents know a step only by its kind, so they say more about why than about where.
    placing = [
        replace(f, weight=f.weight / 4) if f.evidence.source == "precedents" else f
        for f in findings
    ]
    placing.sort(key=lambda one: -one.weight)
    score = _together([one for one in placing if one.cause == placing[0].cause])
    score += (_together(placing) - score) / 3
    if cause in EXTERNAL and score >= CERTAIN:
        score += 3
    elif located:
        score = located + _together(placing) / 4
    return Ranked(key, cause, score, sorted(findings, key=lambda one: one.cause != cause))


def conclude(inquiry: Inquiry, findings: Iterable[Finding]) -> Diagnosis:
    ranked = rank(findings)[:_SUSPECTS]
    failure, is_failed = _failure(inquiry), inquiry.trace.status == "failed"
    if not ranked:
        return Diagnosis(
            step=inquiry.name(inquiry.failed_key),
            cause="unknown",
            evidence=[failure],
            summary=f"Nothing shows why. {failure.text}",
            symptom=symptom(inquiry),
        )
    total = sum(one.score**3 for one in ranked)
    suspects = [_suspect(inquiry, one, one.score**3 / total) for one in ranked if total]
    top = ranked[0]
    cause = top.cause if top.score >= _CONVINCING else "unknown"
    supporting = {(f.evidence.source, f.cause): f for f in reversed(top.findings)}
    evidence = [
        one.evidence for one in top.findings if supporting[one.evidence.source, one.cause] is one
    ]
    raised = (one for other in ranked if other.key == inquiry.failed_key for one in other.findings)
    stated = [one.evidence for one in raised if one.evidence.source == "error"]
    evidence = [*evidence[: _EVIDENCE - 1], *(stated or [failure] * is_failed)[:1]]
    for node in inquiry.abridged[:1] if is_failed else ():
        text = f"The trace holds only a part of the value of {node.name}, which was not compared."
        evidence.append(Evidence(source="flow", step=node.name, text=text))
    return Diagnosis(
        step=inquiry.name(top.key),
        path=suspects[0].path if suspects else None,
        cause=cause,
        suspects=suspects,
        evidence=list({one.text: one for one in evidence}.values()),
        summary=_summary(inquiry, top, cause),
        strategy=STRATEGIES.get(cause),
        workflow_at_fault=cause not in EXTERNAL and cause != "unknown",
        symptom=symptom(inquiry),
    )


def _summary(inquiry: Inquiry, top: Ranked, cause: Cause) -> str:
    text = top.findings[0].evidence.text
    if inquiry.trace.status != "failed":
        return f"The run did not fail, but: {text}"
    return f"The cause is unknown. {text}" if cause == "unknown" else text


def _suspect(inquiry: Inquiry, ranked: Ranked, share: float) -> Suspect:
    run, findings = inquiry.run, ranked.findings
    nodes = run.ran(ranked.key) or run.executions.get(ranked.key, [])
    # Of a step's executions, the one nearest to the error.
    failed = run.raised.path.rpartition(".")[0] if run.raised else ""
    nodes = sorted(nodes, key=lambda n: (n.status != "failed", not n.path.startswith(failed)))
    paths = [one.path for one in findings if one.path] + [node.path for node in nodes]
    place = next((list(one.place) for one in findings if one.place), [])
    is_output = inquiry.flow and ranked.key in inquiry.flow.parts and "$" in ranked.key
    return Suspect(
        step=inquiry.name(ranked.key),
        path=paths[0] if paths else None,
        cause=ranked.cause,
        score=round(share, 3),
        place=["outputs", *place] if is_output and place[:1] != ["outputs"] else place,
    )


def _failure(inquiry: Inquiry) -> Evidence:
    error, trace = inquiry.error, inquiry.trace
    text = " ".join(error.message[:300].split())
    evidence = Evidence(
        source="error", step=inquiry.name(inquiry.failed_key), text=f"The run failed: {text}"
    )
    if error.type != "check":
        return evidence
    if "expression" in error.details:
        return evidence.model_copy(update={"assertion": f"assert {error.details['expression']}"})
    for name in inquiry.run.wrong_outputs[:1]:
        assertion = f"assert {spell('outputs', (name,))} == {(trace.expected or {})[name]!r}"
        seen = shortened((trace.outputs or {})[name])
        return evidence.model_copy(update={"assertion": assertion[:400], "seen": seen})
    return evidence
