"""Scores diagnosis: does it name the step and the cause that were injected?"""

import statistics
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.faults.bench import SETTINGS, Bench, Setting, naming, print_table, progress, share
from benchmarks.faults.cases import Broken
from benchmarks.faults.corpus import Log, Subject, passed, run_all
from benchmarks.faults.long_trace import time_long_trace
from mendflow.diagnosis import SOURCES, Profile, precedent_of, refine, trace_of
from mendflow.engine.state import RunState
from mendflow.engine.trial import run_trial
from mendflow.local import result_of
from mendflow.model.diagnosis import Diagnosis, Precedent, Source
from mendflow.model.trace import Trace


@dataclass(frozen=True)
class Mark:
    case: Broken
    step: str | None
    cause: str | None = None

    @property
    def has_step(self) -> bool:
        """Of two faults, either counts."""
        return any(fault.truth.step == self.step for fault in self.case.faults)

    @property
    def has_cause(self) -> bool:
        """Of two faults, only the one at the step that was named, if that is either."""
        at_step = [fault for fault in self.case.faults if fault.truth.step == self.step]
        return any(fault.truth.cause == self.cause for fault in at_step or self.case.faults)


def profile_of(subject: Subject, logs: Sequence[Log]) -> Profile:
    profile = Profile()
    for log in logs:
        profile.learn(trace_of(log, subject.workflows[subject.name], subject.workflows))
    return profile


class _Incident:
    """A broken case after its tasks have run. The first failure is the one to diagnose."""

    def __init__(self, case: Broken, logs: list[Log], profile: Profile, bench: Bench) -> None:
        self.case = case
        self._bench = bench
        self._profile = profile
        self._log = next(log for log in logs if not passed(log))
        self.trace = self._trace_of(self._log)
        self._others = [self._trace_of(log) for log in logs if log is not self._log]

    async def diagnosis(
        self, setting: Setting, without: Collection[Source] = (), pool: Sequence[Precedent] = ()
    ) -> Diagnosis:
        case = self.case
        stage = case.stage(self._bench.quick_sandbox)
        diagnosis = await refine(
            self.trace,
            workflow=case.workflow,
            called=case.called,
            logs=[self._log],
            run_trial=partial(run_trial, runtime=stage.runtime),
            profile=self._profile if setting.history else None,
            others=self._others,
            previous=case.previous if setting.previous else None,
            precedents=pool,
            without=without,
        )
        if stage.ledger:
            raise SystemExit(f"diagnosing {case.name} made an effect: {stage.ledger[0]}")
        return diagnosis

    async def mark(
        self, setting: Setting, without: Collection[Source] = (), pool: Sequence[Precedent] = ()
    ) -> Mark:
        with naming(self.case):
            diagnosis = await self.diagnosis(setting, without, pool)
        return Mark(self.case, diagnosis.step, diagnosis.cause)

    def step_that_raised(self) -> Mark:
        """If a check of the outputs failed, the last step."""
        error = result_of(self._log).error
        if error and error.step:
            return self._at(error.step)
        return self.last_step() if self.is_silent else Mark(self.case, None)

    def last_step(self) -> Mark:
        executions = RunState.of(self._log).executions.values()
        ran = [one for one in executions if one.status in ("succeeded", "failed")]
        return self._at(max(ran, key=lambda one: one.last_event).path if ran else "")

    def _at(self, path: str) -> Mark:
        # An agent's turns count as the agent.
        names = [part.partition("[")[0] for part in path.split(".")]
        own = [name for name in names if name not in ("model", "tool")]
        return Mark(self.case, own[-1])

    def _trace_of(self, log: Log) -> Trace:
        return trace_of(log, self.case.workflow, self.case.called)

    @property
    def is_silent(self) -> bool:
        error = result_of(self._log).error
        return error is not None and error.type == "check"

    def precedents(self) -> list[Precedent]:
        if len(self.case.faults) > 1:
            return []
        return [precedent_of(self.trace, *self.case.faults[0].truth)]


async def measure_diagnosis(bench: Bench) -> None:
    incidents = await _incidents(bench)
    marks: dict[str, list[Mark]] = defaultdict(list)
    seconds = []
    for incident in progress("diagnosing", incidents):
        for name, setting in bench.settings.items():
            started = time.perf_counter()
            marks[name].append(await incident.mark(setting))
            seconds.append(time.perf_counter() - started)
    if bench.show_misses:
        _print_misses(marks)
    _print_accuracy(incidents, marks)
    print(f"\nMedian time for a diagnosis, with its trials: {statistics.median(seconds):.3f} s")
    milliseconds = await time_long_trace(bench.quick_sandbox) * 1000
    print(f"Median time for a 50-step trace, trials aside: {milliseconds:.1f} ms")
    if bench.ablations:
        await _print_ablations(incidents, marks)


async def _incidents(bench: Bench) -> list[_Incident]:
    incidents, profiles = [], {}
    for case in await bench.cases():
        if case.subject not in profiles:
            profiles[case.subject] = profile_of(case.subject, case.history)
        logs = await run_all(case.stage(bench.quick_sandbox), case.tasks)
        incidents.append(_Incident(case, logs, profiles[case.subject], bench))
    return incidents


def _accuracy(marks: Sequence[Mark]) -> list[str]:
    return [share(mark.has_step for mark in marks), share(mark.has_cause for mark in marks)]


def _columns(settings: Iterable[str]) -> list[str]:
    return [column for setting in settings for column in (f"{setting}: step", "cause")]


def _print_accuracy(incidents: list[_Incident], marks: dict[str, list[Mark]]) -> None:
    groups: dict[str, list[int]] = defaultdict(list)
    for number, incident in sorted(enumerate(incidents), key=lambda pair: pair[1].case.group):
        groups[incident.case.group].append(number)
    everyone = list(range(len(incidents)))
    groups["(no step raised)"] = [n for n in everyone if incidents[n].is_silent]
    groups["(the workflow's fault)"] = [n for n in everyone if incidents[n].case.is_the_workflows]
    groups["ALL"] = everyone
    rows = [
        [
            group,
            len(members),
            *(cell for given in marks.values() for cell in _accuracy([given[n] for n in members])),
            share(incidents[n].step_that_raised().has_step for n in members),
            share(incidents[n].last_step().has_step for n in members),
        ]
        for group, members in groups.items()
    ]
    header = ["true cause", "cases", *_columns(marks), "step that raised", "last step"]
    print_table("Diagnosis, with no model and an empty experience pool", header, rows)


async def _print_ablations(incidents: list[_Incident], marks: dict[str, list[Mark]]) -> None:
    rows = [["everything", *(cell for given in marks.values() for cell in _accuracy(given))]]
    sources = [source for source in SOURCES if source not in ("model", "precedents")]
    for source in progress("ablating", sources):
        rows.append([f"without {source}"])
        for name in marks:
            rows[-1] += _accuracy([await one.mark(SETTINGS[name], [source]) for one in incidents])
    known = [(one.case.subject, found) for one in incidents for found in one.precedents()]
    rows.append(["with the true labels of the other workflows as precedents"])
    for name in marks:
        helped = [
            await one.mark(
                SETTINGS[name], pool=[p for subject, p in known if subject != one.case.subject]
            )
            for one in incidents
        ]
        rows[-1] += _accuracy(helped)
    print_table("Each source of evidence", ["evidence", *_columns(marks)], rows)


def _print_misses(marks: dict[str, list[Mark]]) -> None:
    for given in zip(*marks.values(), strict=True):
        wrong = [
            f"    {setting}: {mark.step} {mark.cause}"
            for setting, mark in zip(marks, given, strict=True)
            if not (mark.has_step and mark.has_cause)
        ]
        if wrong:
            print(given[0].case, *wrong, sep="\n")
