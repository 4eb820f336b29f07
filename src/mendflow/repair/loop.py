"""One repair from end to end: reproduce, diagnose, search, prove, report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mendflow.diagnosis import Profile, diagnose, refine, trace_of
from mendflow.engine.ports import ChatModel
from mendflow.engine.trial import TrialRunner
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.repair import MOST_ATTEMPTS, Experience, RepairBudget, RepairReport
from mendflow.model.settings import ModelSettings
from mendflow.model.trace import Trace
from mendflow.model.workflow import Workflow
from mendflow.repair.adviser import Adviser
from mendflow.repair.assessment import Assessor
from mendflow.repair.baseline import first_outcomes, working_set
from mendflow.repair.candidates import MARGIN, Candidate
from mendflow.repair.controls import is_outage_over, is_recent, passes_unpatched
from mendflow.repair.drafts import Draft
from mendflow.repair.evidence import is_credible
from mendflow.repair.experience import futile_tactics, lessons_from, symptom_of
from mendflow.repair.generators import candidates_for
from mendflow.repair.homecoming import RoundTrip, changes_on_the_way
from mendflow.repair.lab import Lab
from mendflow.repair.outcomes import Outcome, RecordedCase
from mendflow.repair.oversight import reasons_for_a_person
from mendflow.repair.refusals import refusal
from mendflow.repair.rivals import rivals_of
from mendflow.repair.rounds import rounds_of
from mendflow.repair.scene import Scene
from mendflow.repair.screening import Screen
from mendflow.repair.search import Search, rank
from mendflow.repair.verdicts import Proof, is_worth_a_part, prove, verdict_of, why_unrepaired
from mendflow.repair.versions import Version

_SEARCHES = 3
_COUNTEREXAMPLES = 8
_MODEL_ROUNDS = 3
_FOR_THE_MODEL = 0.6


async def repair(
    workflow: Workflow,
    cases: Sequence[RecordedCase],
    run_trial: TrialRunner,
    *,
    diagnosis: Diagnosis | None = None,
    profile: Profile | None = None,
    previous: Workflow | None = None,
    called: Mapping[str, Workflow] | None = None,
    experience: Experience | None = None,
    models: Mapping[str, ModelSettings] | None = None,
    chat: ChatModel | None = None,
    model: str | None = None,
    budget: RepairBudget | None = None,
    progress: Callable[[str], None] = lambda message: None,
    use_diagnosis: bool = True,
    use_assessment: bool = True,
    round_trip: RoundTrip | None = None,
) -> RepairReport:
    """Find a patch that makes the failing `cases` pass, and keeps the others passing.

    `previous` is the version before this one; `called` holds the workflows that this one calls, by
    name; `models` are those that a step may be switched to. With `chat` and `model`, that model
    proposes patches too. Merge the report's `learned` into `experience` for the next repair.
    With `round_trip`, only patches that the workflow's own platform can express are taken.
    """
    lab = Lab(run_trial, budget or RepairBudget())
    version = Version(workflow, dict(called or {}))
    progress(f"running {len(cases)} cases")
    root = Draft(version, await first_outcomes(version, cases, lab))
    adviser = Adviser(chat, model, lab) if chat and model else None
    assessor = Assessor(list(models or ()), use_assessment, adviser.judge if adviser else None)
    return await _Repair(
        root, lab, assessor, adviser, profile, previous, experience or Experience(),
        models or {}, progress, use_diagnosis, diagnosis, round_trip,
    ).run()  # fmt: skip


@dataclass
class _Repair:
    root: Draft
    lab: Lab
    assessor: Assessor
    adviser: Adviser | None
    profile: Profile | None
    previous: Workflow | None
    experience: Experience
    models: Mapping[str, ModelSettings]
    progress: Callable[[str], None]
    use_diagnosis: bool
    diagnosis: Diagnosis | None
    round_trip: RoundTrip | None
    is_outage_over: bool = False

    async def run(self) -> RepairReport:
        root = self.root
        failed = [root.outcomes[case] for case in sorted(root.outcomes.keys() - root.passing)]
        if not failed:
            self.diagnosis = Diagnosis(summary="No case failed.")
            return self._report("healthy", _healthy(root))
        first = root.outcomes[min(root.at_fault or root.open)] if root.open else failed[0]
        diagnosis = self.diagnosis = self.diagnosis or await self._first_diagnosis(first)
        self.progress(f"{len(failed)} failed; {diagnosis.summary}")
        is_bad_input = self.use_diagnosis and diagnosis.cause == "bad_input"
        if is_bad_input and not any(one.expected for one in failed):
            return self._report("unrepaired", f"the task's input is at fault: {diagnosis.summary}")
        is_all_alike = all(one.symptom == first.symptom for one in failed)
        if self.use_diagnosis and diagnosis.cause in ("access_denied", "quota") and is_all_alike:
            return self._report(
                "unrepaired", why_unrepaired(first) if refusal(first) else diagnosis.summary
            )
        if not root.open:
            return self._report("unrepaired", why_unrepaired(first))

        symptom = symptom_of(first)
        self.lab.start_the_search()
        self.is_outage_over = await is_outage_over(root, self.lab)
        was_long = diagnosis.cause == "service_unavailable" and not is_recent(first)
        if self.is_outage_over and was_long and not root.at_fault:
            return self._report("unrepaired", "the service is answering again; retry the runs")
        searches, proof = await self._find(futile_tactics(self.experience, symptom))
        attempts = [attempt for search in searches for attempt in search.attempts]
        found = await self._conclude(searches[-1], proof) if proof else {}
        proven = proof.draft if proof and found["verdict"] != "unproven" else None
        telling = sorted(attempts, key=lambda one: (one.outcome != "fits", not one.trials))
        return self._report(
            **{"verdict": "unrepaired", "reason": _unrepaired(first, searches), **found},
            attempts=telling[:MOST_ATTEMPTS],
            learned=lessons_from(symptom, self._trace(root, first), diagnosis, attempts, proven),
        )

    async def _find(self, futile: frozenset[str]) -> tuple[list[Search], Proof | None]:
        """A patch that fails on cases that it was not derived from is sought again, with those."""
        root, searches, kept = self.root, [], None
        seen = working_set(root)
        pasts = {case: root.past(case) for case in root.outcomes}
        for _ in range(_SEARCHES):
            start = Draft(root.version, {case: root.outcomes[case] for case in sorted(seen)})
            search = Search(self.lab, self._propose, self.assessor, futile, self.round_trip)
            searches.append(search)
            self.progress(f"searching on {len(seen)} cases")
            self.lab.held_back = _FOR_THE_MODEL if self.adviser else 0
            await search.run(start)
            self.lab.held_back = 0
            await self._ask_the_model(search, start)
            for best in _best_first(search)[:2]:
                self.progress(f"trying on all {len(root.outcomes)} cases: {best.patch.summary}")
                proof = await prove(best, root, pasts, self.lab)
                if not proof.broken and proof.draft.fixed and is_worth_a_part(proof.draft):
                    kept = proof
                surprises = (proof.broken | proof.draft.at_fault) - seen
                if surprises or kept is proof:
                    break
            else:
                break
            if not surprises or self.lab.seconds_left <= 0:
                break
            seen |= set(sorted(surprises)[:_COUNTEREXAMPLES])
        return searches, kept

    async def _ask_the_model(self, search: Search, start: Draft) -> None:
        for _ in range(_MODEL_ROUNDS if self.adviser else 0):
            best = next(iter(_best_first(search)), start)
            draft = best if best.at_fault and best.support >= best.needs else start
            if not draft.at_fault or (not best.at_fault and best.support >= best.needs):
                return
            assert self.adviser is not None
            self.progress("asking the model for patches")
            scene = self._scenes(draft)[0]
            proposed = await self.adviser.propose(draft, scene, search.attempts)
            for candidate in proposed:
                await search.add(draft, candidate, Screen(scene, [], self.lab))
            if not proposed:
                return

    async def _conclude(self, search: Search, proof: Proof) -> dict[str, Any]:
        draft = proof.draft
        rivals = await rivals_of(proof, search.drafts, self.lab)
        doubts = [f"another patch fits equally: {one.patch.summary}" for one in rivals]
        is_a_guess = any(one.is_guess for one in draft.candidates)
        if is_a_guess and search.untried_cost < draft.cost + MARGIN:
            doubts.append("the budget ended before other patches were ruled out")
        if await passes_unpatched(draft, self.lab):
            doubts.append("the failed cases also pass when they are run again unpatched")
        if self.round_trip and await changes_on_the_way(draft, self.round_trip, self.lab):
            doubts.append(
                "as the platform is given it, the patch could not be shown to do the same"
            )
        verdict, reason = verdict_of(draft, doubts)
        return {
            "verdict": verdict,
            "reason": reason,
            "workflow": draft.candidates[0].workflow,
            "patch": draft.patch,
            "needs_person": reasons_for_a_person(draft),
            "rivals": [one.patch for one in rivals],
            "cases": proof.reports,
        }

    def _report(self, verdict: Any, reason: str, **found: Any) -> RepairReport:
        known = {"workflow": self.root.version.main.name, "diagnosis": self.diagnosis}
        spent = {"trials": self.lab.trials, "usage": self.lab.usage}
        return RepairReport(verdict=verdict, reason=reason, **(known | spent | found))

    async def _propose(self, draft: Draft) -> list[tuple[Candidate, Screen]]:
        proposed = []
        for scene in self._scenes(draft):
            candidates = await candidates_for(scene)
            screen = Screen(scene, candidates, self.lab)
            proposed += [(candidate, screen) for candidate in candidates]
        return sorted(proposed, key=lambda pair: pair[0].turn)

    def _scenes(self, draft: Draft) -> list[Scene]:
        """One for each workflow that took part. A patch stays within one of them."""
        workflows, main = draft.version.workflows, draft.version.main.name
        rounds = [r for pair in draft.outcomes.items() for r in rounds_of(workflows, main, *pair)]
        names = [one.workflow for one in draft.candidates or rounds]
        diagnosis = self.diagnosis if self.use_diagnosis else None
        if diagnosis and draft.parent and draft.at_fault:
            outcome = draft.outcomes[min(draft.at_fault)]
            diagnosis = diagnose(self._trace(draft, outcome), **self._evidence(draft, outcome))
        return [
            Scene(
                workflows[name],
                [one for one in rounds if one.workflow == name],
                draft.at_fault,
                draft.passing,
                diagnosis,
                self.models,
                self.previous if name == main else None,
                self.is_outage_over,
            )
            for name in dict.fromkeys(names)
        ]

    async def _first_diagnosis(self, first: Outcome) -> Diagnosis:
        root, adviser = self.root, self.adviser
        return await refine(
            self._trace(root, first),
            called=root.version.called,
            logs=first.past.logs or [first.log],
            run_trial=self.lab.counted,
            chat=adviser.chat if adviser else None,
            model=adviser.model if adviser else None,
            **self._evidence(root, first),
        )

    def _evidence(self, draft: Draft, outcome: Outcome) -> dict[str, Any]:
        others = (draft.outcomes[case] for case in sorted(working_set(draft)))
        return {
            "workflow": draft.version.main,
            "profile": self.profile,
            "others": [self._trace(draft, one) for one in others if one is not outcome],
            "previous": self.previous,
            "precedents": [one for one in self.experience.precedents if one.count],
        }

    def _trace(self, draft: Draft, outcome: Outcome) -> Trace:
        return trace_of(outcome.log, draft.version.main, draft.version.called)


def _best_first(search: Search) -> list[Draft]:
    drafts = [one for one in search.drafts if is_credible(one) and is_worth_a_part(one)]
    return [
        one for one in sorted(drafts, key=lambda one: (-len(one.fixed), rank(one))) if one.is_valid
    ]


def _unrepaired(first: Outcome, searches: list[Search]) -> str:
    homeless = [pair for search in searches for pair in search.homeless if not pair[0].at_fault]
    if not homeless:
        return why_unrepaired(first)
    draft, why = min(homeless, key=lambda pair: pair[0].cost)
    return (
        f"a patch may fit ({draft.patch.summary}), but the platform cannot express it: {why}; "
        "make that change by hand, or `mendflow import` the file and repair the workflow"
    )


def _healthy(root: Draft) -> str:
    reason = f"none of the {len(root.outcomes)} cases failed"
    if undecided := sum(bool(one.undecided) for one in root.outcomes.values()):
        return f"{reason}, though {undecided} have checks that it would take an effect to decide"
    return reason
