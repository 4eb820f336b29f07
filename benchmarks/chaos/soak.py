"""Mixed work under random kills, for long enough to see whether memory grows.

Each service runs twice. One copy is struck; the other is spared, so that its memory counts.
"""

import argparse
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from statistics import median

from benchmarks.chaos.audit import read_results
from benchmarks.chaos.fleet import SETTLE_SECONDS, Fleet, despite_outages
from benchmarks.chaos.mixed_work import MixedWork
from benchmarks.system import megabytes
from tests.support.cluster import Cluster, eventually, free_port
from tests.support.mocks import MockServer

SERVICES = ("planner", "executor", "monitor", "diagnoser", "repairer", "optimizer")
VICTIMS = (*SERVICES, "executor", "executor", "planner", "broker")
EXPERIMENT_SECONDS = 40
# From the second quarter, when caches have filled, to the last.
MOST_GROWTH = 0.1


@dataclass
class Report:
    tasks: int
    kills: Counter[str]
    endings: Counter[str]
    healed: int
    experiments: Counter[str]
    violations: list[str]
    megabytes: dict[str, list[float]]
    """Of each service's spared copy, the median in each quarter of the time."""

    def growing(self) -> Iterator[str]:
        for service, (_, warm, _, last) in self.megabytes.items():
            if last > warm * (1 + MOST_GROWTH):
                yield f"the {service} grew from {warm:.0f} to {last:.0f} MB"


class Soak:
    def __init__(self, cluster: Cluster, shop: MockServer, seed: int) -> None:
        self._cluster, self._random = cluster, Random(seed)
        cluster.env |= shop.env
        self._fleet = Fleet(cluster, self._random, dict.fromkeys(SERVICES, 1), {})
        self._work = MixedWork(cluster, shop, Random(seed))
        self._is_over = threading.Event()

    def run(self, seconds: float, rate: float, say: Callable[[str], None]) -> Report:
        cluster, work = self._cluster, self._work
        apart = {"MENDFLOW_DATA": f"{cluster.folder}/spared", "MENDFLOW_PORT": str(free_port())}
        spared = {service: cluster.spawn(service, env=apart) for service in SERVICES}
        cluster.await_running(*spared.values())
        self._fleet.replenish()
        work.deploy()
        with ThreadPoolExecutor() as threads:
            sending = threads.submit(self._send, rate)
            threads.submit(self._experiment)
            sizes = threads.submit(self._weigh, {name: one.pid for name, one in spared.items()})
            try:
                kills = self._kill(seconds, say)
            finally:
                self._is_over.set()
        sending.result()
        with suppress(AssertionError):
            eventually(work.approve_waiting, SETTLE_SECONDS, every=0.5)
        self._fleet.settle()
        with suppress(AssertionError):
            eventually(lambda: not self._violations(), SETTLE_SECONDS, every=5)
        results = cluster.on_bus(read_results)
        latest = {result.id: result for result in results}.values()
        return Report(
            tasks=len(work.sent),
            kills=kills,
            endings=Counter(one.error.type if one.error else one.status for one in latest),
            healed=sum(bool(one.healed_from) and not one.error for one in latest),
            experiments=Counter(one["status"] for one in cluster.client.experiments()),
            violations=self._violations(),
            megabytes=sizes.result(),
        )

    def _send(self, rate: float) -> None:
        due = time.monotonic()
        while not self._is_over.wait(due - time.monotonic()):
            self._work.send_one()
            self._work.approve_waiting()
            due += 1 / rate

    def _experiment(self) -> None:
        while not self._is_over.wait(EXPERIMENT_SECONDS):
            self._work.experiment()

    def _kill(self, seconds: float, say: Callable[[str], None]) -> Counter[str]:
        kills, began = Counter[str](), time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            time.sleep(self._random.uniform(2, 10))
            victim = self._random.choice(VICTIMS)
            say(f"{elapsed:.0f}/{seconds:.0f} s: kill {victim} ({len(self._work.sent):,} sent)")
            self._fleet.strike("kill", victim)
            self._fleet.replenish()
            kills[victim] += 1
        return kills

    def _weigh(self, pids: dict[str, int]) -> dict[str, list[float]]:
        samples = defaultdict(list)
        while not self._is_over.wait(1):
            for service, pid in pids.items():
                samples[service].append(megabytes(pid))
        return {
            service: [median(all_[len(all_) * q // 4 : len(all_) * (q + 1) // 4]) for q in range(4)]
            for service, all_ in samples.items()
        }

    def _violations(self) -> list[str]:
        cluster = self._cluster
        results = despite_outages(lambda: cluster.on_bus(read_results))
        found = list(self._work.violations(results))
        [[shown]] = (row.values() for row in despite_outages(self._ended_runs))
        if shown != len(results):
            found.append(f"a monitor shows {shown:,} ended runs for {len(results):,} Results")
        return found

    def _ended_runs(self) -> list[dict]:
        query = "SELECT count(*) FROM runs WHERE status IN ('succeeded', 'failed')"
        return self._cluster.client.sql(query)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=10, help="tasks a second")
    parser.add_argument("--nodes", type=int, choices=(1, 3), default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", metavar="DIR", help="keep the streams and logs there")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        MockServer() as shop,
        Cluster(args.keep or scratch, nodes=args.nodes) as cluster,
    ):
        report = Soak(cluster, shop, args.seed).run(
            args.minutes * 60, args.rate, lambda line: print(line, file=sys.stderr)
        )
    print(f"{report.tasks:,} tasks, of which {report.healed:,} failed and were healed")
    print(f"endings: {dict(report.endings)}")
    print(f"{report.kills.total()} kills: {dict(report.kills)}")
    print(f"experiments: {dict(report.experiments)}")
    for service, sizes in report.megabytes.items():
        print(f"{service}, MB in each quarter:", *(f"{size:.0f}" for size in sizes))
    violations = [*report.growing(), *report.violations]
    print(f"violations: {len(violations)}", *violations[:20], sep="\n  ")
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
