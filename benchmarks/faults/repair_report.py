"""Scores repair: in each setting, beside the baselines, and with parts of it turned off."""

import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import get_args

from benchmarks.faults.bench import (
    SETTINGS,
    Bench,
    Setting,
    count_of,
    naming,
    print_table,
    progress,
    share,
)
from benchmarks.faults.cases import Broken
from benchmarks.faults.corpus import Subject
from benchmarks.faults.examiner import UNSEEN_TASKS, Examiner
from benchmarks.faults.repairing import BUDGET, Repair, assessed, attempt_repair
from mendflow.model.repair import Experience, Verdict

ABLATIONS = {
    "without diagnosis": Setting(diagnosis=False),
    "without assessment": Setting(assessment=False),
    "no effect on record": Setting(logs=False),
}

Results = Mapping[str, Sequence[Repair]]


async def measure_repair(bench: Bench) -> None:
    cases = await bench.cases()
    examiners = {
        subject: await Examiner.of(subject, bench.quick_sandbox, bench.seed)
        for subject in dict.fromkeys(case.subject for case in cases)
    }

    async def repair_all(
        name: str, setting: Setting, pools: Mapping[Subject, Experience] | None = None
    ) -> list[Repair]:
        repairs = []
        for case in progress(f"repairing ({name})", cases):
            pool = pools[case.subject] if pools else None
            with naming(case):
                repairs.append(
                    await attempt_repair(case, setting, examiners[case.subject], bench, pool)
                )
            if bench.show_misses and name in SETTINGS:
                _print_miss(name, repairs[-1])
        return repairs

    results = {name: await repair_all(name, setting) for name, setting in bench.settings.items()}
    print(
        f"\nA patch is right if it gives the healthy workflow's outputs and effects on "
        f"{UNSEEN_TASKS} unseen tasks. The search has no model and {BUDGET.seconds:g} s. "
        "Undoing a version makes edits trivial, so quote the figures without `previous`."
    )
    _print_by_cause(results)
    _print_figures("Repair", results)
    await _print_retries(cases, examiners)
    if bench.ablations:
        cold = results.get("cold") or await repair_all("cold", Setting())
        varied = {name: await repair_all(name, setting) for name, setting in ABLATIONS.items()}
        pools = {subject: _learned_elsewhere(subject, cold) for subject in examiners}
        varied["other workflows' experience"] = await repair_all("with a pool", Setting(), pools)
        _print_figures("Ablations, all of them cold", {"everything": cold, **varied})
        await _print_assessment(cold, examiners)


def _learned_elsewhere(subject: Subject, repairs: Sequence[Repair]) -> Experience:
    lessons = (one.report.learned for one in repairs if one.case.subject != subject)
    return reduce(Experience.merged, lessons, Experience())


def _own(repairs: Sequence[Repair]) -> list[Repair]:
    return [one for one in repairs if one.case.is_the_workflows]


def _middle(figures: Sequence[float], form: str) -> str:
    return format(statistics.median(figures), form) if figures else "-"


def _mean(figures: Sequence[float]) -> str:
    return f"{statistics.mean(figures):.1f}" if figures else "-"


def _verdicts(repairs: Sequence[Repair]) -> str:
    counts = Counter(one.report.verdict for one in _own(repairs))
    return "/".join(str(counts[verdict]) for verdict in get_args(Verdict))


_FIGURES: dict[str, Callable[[Sequence[Repair]], object]] = {
    "repaired": lambda rs: count_of(r.is_right for r in _own(rs)),
    "repaired and verified": lambda rs: count_of(r.is_right and r.is_verified for r in _own(rs)),
    "verified but wrong": lambda rs: count_of(not r.is_right for r in rs if r.is_verified),
    "/".join(get_args(Verdict)): _verdicts,
    "patched, not the workflow's fault": lambda rs: count_of(
        r.report.patch is not None for r in rs if not r.case.is_the_workflows
    ),
    "effects made by trials": lambda rs: sum(r.effects_in_trials for r in rs),
    "effects repeated by finishing": lambda rs: sum(r.effects_repeated for r in rs),
    "median seconds": lambda rs: _middle([r.seconds for r in _own(rs)], ".2f"),
    "mean trials": lambda rs: _mean([r.report.trials.total for r in _own(rs)]),
    "first diagnosis: step": lambda rs: share(r.mark.has_step for r in rs),
    "first diagnosis: cause": lambda rs: share(r.mark.has_cause for r in rs),
}


def _print_figures(title: str, results: Results) -> None:
    rows = [[name, *map(figure, results.values())] for name, figure in _FIGURES.items()]
    print_table(title, ["", *results], rows)


def _print_by_cause(results: Results) -> None:
    sizes = Counter(one.case.group for one in _own(next(iter(results.values()))))
    rows = [
        [group, size]
        + [share(r.is_right for r in rs if r.case.group == group) for rs in results.values()]
        for group, size in sorted(sizes.items())
    ]
    print_table("Repaired, by cause", ["true cause", "cases", *results], rows)


async def _print_retries(cases: Sequence[Broken], examiners: Mapping[Subject, Examiner]) -> None:
    own = [case for case in cases if case.is_the_workflows]
    cured = [await examiners[c.subject].yields_to_retries(c) for c in progress("retrying", own)]
    print(f"\nBaseline, cured by retries alone: {count_of(cured)}")


async def _print_assessment(
    repairs: Sequence[Repair], examiners: Mapping[Subject, Examiner]
) -> None:
    # With two faults, a patch may be a right first half and still fail.
    single = [one for one in _own(repairs) if len(one.case.faults) == 1]
    judged = []
    for one in progress("examining attempts", single):
        judged += await assessed(one, examiners[one.case.subject])
    print("\nAssessment, over the attempts that repairs report; a rejected patch is the positive.")
    print(f"Precision: {count_of(wrong for rejected, wrong in judged if rejected)}")
    print(f"Recall: {count_of(rejected for rejected, wrong in judged if wrong)}")


def _print_miss(setting: str, repair: Repair) -> None:
    case, report = repair.case, repair.report
    as_it_should_be = repair.is_right if case.is_the_workflows else report.patch is None
    if as_it_should_be and not repair.effects_in_trials + repair.effects_repeated:
        return
    verdict = "VERIFIED BUT WRONG" if repair.is_verified else report.verdict
    print(f"{case}\n    {setting}: {verdict} in {repair.seconds:.1f} s; {repair.objection}")
    print(f"    diagnosed: {report.diagnosis.step} {report.diagnosis.cause}")
    for edit in report.patch.edits if report.patch else ():
        print(f"    {edit.operator} {'.'.join(map(str, edit.target))}: {edit.content!r}")
