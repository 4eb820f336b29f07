"""Trials of the unpatched workflow, which show whether a failure would have gone by itself."""

import time
from contextlib import suppress

from mendflow.model.identity import step_id
from mendflow.repair.drafts import Draft
from mendflow.repair.lab import BudgetSpentError, Lab
from mendflow.repair.outcomes import Outcome
from mendflow.repair.refusals import outage

_CONTROLS = 3
# No retry would have outlasted an outage that ended later than this.
_BLIP_SECONDS = 30.0


async def is_outage_over(root: Draft, lab: Lab) -> bool:
    """Whether a call that failed for a passing reason is answered now."""
    for case in sorted(root.open - root.at_fault)[:1]:
        failure = outage(root.outcomes[case])
        if failure and failure.step and not failure.retry_after:
            again = await _again(root, case, {step_id(failure.step)}, lab)
            return again is not None and bool(again.live) and not outage(again)
    return False


def is_recent(outcome: Outcome) -> bool:
    return time.time() - outcome.log[-1].at < _BLIP_SECONDS


async def passes_unpatched(draft: Draft, lab: Lab) -> bool:
    """Whether the cases that new answers fixed also pass on new answers to the old requests."""
    if any(one.tactic == "retry" for one in draft.candidates):
        return False
    cases = [
        case for case in sorted(draft.fixed & draft.root.at_fault) if draft.outcomes[case].live
    ]
    for case in cases[:_CONTROLS]:
        steps = {step_id(one.path) for one in draft.outcomes[case].live}
        again = await _again(draft.root, case, steps, lab)
        if again is None or again.failure:
            return False
    return bool(cases)


async def _again(root: Draft, case: int, steps: set[str], lab: Lab) -> Outcome | None:
    version = root.version.changed(root.version.main, frozenset(steps))
    with suppress(BudgetSpentError):
        return await lab.trial(version, root.outcomes[case].task, root.past(case))
    return None
