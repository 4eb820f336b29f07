"""Runs the repairer on a broken case, and has its patch examined."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.faults.bench import Bench, Setting
from benchmarks.faults.cases import SEEN_TASKS, Broken
from benchmarks.faults.corpus import run_all
from benchmarks.faults.diagnosing import Mark, profile_of
from benchmarks.faults.examiner import Examiner, finish_failed_runs, repeated
from benchmarks.faults.scripted_model import MODELS
from mendflow.engine.state import RunState
from mendflow.engine.trial import run_trial
from mendflow.model.patch import Patch, PatchError
from mendflow.model.problems import errors_among
from mendflow.model.repair import Experience, RepairBudget, RepairReport
from mendflow.model.validation import problems_of
from mendflow.model.workflow import Workflow
from mendflow.repair import RecordedCase, repair

# Shorter than the product's default, so that the whole split takes minutes.
BUDGET = RepairBudget(seconds=10)


@dataclass(frozen=True)
class Repair:
    case: Broken
    report: RepairReport
    seconds: float
    objection: str | None
    effects_in_trials: int
    effects_repeated: int

    @property
    def is_right(self) -> bool:
        return self.objection is None

    @property
    def is_verified(self) -> bool:
        return self.report.verdict == "verified"

    @property
    def mark(self) -> Mark:
        return Mark(self.case, self.report.diagnosis.step, self.report.diagnosis.cause)


async def attempt_repair(
    case: Broken, setting: Setting, examiner: Examiner, bench: Bench, pool: Experience | None = None
) -> Repair:
    stage = case.stage(bench.sandbox)
    logs = await run_all(stage, case.tasks) if setting.logs else []
    recorded = [RecordedCase(task, logs[n : n + 1]) for n, task in enumerate(case.tasks)]
    if setting.history:
        earlier = case.history[-SEEN_TASKS:]
        recorded += [RecordedCase(RunState.of(log).admitted.task, [log]) for log in earlier]
    profile = profile_of(case.subject, case.history) if setting.history else None
    made, started = list(stage.ledger), time.perf_counter()
    report = await repair(
        case.workflow,
        recorded,
        partial(run_trial, runtime=stage.runtime),
        profile=profile,
        previous=case.previous if setting.previous else None,
        called=case.called,
        experience=pool,
        models=MODELS,
        budget=BUDGET,
        use_diagnosis=setting.diagnosis,
        use_assessment=setting.assessment,
    )
    seconds, in_trials = time.perf_counter() - started, len(stage.ledger) - len(made)
    if report.patch is None:
        return Repair(case, report, seconds, report.reason, in_trials, 0)
    patched = {report.workflow: report.patch.apply(case.workflows[report.workflow])}
    healed = case.stage(bench.quick_sandbox, patched)
    await finish_failed_runs(healed, logs)
    objection = await examiner.objection(case, patched)
    return Repair(case, report, seconds, objection, in_trials, repeated(made + healed.ledger))


async def assessed(repair: Repair, examiner: Examiner) -> list[tuple[bool, bool]]:
    """For each reported attempt: whether it was rejected, and whether it is wrong."""
    judged = []
    for attempt in repair.report.attempts:
        versions = _applications(attempt.patch, repair.case)
        right = [await examiner.objection(repair.case, one) is None for one in versions]
        judged.append((attempt.outcome == "rejected", not any(right)))
    return judged


def _applications(patch: Patch, case: Broken) -> Iterator[dict[str, Workflow]]:
    """An attempt does not say which workflow it is for, so each that it fits is tried."""
    for name, workflow in case.workflows.items():
        try:
            patched = patch.apply(workflow)
        except PatchError:
            continue
        if not errors_among(problems_of(patched)):
            yield {name: patched}
