"""Durable steps per second, beside LangGraph, DBOS and Temporal, in interleaved rounds.

mendflow is measured as `mendflow up` starts it, from a plain client's publish to its Result.
Every step is an `idempotent` tool, so each is durable before the next begins.
"""

import argparse
import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import platformdirs
import uvloop

from benchmarks.system import Up, cpu_seconds, plain_client, up
from mendflow import BlockingClient
from tests.support.cluster import Cluster

TOOLS = """
import mendflow

@mendflow.tool(effect="idempotent")
{kind} plus_one(n: int) -> int:
    return n + 1
"""
HEAD = "mendflow: 1\nname: {}\ninputs: {{n: {{type: integer}}}}\nsteps:\n"
FANOUT = """\
  first: {kind: tool, use: plus_one, with: {n: "${{ inputs.n }}"}}
  all:
    kind: map
    over: ${{ [steps.first] * 100 }}
    concurrency: 100
    steps:
      one: {kind: tool, use: plus_one, with: {n: "${{ item }}"}}
  last: {kind: tool, use: plus_one, with: {n: "${{ sum(steps.all) }}"}}
outputs: {n: "${{ steps.last }}"}
"""
# Each peer in its quickest durable set-up.
PEERS = {
    "LangGraph": ["langgraph_bench.py", "threads"],
    "DBOS": ["dbos_bench.py", "wal"],
    "Temporal": ["temporal_bench.py", "local"],
}


class Workload(NamedTuple):
    workflow: str
    steps: int
    runs: int
    at_once: int

    def answer(self, n: int) -> int:
        return n + 10 if self.workflow == "chain" else 100 * (n + 2) + 1


WORKLOADS = {
    "chain": Workload("chain", 10, 200, 1),
    "chain64": Workload("chain", 10, 1000, 64),
    "fanout": Workload("fanout", 102, 20, 1),
}


def chain(length: int, name: str = "chain") -> str:
    sources = ["inputs.n", *(f"steps.s{number}" for number in range(length))]
    steps = (
        f'  s{number}: {{kind: tool, use: plus_one, with: {{n: "${{{{ {source} }}}}"}}}}\n'
        for number, source in enumerate(sources[:-1])
    )
    return HEAD.format(name) + "".join(steps) + f'outputs: {{n: "${{{{ {sources[-1]} }}}}"}}\n'


async def steps_per_second(url: str, workload: Workload) -> float:
    async with plain_client(url) as client:
        inputs = iter(range(workload.runs))

        async def checked(n: int) -> None:
            result = await client.run(workload.workflow, {"n": n})
            assert result["outputs"] == {"n": workload.answer(n)}, result

        async def keep_busy() -> None:
            for n in inputs:
                await checked(n)

        await checked(-1)
        began = time.perf_counter()
        await asyncio.gather(*(keep_busy() for _ in range(workload.at_once)))
        return workload.runs * workload.steps / (time.perf_counter() - began)


@contextmanager
def system(nodes: int, sync_tools: bool) -> Iterator[Up]:
    with ExitStack() as stack:
        env = {}
        if nodes > 1:
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            brokers = stack.enter_context(Cluster(scratch, nodes=nodes))
            env = {"MENDFLOW_NATS_URL": brokers.url, "MENDFLOW_REPLICAS": str(nodes)}
        tools = TOOLS.format(kind="def" if sync_tools else "async def")
        running = stack.enter_context(up(tools, env))
        running.deploy(chain(10))
        running.deploy(HEAD.format("fanout") + FANOUT)
        yield running


def peer_python(peers: Path) -> Path:
    home = platformdirs.user_cache_path("mendflow") / "peers"
    if not (home / "installed").exists():
        print(f"Installing the peers into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        requirements = peers / "requirements.txt"
        subprocess.run([home / "bin/pip", "install", "-qr", requirements], check=True)
        (home / "installed").touch()
    return home / "bin/python"


def measure_peer(peers: Path, name: str, workload: str) -> float:
    script, *variant = PEERS[name]
    command = [peer_python(peers), peers / script, workload, *variant]
    env = {"BENCH_CAP_SECONDS": "3", **os.environ}
    output = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])["steps_per_s"]


def measure_mendflow(running: Up, name: str) -> float:
    pids, workload = running.pids(), WORKLOADS[name]
    before = {service: cpu_seconds(pid) for service, pid in pids.items()}
    rate = uvloop.run(steps_per_second(running.url, workload))
    # The monitor reads in rounds, and its share must not fall on a peer's turn.
    with BlockingClient(running.url) as client:
        client.sql("SELECT 1")
    used = {s: (cpu_seconds(pid) - before[s]) / workload.runs * 1000 for s, pid in pids.items()}
    shares = ", ".join(f"{service} {ms:.2f}" for service, ms in used.items() if ms >= 0.05)
    print(f"    CPU ms a run: {shares}", file=sys.stderr)
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="DIR", help="the peers' scripts")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--nodes", type=int, choices=(1, 3), default=1)
    parser.add_argument("--sync-tools", action="store_true", help="run the tools in threads")
    args = parser.parse_args()

    peers = list(PEERS) if args.peers else []
    if peers and not shutil.which("temporal"):
        print("Leaving Temporal out: `temporal` is not on PATH.", file=sys.stderr)
        peers.remove("Temporal")
    rates: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with system(args.nodes, args.sync_tools) as running:
        for number in range(1, args.rounds + 1):
            for workload in args.only:
                rates["mendflow"][workload].append(measure_mendflow(running, workload))
                for peer in peers:
                    rates[peer][workload].append(measure_peer(args.peers, peer, workload))
                latest = ", ".join(f"{who} {of[workload][-1]:,.0f}" for who, of in rates.items())
                print(f"round {number}, {workload}: {latest}", file=sys.stderr)
    report(rates, args.only)


def report(rates: dict[str, dict[str, list[float]]], workloads: list[str]) -> None:
    medians = {who: [statistics.median(of[one]) for one in workloads] for who, of in rates.items()}
    print(f"{'median steps/s':<22}" + "".join(f"{one:>10}" for one in workloads))
    for who, row in medians.items():
        print(f"{who:<22}" + "".join(f"{rate:>10,.0f}" for rate in row))
    ours, *theirs = medians.values()
    if theirs:
        ratios = (own / max(others) for own, *others in zip(ours, *theirs, strict=True))
        print(f"{'over the fastest peer':<22}" + "".join(f"{ratio:>9.1f}×" for ratio in ratios))


if __name__ == "__main__":
    main()
