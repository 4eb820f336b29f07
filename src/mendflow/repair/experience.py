"""What one repair teaches the next, in terms that hold for any workflow."""

from collections import Counter
from collections.abc import Sequence

from mendflow.diagnosis import precedent_of
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.repair import Experience, Lesson, RepairAttempt
from mendflow.model.trace import Trace
from mendflow.repair.drafts import Draft
from mendflow.repair.outcomes import Outcome


def symptom_of(outcome: Outcome) -> str:
    failure = outcome.failure
    assert failure is not None
    at = outcome.executions.get(failure.step or "")
    facts = [failure.details.get(key) for key in ("problem", "status", "exception")]
    has_model = any(one.kind == "llm" for one in outcome.executions.values())
    where = at.kind if at else "outputs of a model" if has_model else "outputs"
    return " ".join(str(fact) for fact in (where, failure.type, *facts) if fact is not None)


def futile_tactics(experience: Experience, symptom: str) -> frozenset[str]:
    """Those that only ever failed against this symptom, while another worked."""
    for lesson in experience.lessons:
        if lesson.symptom == symptom and lesson.worked:
            return frozenset(lesson.failed.keys() - lesson.worked.keys())
    return frozenset()


def lessons_from(
    symptom: str,
    trace: Trace,
    diagnosis: Diagnosis,
    attempts: Sequence[RepairAttempt],
    proven: Draft | None,
) -> Experience:
    """`proven` is the patch, if trials bore it out. A repair that found none teaches too."""
    winners = proven.candidates if proven else []
    losers = [one for one in attempts if one.outcome in ("failed", "progress") and one.trials]
    worked = Counter(one.tactic for one in winners)
    lesson = Lesson(
        symptom=symptom,
        worked=worked,
        failed=dict.fromkeys((one.tactic for one in losers if one.tactic not in worked), 1),
    )
    step, cause = (
        (winners[0].step, winners[0].cause) if winners else (diagnosis.step, diagnosis.cause)
    )
    strategies = list(dict.fromkeys(one.strategy for one in winners))
    outcome = {
        "worked": strategies,
        "failed": list(
            dict.fromkeys(one.strategy for one in losers if one.strategy not in strategies)
        ),
        # A diagnosis that no patch bore out is no precedent for the next one.
        "count": len(winners[:1]),
    }
    precedent = precedent_of(trace, step, cause or "unknown").model_copy(update=outcome)
    return Experience(lessons=[lesson], precedents=[precedent])
