"""Scores drift warnings: none on healthy runs, and some when a fault lets runs succeed."""

from benchmarks.faults.bench import Bench, count_of, progress
from benchmarks.faults.corpus import Subject, passed, run_all
from mendflow.diagnosis import Profile, trace_of

HEALTHY_RUNS = 200
WARM_UP_RUNS = 30


async def measure_drift(bench: Bench) -> None:
    warned: dict[Subject, list[bool]] = {}
    profiles: dict[Subject, Profile] = {}
    for subject in progress("running healthy workflows", bench.subjects()):
        profiles[subject] = Profile()
        warned[subject] = await _false_warnings(subject, profiles[subject], bench)
    print("\nEach run is judged by the runs before it, and then learned from.")
    print(f"False warnings on healthy runs: {count_of(w for ws in warned.values() for w in ws)}")
    later = (warning for warnings in warned.values() for warning in warnings[WARM_UP_RUNS:])
    print(f"The same, after each workflow's first {WARM_UP_RUNS}: {count_of(later)}")

    # A detector that never warns would be perfect by the figures above.
    noticed = []
    for case in progress("running broken workflows", await bench.cases()):
        if all(fault.upset and fault.upset.change for fault in case.faults):
            tasks = [task.model_copy(update={"expected": None}) for task in case.tasks]
            logs = await run_all(case.stage(bench.quick_sandbox), tasks)
            if all(map(passed, logs)):
                traces = (trace_of(log, case.workflow, case.called) for log in logs)
                noticed.append(any(profiles[case.subject].drift(trace) for trace in traces))
                if bench.show_misses and not noticed[-1]:
                    print(f"no warning for {case}")
    print(f"Upstream changes that fail no run, noticed within a dozen runs: {count_of(noticed)}")


async def _false_warnings(subject: Subject, profile: Profile, bench: Bench) -> list[bool]:
    tasks = subject.tasks("healthy", HEALTHY_RUNS, bench.seed)
    warned = []
    for number, log in enumerate(await run_all(subject.stage(bench.quick_sandbox), tasks)):
        trace = trace_of(log, subject.workflows[subject.name], subject.workflows)
        evidence = profile.drift(trace)
        warned.append(bool(evidence))
        if evidence and bench.show_misses:
            print(f"{subject.name}, run {number}: {evidence[0].text}")
        profile.learn(trace)
    return warned
