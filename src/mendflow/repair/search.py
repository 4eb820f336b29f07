"""Tries candidates, the likeliest first, until none that is left could equal the best.

A candidate that only gets the failing cases further becomes a draft of its own, whose failures are
diagnosed and searched in turn. That is how several faults are repaired one after another.
"""

import heapq
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from mendflow.model.repair import Ground, RepairAttempt
from mendflow.model.sampling import in_turns
from mendflow.repair.assessment import Assessor, Rejection
from mendflow.repair.candidates import MARGIN, Candidate
from mendflow.repair.drafts import ANOTHER_FAULT, Draft
from mendflow.repair.evidence import is_credible, support_for
from mendflow.repair.homecoming import RoundTrip, why_it_stays
from mendflow.repair.lab import BudgetSpentError, Lab, TooSlowError, is_open
from mendflow.repair.outcomes import Outcome, drifted, progress
from mendflow.repair.refusals import outage, refusal
from mendflow.repair.screening import Screen, Screened
from mendflow.repair.versions import Version

_MOST_DRAFTS = 12
_MOST_COST = 10.0
# A draft that fixed little is followed only by simple patches.
_MOST_COST_AFTER_A_GUESS = 2.3
# How many failing cases a candidate may leave as they were before it is given up.
_PATIENCE, _PATIENCE_IF_COSTLY = 4, 2
_LONG_RUN = 25
# A patch that the trials can decide is preferred to one that would take a new effect to tell.
_UNDECIDED = 1.5

Proposer = Callable[[Draft], Awaitable[list[tuple[Candidate, Screen]]]]


@dataclass
class _Queue:
    draft: Draft
    offset: float
    most_cost: float
    waiting: deque[tuple[Candidate, Screen]] | None = None
    hopeless: set[Hashable] = field(default_factory=set)
    followed: set[Hashable] = field(default_factory=set)


class _GivenUpError(Exception):
    pass


class _PutOffError(Exception):
    pass


class Search:
    def __init__(
        self,
        lab: Lab,
        propose: Proposer,
        assessor: Assessor,
        futile: frozenset[str] = frozenset(),
        round_trip: RoundTrip | None = None,
    ) -> None:
        """The `futile` tactics get a trial only if nothing else fits."""
        self.drafts: list[Draft] = []
        """Those that fixed something and broke nothing."""
        self.attempts: list[RepairAttempt] = []
        self.untried_cost = float("inf")
        """Of the cheapest candidate that the budget left untried."""
        self.homeless: list[tuple[Draft, str]] = []
        """Those that fixed something, each with why its platform cannot express it."""
        self._round_trip = round_trip
        self._lab, self._propose, self._assessor, self._futile = lab, propose, assessor, futile
        self._heap: list[tuple[float, int, _Queue]] = []
        self._order = count()
        self._bound = _MOST_COST
        self._put_off: list[tuple[_Queue, Candidate, Screen]] = []
        # Once a patch that follows from the failure mends it, no guess is its equal.
        self._is_explained = False

    async def run(self, root: Draft) -> None:
        self._push(_Queue(root, 0, _MOST_COST))
        await self._drain()
        if not any(not draft.at_fault and is_credible(draft) for draft in self.drafts):
            self._futile = frozenset()
            for queue, candidate, screen in self._put_off:
                await self._consider(queue, candidate, screen)
            await self._drain()

    async def add(self, draft: Draft, candidate: Candidate, screen: Screen) -> None:
        """Try a candidate from elsewhere, such as a model."""
        await self._consider(_Queue(draft, 0, 0), candidate, screen)

    def _push(self, queue: _Queue) -> None:
        turn = queue.waiting[0][0].turn if queue.waiting else 1
        heapq.heappush(self._heap, (queue.offset + turn, next(self._order), queue))

    async def _drain(self) -> None:
        opened = 0
        while self._heap:
            *_, queue = heapq.heappop(self._heap)
            if queue.waiting is None:
                opened += 1
                if opened <= _MOST_DRAFTS and self._is_due(queue, 1, is_guess=False):
                    queue.waiting = deque(await self._propose(queue.draft))
            else:
                candidate, screen = queue.waiting.popleft()
                if self._is_due(queue, candidate.cost, is_guess=candidate.is_guess):
                    await self._consider(queue, candidate, screen)
            if queue.waiting:
                self._push(queue)

    def _is_due(self, queue: _Queue, cost: float, *, is_guess: bool) -> bool:
        total = queue.draft.cost + ANOTHER_FAULT + cost
        is_guess |= any(one.is_guess for one in queue.draft.candidates)
        if total > self._bound or cost > queue.most_cost or (is_guess and self._is_explained):
            return False
        if self._lab.seconds_left <= 0:
            self.untried_cost = min(self.untried_cost, total)
        return self._lab.seconds_left > 0

    async def _consider(self, queue: _Queue, candidate: Candidate, screen: Screen) -> None:
        trials, screened = self._lab.trials.total, None
        try:
            screened = await screen(candidate)
            if screened is None or screened.behaviour in queue.hopeless or self._repeats(candidate):
                return None
            assessed = await self._assessor.assess(queue.draft, candidate)
            if isinstance(assessed, Rejection):
                return self._note(candidate, "rejected", assessed.why, ground=assessed.ground)
            draft, gain = await self._evaluate(queue.draft, candidate, assessed, screened)
        except TooSlowError:
            self._note(candidate, "failed", "its trial took too long", 1)
        except BudgetSpentError:
            total = queue.draft.cost + ANOTHER_FAULT + candidate.cost
            self.untried_cost = min(self.untried_cost, total)
        except _PutOffError:
            self._put_off.append((queue, candidate, screen))
        except _GivenUpError as reason:
            if screened and screened.behaviour:
                queue.hopeless.add(screened.behaviour)
            self._note(candidate, "failed", str(reason), self._lab.trials.total - trials)
        else:
            # Asked last, since few candidates get this far and an export takes time.
            if self._round_trip and (why := why_it_stays(assessed, self._round_trip)):
                self.homeless += [(draft, why)] if draft.fixed else []
                return self._note(candidate, "rejected", why, ground="structure")
            outcome: Literal["progress", "fits"] = "progress" if draft.open else "fits"
            note = f"{len(draft.fixed)} of {len(draft.root.open)} failing cases pass"
            self._note(candidate, outcome, note, self._lab.trials.total - trials)
            await self._keep(queue, draft, gain, screened.behaviour)
        return None

    def _repeats(self, candidate: Candidate) -> bool:
        """A setting that did not get past an outage is not tried again under every draft."""
        if not candidate.rerun:
            return False
        key = candidate.patch.model_dump_json()
        return any(
            one.outcome == "failed"
            and one.tactic == candidate.tactic
            and one.patch.model_dump_json() == key
            for one in self.attempts
        )

    async def _evaluate(
        self, parent: Draft, candidate: Candidate, version: Version, screened: Screened
    ) -> tuple[Draft, float]:
        outcomes = dict(parent.outcomes)
        affected = outcomes.keys() if screened.affected is None else screened.affected
        passing = sorted(parent.passing & affected)

        async def preview(case: int) -> Outcome:
            task, answers = outcomes[case].task, screened.answers.get(case)
            return await self._lab.preview(version, task, parent.past(case), answers)

        async def settle(case: int) -> Outcome:
            previewed = await preview(case)
            if is_open(previewed) and candidate.tactic in self._futile:
                raise _PutOffError
            return await self._lab.settle(version, previewed)

        for case in passing[:2]:
            _require_unbroken(await preview(case))
        gains, trials = [], self._lab.trials.total
        for case in _varied(
            parent, (parent.open if candidate.rerun else parent.at_fault) & affected
        ):
            outcomes[case] = after = await settle(case)
            # An outage that a guess runs into may be the guess's own doing.
            is_stopped = candidate.needs and (outage(after) or refusal(after))
            gains.append(0 if is_stopped else progress(parent.outcomes[case], after))
            is_costly = self._lab.trials.total > trials or len(after.executions) > _LONG_RUN
            patience = _PATIENCE_IF_COSTLY if is_costly else _PATIENCE
            is_still_down = bool(candidate.rerun and outage(after))
            if (len(gains) >= patience or is_still_down) and max(gains) <= 0:
                break
        if sum(gains) <= 0:
            failure = next((outcomes[case].failure for case in parent.open & affected), None)
            raise _GivenUpError(f"no failing case got further: {failure and failure.message}")
        for case in passing:
            outcomes[case] = _require_unbroken(await settle(case))
        penalty = screened.penalty + _penalty(parent.root, outcomes, passing)
        draft = Draft(version, outcomes, parent, candidate, penalty)
        # Getting past an error says much for a patch that follows from it, and little for a guess.
        worth = (1 if gain > 0 and not candidate.needs else max(gain, 0) ** 2 for gain in gains)
        return draft, sum(worth) / len(parent.open)

    async def _keep(self, queue: _Queue, draft: Draft, gain: float, behaviour: Hashable) -> None:
        queue.draft.children.append(draft)
        if draft.fixed:
            draft.support = await support_for(draft, self._lab)
            self.drafts.append(draft)
        if (
            not draft.at_fault
            and draft.fixed
            and is_credible(draft)
            and not draft.open & draft.root.at_fault
        ):
            extra = 3.0 if draft.open else 0
            extra += _UNDECIDED / 3 * (rank(draft) > draft.cost) + 0.8 * (
                draft.support < draft.needs
            )
            self._bound = min(self._bound, draft.cost + MARGIN + extra)
            self._is_explained |= not draft.needs
        is_new = behaviour is None or behaviour not in queue.followed
        if (
            draft.open
            and is_new
            and len(draft.candidates) < self._lab.budget.faults
            and queue.most_cost
        ):
            queue.followed.add(behaviour)
            cost = draft.cost - queue.draft.cost - ANOTHER_FAULT
            offset = queue.offset + cost * (1 - 0.8 * gain) + 1.5 * (1 - gain)
            self._push(
                _Queue(draft, offset, _MOST_COST if gain > 0.3 else _MOST_COST_AFTER_A_GUESS)
            )

    def _note(
        self,
        candidate: Candidate,
        outcome: Literal["rejected", "failed", "progress", "fits"],
        note: str,
        trials: int = 0,
        ground: Ground | None = None,
    ) -> None:
        self.attempts.append(
            RepairAttempt(
                patch=candidate.patch,
                strategy=candidate.strategy,
                tactic=candidate.tactic,
                outcome=outcome,
                ground=ground,
                note=note[:300],
                trials=trials,
            )
        )


def rank(draft: Draft) -> float:
    """Lower is better, among drafts that fix the same cases."""
    undecided = any(draft.outcomes[case].undecided for case in draft.fixed)
    return draft.cost + _UNDECIDED * undecided


def _require_unbroken(outcome: Outcome) -> Outcome:
    if outcome.failure:
        raise _GivenUpError(f"a passing case broke: {outcome.failure.message}")
    return outcome


def _penalty(root: Draft, outcomes: dict[int, Outcome], passing: Sequence[int]) -> float:
    moved = [c for c in passing if c in root.passing and drifted(root.outcomes[c], outcomes[c])]
    if moved and not any(root.outcomes[case].expected for case in root.open):
        raise _GivenUpError("a passing case came out otherwise, and no expectation says it should")
    if any(not outcomes[case].expected or outcomes[case].changed_effects() for case in moved):
        return 1.5
    return 0.2 if moved else 0


def _varied(draft: Draft, cases: Iterable[int]) -> list[int]:
    """One case of each symptom, then a second of each."""
    symptoms = Counter(draft.outcomes[case].symptom for case in sorted(cases))
    groups = ([c for c in sorted(cases) if draft.outcomes[c].symptom == s] for s in symptoms)
    return in_turns(groups)
