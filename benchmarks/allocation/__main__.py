"""Seconds to finish a batch on unequal executors, beside static and round-robin assignment."""

import argparse
import asyncio
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.chaos.audit import read_logs
from benchmarks.system import plain_client
from tests.support.cluster import Cluster, eventually

PLANNER = [sys.executable, "-P", str(Path(__file__).with_name("baselines.py"))]
TOOLS = """
import asyncio, os
import mendflow

@mendflow.tool(effect="idempotent")
async def work() -> None:
    await asyncio.sleep(float(os.environ["STEP_SECONDS"]))
"""
WORKFLOW = """
name: job
steps:
  a: {kind: tool, use: work}
  b: {kind: tool, use: work, after: [a]}
  c: {kind: tool, use: work, after: [b]}
  d: {kind: tool, use: work, after: [c]}
"""
TASKS, SLOTS = 300, 4
STEP_SECONDS = (0.05, 0.075, 0.1, 0.125)
CHANGE_AFTER_SECONDS = 2.0
POLICIES = ("mendflow", "static", "round-robin")


class Scenario(NamedTuple):
    """Executors are given by their place in STEP_SECONDS."""

    at_start: tuple[int, ...]
    leaves: int | None = None
    joins: int | None = None


SCENARIOS = {
    "2 executors": Scenario((0, 1)),
    "3 executors": Scenario((0, 1, 2)),
    "4 executors": Scenario((0, 1, 2, 3)),
    "one drops out": Scenario((0, 1, 2), leaves=1),
    "one joins": Scenario((0, 2), joins=1),
}


def start_executor(cluster: Cluster, number: int):
    env = {"STEP_SECONDS": str(STEP_SECONDS[number])}
    return cluster.spawn("executor", "--tools=tools.py", f"--slots={SLOTS}", env=env)


async def batch(cluster: Cluster, scenario: Scenario, executors: dict) -> tuple[float, float]:
    """The seconds that it took, and when the change came."""
    async with plain_client(cluster.url) as client:
        began = time.time()
        running = asyncio.gather(*(client.run("job", {}) for _ in range(TASKS)))
        await asyncio.sleep(CHANGE_AFTER_SECONDS)
        changed_at = time.time()
        if scenario.leaves is not None:
            executors[scenario.leaves].kill()
        if scenario.joins is not None:
            start_executor(cluster, scenario.joins)
        results = await asyncio.wait_for(running, 120)
        assert all(result["status"] == "succeeded" for result in results)
        return time.time() - began, changed_at


def race(scenario: Scenario, policy: str) -> float:
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch) as cluster:
        (cluster.folder / "tools.py").write_text(TOOLS)
        executors = {number: start_executor(cluster, number) for number in scenario.at_start}
        planner = cluster.spawn("planner", env={"POLICY": policy}, program=PLANNER)
        cluster.await_running(planner, cluster.spawn("monitor"), *executors.values())
        eventually(lambda: len(cluster.board().executors) == len(executors))
        cluster.deploy(WORKFLOW)
        seconds, changed_at = asyncio.run(batch(cluster, scenario, executors))
        if scenario.leaves is not None and policy == "mendflow":
            events = [one for log in cluster.on_bus(read_logs).values() for one in log]
            resumed = [one.at for one in events if one.type == "run.claimed" and one.epoch > 1]
            print(
                f"  the last of its runs resumed {max(resumed) - changed_at:.1f} s after the kill"
            )
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.allocation", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    names = parser.parse_args().only
    print(f"{'seconds':<16}" + "".join(f"{policy:>13}" for policy in POLICIES) + "   less time")
    for name in names:
        ours, *others = times = [race(SCENARIOS[name], policy) for policy in POLICIES]
        row = "".join(f"{seconds:>13.1f}" for seconds in times)
        print(f"{name:<16}{row}{1 - ours / min(others):>12.0%}", flush=True)


if __name__ == "__main__":
    main()
