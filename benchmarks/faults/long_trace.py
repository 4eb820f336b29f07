"""Times the diagnosis of a run of 50 steps, whose fault is silent and lies in the middle."""

import statistics
import time

from benchmarks.faults.corpus import run_all, with_expected
from benchmarks.faults.stage import Stage
from benchmarks.faults.world import World
from mendflow.diagnosis import Profile, diagnose, trace_of
from mendflow.engine.ports import Sandbox
from mendflow.model.messages import Task
from mendflow.model.workflow import Workflow

STEPS = 50
RUNS = 30
REPEATS = 9


async def time_long_trace(sandbox: Sandbox) -> float:
    """The median seconds from a log to its diagnosis, given a profile and 11 other failed runs."""
    healthy, broken = _chain("+"), _chain("-")
    stages = [Stage(World(lambda _: {}), {"chain": one}, sandbox) for one in (healthy, broken)]
    tasks = [Task(id=str(n), workflow="chain", inputs={"total": 7 * n}) for n in range(RUNS)]
    profile = Profile()
    for log in await run_all(stages[0], tasks):
        profile.learn(trace_of(log, healthy))
    log, *rest = await run_all(stages[1], await with_expected(stages[0], tasks[:12]))
    others = [trace_of(other, broken) for other in rest]
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        diagnose(trace_of(log, broken), workflow=broken, profile=profile, others=others)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def _chain(middle_operator: str) -> Workflow:
    steps, source = {}, "inputs"
    for number in range(STEPS):
        operator = middle_operator if number == STEPS // 2 else "+"
        total = f"${{{{ {source}.total {operator} {number} }}}}"
        value = {"total": total, "stage": f"stage {number}", "parts": [number, total]}
        steps[f"step{number}"] = {"kind": "set", "value": value}
        source = f"steps.step{number}"
    return Workflow.model_validate(
        {
            "mendflow": 1,
            "name": "chain",
            "inputs": {"total": {"type": "number"}},
            "steps": steps,
            "outputs": {"total": f"${{{{ {source}.total }}}}"},
        }
    )
