"""Optimizes a workflow: deals the cases, searches, tests the result and gathers evidence."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import get_args

from mendflow.engine.recording import request_key
from mendflow.engine.trial import TrialRunner
from mendflow.model.checkpoint import Checkpoint
from mendflow.model.optimization import (
    Ablation,
    ChangeKind,
    Credit,
    Optimization,
    Robustness,
    SearchOptions,
    Splits,
    Spread,
)
from mendflow.model.report_card import ReportCard
from mendflow.model.settings import ModelSettings
from mendflow.model.steps import ChatStep
from mendflow.model.workflow import Workflow, walk
from mendflow.optimization.arena import Arena
from mendflow.optimization.baseline import baseline_card
from mendflow.optimization.credit import ablations, credits
from mendflow.optimization.figures import figures_of, gain_of, tried
from mendflow.optimization.lab import Lab, Save, key_of
from mendflow.optimization.purse import OutOfBudgetError
from mendflow.optimization.rewriting import patch_between
from mendflow.optimization.robustness import Stresses
from mendflow.optimization.scoring import Metric, Scorer
from mendflow.optimization.search import Search
from mendflow.optimization.splits import split
from mendflow.optimization.tally import tally
from mendflow.optimization.tuning import Ladder
from mendflow.optimization.verdict import Verdict, decide
from mendflow.optimization.wording import notes_on, reason_for
from mendflow.repair import RecordedCase

# Kept back from the search, for the test cases and then the evidence.
_RESERVED = 0.25
_PASSES_OVER_THE_CASES, _ALWAYS_USED, _MOST_CASES = 5, 10, 2_000


@dataclass
class _Evidence:
    credit: list[Credit] = field(default_factory=list)
    ablations: list[Ablation] = field(default_factory=list)
    robustness: list[Robustness] = field(default_factory=list)
    spread: Spread | None = None


async def optimize(
    workflow: Workflow,
    cases: Sequence[RecordedCase],
    trials: TrialRunner,
    *,
    options: SearchOptions | None = None,
    models: Mapping[str, ModelSettings] | None = None,
    metric: Metric | None = None,
    checkpoint: Checkpoint | None = None,
    save: Save | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> ReportCard:
    """The card's `optimization.patch` gives the better workflow, if there is one."""
    options = options or SearchOptions()
    parts = split(cases, _affordable(workflow, options), options.seed)
    lab = Lab(trials, options, resumable(checkpoint, workflow, cases), save)
    for case in (case for part in parts for case in part):
        lab.study(case)
    arena = Arena(workflow, parts, Scorer(workflow, options, lab, metric), options, progress)
    ladder, evidence = Ladder(workflow, models or {}), _Evidence()
    search, verdict = Search(arena, ladder), Verdict(arena.original, [], [])
    stages = _Stages(lab, options.budget.seconds)
    try:
        async with stages.stage("search", _RESERVED):
            progress(f"trying the original on {len(parts.train) + len(parts.validation)} cases")
            await arena.open()
            await search.run()
        async with stages.stage("test"):
            await decide(arena, search.best, verdict)
        if verdict.before and arena.survey.ran:
            async with stages.stage("evidence"):
                await _gather(arena, verdict, evidence)
    finally:
        await asyncio.shield(lab.save())
    chosen, counts = verdict.chosen, [len(part) for part in arena.cases]
    confidence = 1 - 0.05 / max(verdict.looks, 1)
    candidates = tried(arena.candidates, chosen)
    counted = {"candidates": len(candidates[1:])}
    counted["dropped_early"] = sum(one.status == "dropped" for one in candidates)
    summary = "; ".join(move.summary for move in chosen.moves)
    sources = arena.scorer.sources(cases)
    found = Optimization(
        outcome="improved" if chosen.moves else "unchanged",
        reason=reason_for(verdict, search.best, stages.cut, confidence),
        stopped="budget" if stages.cut - {"evidence"} else "finished",
        options=options,
        quality_from=sources,
        may_change=[kind for kind in get_args(ChangeKind) if arena.allows(kind)],
        permitted_models=ladder.models,
        splits=Splits(
            **dict(zip(("train", "validation", "test"), counts, strict=True)),
            unused=len(cases) - sum(counts),
            test_looks=verdict.looks,
            confidence=confidence,
        ),
        changes=[move.change for move in chosen.moves],
        patch=patch_between(workflow, chosen.workflow, summary) if chosen.moves else None,
        before=figures_of(verdict.before) if verdict.before else None,
        after=figures_of(verdict.after) if verdict.after else None,
        gain=gain_of(verdict.versus, confidence) if chosen.moves else None,
        candidates=candidates,
        offline=lab.offline().model_copy(update=counted),
        notes=[*search.notes, *notes_on(arena, ladder, sources, stages.cut)],
        **vars(evidence),
    )
    card = baseline_card(chosen.workflow, None, tally(verdict.after))
    graph = card.graph.model_copy(update={"edits": len(chosen.moves)})
    return card.model_copy(update={"optimization": found, "graph": graph})


def resumable(
    checkpoint: Checkpoint | None, workflow: Workflow, cases: Sequence[RecordedCase]
) -> Checkpoint:
    """That checkpoint if it is of this workflow and these cases, and otherwise a fresh one."""
    search = request_key([workflow.as_written(), sorted(key_of(case.task) for case in cases)])
    return checkpoint if checkpoint and checkpoint.search == search else Checkpoint(search=search)


def _affordable(workflow: Workflow, options: SearchOptions) -> int:
    """How many cases leave the budget room for a search."""
    calls = sum(isinstance(step, ChatStep) for _, step in walk(workflow.steps)) + bool(
        options.judge
    )
    most = options.budget.calls // (_PASSES_OVER_THE_CASES * calls) if calls else _MOST_CASES
    return min(max(most, _ALWAYS_USED), _MOST_CASES)


class _Stages:
    def __init__(self, lab: Lab, seconds: float) -> None:
        self.cut: set[str] = set()
        """Those that the budget ended."""
        self._lab, self._seconds = lab, seconds
        self._started = asyncio.get_running_loop().time()

    @asynccontextmanager
    async def stage(self, name: str, reserved: float = 0) -> AsyncIterator[None]:
        self._lab.purse.reserved = reserved
        try:
            async with asyncio.timeout_at(self._started + self._seconds * (1 - reserved)) as limit:
                yield
        except (OutOfBudgetError, TimeoutError) as error:
            if isinstance(error, TimeoutError) and not limit.expired():
                raise
            self.cut.add(name)


async def _gather(arena: Arena, verdict: Verdict, evidence: _Evidence) -> None:
    """What is mostly replayed comes first, in case the budget ends."""
    async for ablation in ablations(arena, verdict):
        evidence.ablations.append(ablation)
    async for credit in credits(arena):
        evidence.credit.append(credit)
    stresses = Stresses(arena, verdict)
    async for robustness in stresses.all():
        evidence.robustness.append(robustness)
    evidence.spread = await stresses.spread()
