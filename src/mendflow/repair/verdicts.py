"""Tries a patch on every case, from the runs' own logs, and says what that proves."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mendflow.model.identity import step_id
from mendflow.model.repair import CaseReport, Verdict
from mendflow.repair.drafts import Draft
from mendflow.repair.lab import Lab
from mendflow.repair.outcomes import Outcome, Past, drifted
from mendflow.repair.refusals import outage, refusal

_AT_ONCE = 4
# Further trials of a case whose passing rests on a model's new answer.
_REPEATS = 1
# A guess that leaves cases failing must have this much more behind it than one that does not.
_BITS_FOR_PARTIAL = 3
_SIMPLE = 2


@dataclass
class Proof:
    draft: Draft
    """With the outcome of every case, the unseen ones included."""
    derived: Draft
    """With the cases that the search worked on."""

    @property
    def broken(self) -> frozenset[int]:
        return self.draft.root.passing - self.draft.passing

    @property
    def reports(self) -> list[CaseReport]:
        return [
            CaseReport(
                task=after.task.id,
                before="passed" if case in self.draft.root.passing else "failed",
                after="failed" if after.failure else "undecided" if after.undecided else "passed",
                live=bool(after.live),
                unseen=case not in self.derived.outcomes,
                note=after.failure.message if after.failure else None,
            )
            for case, after in self.draft.outcomes.items()
        ]


async def prove(draft: Draft, everything: Draft, pasts: Mapping[int, Past], lab: Lab) -> Proof:
    """`everything` is the unpatched draft with all cases; `pasts` hold only their first runs."""
    # A service that fails now and then is not pressed with several retries at once.
    turns = asyncio.Semaphore(1 if draft.version.rerun else _AT_ONCE)

    async def run(case: int, before: Outcome) -> Outcome:
        if before.failure and (refusal(before) or (outage(before) and not draft.version.rerun)):
            return before
        async with turns:
            for _ in range(1 + _REPEATS):
                after = await lab.run(draft.version, before.task, pasts[case])
                if after.failure or not after.asked_a_model or not before.failure:
                    break
        return after

    results = await asyncio.gather(*(run(*pair) for pair in everything.outcomes.items()))
    proven = everything
    for link in draft.lineage:
        proven = Draft(link.version, {}, proven, link.candidate, link.penalty, draft.support)
    proven.outcomes = dict(zip(everything.outcomes, results, strict=True))
    return Proof(proven, draft)


def is_worth_a_part(draft: Draft) -> bool:
    """Whether a patch that leaves cases failing has more behind it than luck."""
    before = draft.root.outcomes
    left = {before[case].symptom for case in draft.at_fault if case in draft.root.open}
    mended_its_own = left.isdisjoint(before[case].symptom for case in draft.fixed)
    if not draft.needs or mended_its_own:
        return True
    is_most = len(draft.fixed) >= max(2, len(draft.at_fault))
    is_simple = all(one.needs <= _SIMPLE for one in draft.candidates)
    return is_most and is_simple and draft.support >= draft.needs + _BITS_FOR_PARTIAL


def verdict_of(draft: Draft, doubts: list[str]) -> tuple[Verdict, str]:
    failed = len(draft.outcomes) - len(draft.root.passing)
    fixed = f"{len(draft.fixed)} of {failed} failed cases pass with it"
    if doubt := next(iter([*doubts, *_doubts(draft)]), None):
        return "unproven", f"{doubt}; {fixed} as far as a trial can tell"
    kept = f"{len(draft.root.passing)} passing cases still pass"
    if left := [one for one in draft.outcomes.values() if one.failure]:
        return "partial", f"{fixed}, and {kept}; of the others: {why_unrepaired(left[0])}"
    return "verified", f"{fixed}, and {kept}"


def why_unrepaired(outcome: Outcome) -> str:
    assert outcome.failure is not None
    if why := refusal(outcome):
        return f"{why} ({outcome.failure.message})"
    if failure := outage(outcome):
        return f"a service is not answering; retry the runs when it is back ({failure.message})"
    return f"no patch was found for: {outcome.failure.message}"


def _doubts(draft: Draft) -> Iterator[str]:
    yield from filter(None, (one.doubt for one in draft.candidates))
    for case in sorted(draft.passing):
        before, after = draft.root.outcomes[case], draft.outcomes[case]
        is_moved = before.failure is not None or drifted(before, after)
        if after.undecided and (is_moved or len(after.undecided) > len(before.undecided)):
            first, *others = after.undecided
            more = f", and so for {len(others)} more checks or expected outputs" * bool(others)
            yield f"it would take a new effect to tell whether `{first}` holds{more}"
        failed_at = after.executions.get((before.failure and before.failure.step) or "")
        if (
            failed_at
            and failed_at.effect != "read"
            and failed_at.status == "held"
            and before.executions[failed_at.path].attempts
        ):
            yield f"it would take a new effect to tell whether {step_id(failed_at.path)} succeeds"
        if failed_at and failed_at.status == "unknown" and not failed_at.attempts:
            yield f"it would take a new effect to reach {step_id(failed_at.path)}"
        if changed := after.changed_effects():
            yield f"it changes {step_id(changed[0])}, which was already made with other arguments"
        if before.failure is None and not before.expected and is_moved:
            yield "it changes the outcome of a passing case, and nothing says which is right"
    if draft.support < draft.needs:
        yield "the cases say too little to rule out chance; add cases with `expected`"
