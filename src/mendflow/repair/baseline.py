"""How the cases come out before any patch, and which of them the search works on."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from pydantic_core import to_json

from mendflow.model.events import RunAdmitted
from mendflow.model.sampling import in_turns
from mendflow.repair.drafts import Draft
from mendflow.repair.lab import Lab
from mendflow.repair.outcomes import Outcome, Past, RecordedCase
from mendflow.repair.versions import Version

_FAILING, _PASSING = 16, 24
# A replay takes no time and costs nothing, so it cannot show whether these would recur.
_NOT_REPLAYED = frozenset(
    {"budget", "timeout", "outcome_unknown", "effect_changed", "quarantined", "internal"}
)


async def first_outcomes(
    version: Version, cases: Sequence[RecordedCase], lab: Lab
) -> dict[int, Outcome]:
    """Recorded runs are replayed, since they may be of another version or lack late feedback."""
    outcomes = {}
    for number, case in enumerate(cases):
        past = Past(case.logs)
        outcome = await lab.preview(version, case.task, past) if case.logs else None
        if outcome is None or any(one.status == "held" for one in outcome.executions.values()):
            outcome = await lab.run(version, case.task, past)
        if case.logs and isinstance(admitted := case.logs[-1][0], RunAdmitted):
            log = [admitted.model_copy(update={"task": case.task}), *case.logs[-1][1:]]
            recorded = outcome.original = Outcome(case.task, log, past)
            if recorded.failure and _tells_more(recorded, outcome):
                recorded.is_reproducible = recorded.symptom == outcome.symptom
                outcome = recorded
        outcomes[number] = outcome
        await asyncio.sleep(0)
    return outcomes


def _tells_more(recorded: Outcome, replayed: Outcome) -> bool:
    """A run's own log has every attempt and its timing, which a replay of it lacks."""
    assert recorded.failure is not None
    return recorded.symptom == replayed.symptom or recorded.failure.type in _NOT_REPLAYED


def working_set(draft: Draft) -> set[int]:
    """Cases of every symptom, and passing ones of every route. The rest stay unseen."""
    failing, passing = defaultdict(list), defaultdict(list)
    for case, outcome in draft.outcomes.items():
        route = to_json([e.value for e in outcome.executions.values() if e.kind == "switch"][:8])
        if case in draft.open:
            failing[outcome.symptom, route].append(case)
        elif case in draft.passing:
            passing["", route].append(case)
    return {
        case
        for groups, most in ((failing, _FAILING), (passing, _PASSING))
        for case in in_turns(groups.values())[:most]
    }
