"""Makes candidates from moves and races them on the cases, dropping the hopeless early."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from pydantic import ValidationError

from mendflow.model.base import MendflowError
from mendflow.model.optimization import ChangeKind, SearchOptions
from mendflow.model.steps import ChatStep
from mendflow.model.validation import problems_of
from mendflow.model.values import as_text
from mendflow.model.workflow import Workflow, walk
from mendflow.optimization.candidates import Candidate, Move
from mendflow.optimization.lab import Lab, all_of, key_of
from mendflow.optimization.merit import Comparison, merit
from mendflow.optimization.order import Order, in_order
from mendflow.optimization.rewriting import Sheet
from mendflow.optimization.runs import Run
from mendflow.optimization.scoring import Scorer
from mendflow.optimization.splits import Split
from mendflow.optimization.statistics import luck
from mendflow.optimization.unscored import Survey, survey
from mendflow.repair import RecordedCase
from mendflow.repair.guards import forbidden

_FIRST_HEAT, _LARGEST_HEAT = 4, 32
_WRONG_ANOTHER_WAY = "it is mostly wrong, only in another way"
_STRUCTURAL = ("prune", "merge", "skip")


class Arena:
    def __init__(
        self,
        workflow: Workflow,
        cases: Split,
        scorer: Scorer,
        options: SearchOptions,
        progress: Callable[[str], None],
    ) -> None:
        self.original = Candidate(0, workflow)
        self.candidates = [self.original]
        self.cases, self.scorer, self.options, self.progress = cases, scorer, options, progress
        self.lab: Lab = scorer.lab
        self.survey = Survey()
        self._by_text = {as_text(workflow.as_written()): self.original}

    async def open(self) -> None:
        """Runs the original, and sets aside the cases on which it met an outage."""
        train, validation, test = self.cases
        await self.run(self.original, train[:1])
        runs = await self.run(self.original, [*train, *validation])
        spoiled = {key_of(run.task): run for run in runs if run.met_an_outage}
        train, validation = (
            [case for case in part if key_of(case.task) not in spoiled] for part in self.cases[:2]
        )
        if not train or not validation or len(spoiled) > len(runs) / 2:
            failures = (e.failure for e in spoiled.popitem()[1].state.executions.values())
            said = next((f"{one.step}: {one.message}" for one in failures if one), "an outage")
            raise MendflowError(f"the workflow cannot be measured as things stand: {said}")
        self.cases = Split(train, validation, test)
        self.original.runs = {k: run for k, run in self.original.runs.items() if k not in spoiled}
        self.survey = survey(self.original.workflow, runs)

    async def run(self, candidate: Candidate, cases: Sequence[RecordedCase]) -> list[Run]:
        async def one(case: RecordedCase) -> Run:
            if (key := key_of(case.task)) not in candidate.runs:
                candidate.runs[key] = await self.trial(candidate, case)
            return candidate.runs[key]

        return await all_of(map(one, cases))

    async def trial(self, candidate: Candidate, case: RecordedCase, draw: str = "") -> Run:
        run = await self.lab.run(candidate.workflow, case, candidate.aliases, draw=draw)
        return await self.scorer.score(run)

    def made(self, workflow: Workflow, moves: Iterable[Move]) -> Workflow | None:
        """None if a move does not fit, or the result is not one that a patch may give."""
        for move in moves:
            changed = None
            with suppress(KeyError, ValidationError):
                move.make(sheet := Sheet(workflow))
                if not problems_of(sheet.workflow()):
                    changed = in_order(Order(workflow, self.survey.reads), sheet, self.survey.reads)
            if changed is None or forbidden(*_without_copies(workflow, changed, move)):
                return None
            workflow = changed
        return workflow

    def allows(self, kind: ChangeKind) -> bool:
        return self.options.only is None or kind in self.options.only

    def breed(
        self, parent: Candidate, move: Move, *, whatever_its_kind: bool = False
    ) -> Candidate | None:
        is_allowed = whatever_its_kind or self.allows(move.kind)
        workflow = self.made(parent.workflow, [move]) if is_allowed else None
        if workflow is None:
            return None
        if (text := as_text(workflow.as_written())) not in self._by_text:
            self._by_text[text] = Candidate(len(self.candidates), workflow, parent, move)
            self.candidates.append(self._by_text[text])
        return self._by_text[text]

    def fair_cases(self, *candidates: Candidate) -> list[RecordedCase]:
        """Those that none of them was made from."""
        fitted = frozenset[str]().union(*(one.fitted for one in candidates))
        train = (case for case in self.cases.train if key_of(case.task) not in fitted)
        return [*self.cases.validation, *train]

    def versus(self, old: Candidate, new: Candidate, cases: Sequence[RecordedCase]) -> Comparison:
        keys = [key_of(case.task) for case in cases]
        return Comparison([(old.runs[key], new.runs[key]) for key in keys])

    async def beats(self, candidate: Candidate, best: Candidate) -> bool:
        """Tries it on more and more cases, as long as it may still turn out the better one."""
        if candidate in best.lineage or not all(self.allows(one.kind) for one in candidate.moves):
            return False
        assert candidate.move is not None
        cases, done = self.fair_cases(candidate, best), 0
        self.progress(
            f"candidate {candidate.number}: {candidate.move.summary} "
            f"({self.lab.purse.calls:,} of {self.options.budget.calls:,} calls used)"
        )
        candidate.dropped = "the budget ran out"
        while done < len(cases):
            done += min(max(done, _FIRST_HEAT), _LARGEST_HEAT)
            heat = cases[:done]
            await self.run(candidate, heat)
            await self.run(best, heat)
            step = self.versus(best, candidate, heat)
            if why := self._deviation(candidate, step):
                candidate.dropped, candidate.deviates = why, True
                return False
            if why := self._hopeless(step, len(cases)):
                candidate.dropped = why
                return False
        candidate.dropped = _WRONG_ANOTHER_WAY if _is_only_wrong_another_way(step) else ""
        return not candidate.dropped and self._is_better(candidate, best, cases)

    def _is_better(self, new: Candidate, best: Candidate, cases: Sequence[RecordedCase]) -> bool:
        """By the objective, against the original; and a dearer one by more than luck."""
        objective, step = self.options.objective, self.versus(best, new, cases)
        own, other = (
            merit(self.versus(self.original, one, cases), objective, 0) for one in (new, best)
        )
        is_earned = step.is_thriftier or step.sure_gain(1) > 0 or objective.aim == "latency"
        return own > other and (is_earned or other < -1)

    def _hopeless(self, step: Comparison, total: int) -> str:
        seen, objective = len(step.pairs), self.options.objective
        if seen >= total:
            return ""
        wrong = sum(1 - old.score for old, _ in step.pairs)
        best_case = step.gain + luck(step.gains)
        if step.gain < 0 and best_case < -objective.within:
            return f"it lost {-step.gain * 100:.0f} points on the first {seen} cases"
        is_dearer = not step.is_thriftier and (objective.aim != "latency" or step.latency >= 1)
        if is_dearer and wrong >= 4 and step.gain <= 0:
            return f"it saved nothing and gained nothing on the first {seen} cases"
        return ""

    def _deviation(self, candidate: Candidate, step: Comparison) -> str:
        assert candidate.move is not None
        by_checks = candidate.move.kind not in _STRUCTURAL
        for old, new in step.pairs:
            measured = self.scorer.measured(old, by_checks=by_checks)
            if why := self.survey.deviation(old, new, measured, candidate.stand_ins):
                return why
        return ""


def _is_only_wrong_another_way(step: Comparison) -> bool:
    """Where a workflow scores next to nothing, doing nothing would be as good, and cheaper."""
    moved = sum(old.outputs != new.outputs and not old.score for old, new in step.pairs)
    return step.sure_gain(1) <= 0 and moved > len(step.pairs) / 2


def _without_copies(
    before: Workflow, after: Workflow, move: Move
) -> tuple[Workflow, Workflow, list[str]]:
    """For repair's guard, to which the checks that a copy of a step inherits would be new ones.

    `order.py` answers for an approval's edges.
    """
    sheet = Sheet(after)
    for name, step in walk(before.steps):
        if step.kind == "approval":
            sheet[name]["after"] = Sheet(before)[name].get("after")
    for name in move.aliases:
        with suppress(KeyError):
            sheet[name].pop("checks", None)
    steps = [step for _, step in walk(after.steps) if isinstance(step, ChatStep)]
    models = [model for step in steps for model in (step.model, *step.fallbacks)]
    return before, sheet.workflow(), models
