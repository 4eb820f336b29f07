"""A system under attack: tasks are sent at a steady rate while a seeded plan strikes."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from benchmarks.chaos import audit
from benchmarks.chaos.fleet import PAUSE_SECONDS, Fleet, despite_outages
from benchmarks.chaos.saboteur import POINTS
from tests.support.cluster import Cluster
from tests.support.mocks import MockServer, Response

REPLICAS = {"planner": 2, "executor": 2, "monitor": 1}
STRIKES = (
    *(f"{how} {whom}" for how in ("kill", "pause") for whom in (*REPLICAS, "broker")),
    *(f"crash {service} {point}" for service, points in POINTS.items() for point in points),
)

WORKFLOW = """
name: chaos
heal: "off"
inputs:
  task: {type: string}
steps:
  look:
    kind: http
    url: SHOP/${{ inputs.task }}/look
  reserve:
    kind: http
    after: [look]
    effect: idempotent
    method: PUT
    url: SHOP/${{ inputs.task }}/reserve
  think:
    kind: wait
    after: [reserve]
    seconds: 0.2
  pay:
    kind: map
    after: [think]
    over: [0, 1]
    steps:
      send:
        kind: http
        method: POST
        url: SHOP/${{ inputs.task }}/pay${{ item }}
    output: ${{ steps.send.body.receipt }}
outputs:
  receipts: ${{ steps.pay }}
"""
_STEPS = {"pay0": audit.WRITES[0], "pay1": audit.WRITES[1]}


@dataclass
class Report:
    acknowledged: int
    strikes: Counter[str]
    endings: Counter[str]
    takeovers: int
    violations: list[str]
    seconds: float


def plan(seed: int, kills: int) -> list[str]:
    """Every kind of strike in turn, shuffled, until so many have ended a process."""
    random, strikes = Random(seed), []
    while True:
        for strike in random.sample(STRIKES, len(STRIKES)):
            if sum(not one.startswith("pause") for one in strikes) == kills:
                return strikes
            strikes.append(strike)


class Chaos:
    def __init__(self, cluster: Cluster, seed: int, *, fenced: bool = True) -> None:
        self._cluster = cluster
        self._random = Random(seed)
        self._fleet = Fleet(cluster, self._random, REPLICAS, {} if fenced else {"UNFENCED": "1"})
        self._acknowledged: list[str] = []
        self._pace = 0.0
        self._is_over = threading.Event()

    def run(self, runs: int, strikes: Sequence[str], say: Callable[[str], None]) -> Report:
        """At least `runs` tasks are sent; more if the strikes outlast them."""
        cluster, began = self._cluster, time.monotonic()
        with MockServer() as shop:
            shop.on("*", "*", _answer)
            self._fleet.replenish()
            despite_outages(lambda: cluster.deploy(WORKFLOW.replace("SHOP", shop.url)))
            self._pace = len(strikes) * PAUSE_SECONDS / runs
            sender = threading.Thread(target=self._send, args=(runs,), daemon=True)
            sender.start()
            try:
                for number, strike in enumerate(strikes, 1):
                    time.sleep(self._random.uniform(0.5, 1.5))
                    say(f"{number}/{len(strikes)} {strike} ({len(self._acknowledged):,} sent)")
                    self._fleet.strike(*strike.split())
                    self._fleet.replenish()
            finally:
                self._is_over.set()
            sender.join()
            self._fleet.settle()
            evidence = audit.Evidence(
                self._acknowledged,
                despite_outages(lambda: cluster.on_bus(audit.read_results)),
                despite_outages(lambda: cluster.on_bus(audit.read_logs)),
                [(*_call(one.path), one.headers.get("idempotency-key")) for one in shop.requests],
            )
        claims = (sum(e.type == "run.claimed" for e in log) for log in evidence.logs.values())
        return Report(
            acknowledged=len(self._acknowledged),
            strikes=Counter(strike.split()[0] for strike in strikes),
            endings=Counter(
                one.error.type if one.error else one.status for one in evidence.results
            ),
            takeovers=sum(count > 1 for count in claims),
            violations=audit.violations(evidence),
            seconds=time.monotonic() - began,
        )

    def _send(self, runs: int) -> None:
        due = time.monotonic()
        while len(self._acknowledged) < runs or not self._is_over.is_set():
            task = f"t{len(self._acknowledged)}"
            # Sent again after a lost ack, as a careful client would: that tests deduplication.
            despite_outages(
                lambda task=task: self._cluster.client.submit("chaos", {"task": task}, id=task)
            )
            self._acknowledged.append(task)
            due += self._pace
            self._is_over.wait(due - time.monotonic())


def _call(path: str) -> tuple[str, str]:
    _, task, step = path.split("/")
    return task, _STEPS.get(step, step)


def _answer(request) -> Response:
    return Response({"receipt": "/".join(_call(request.path))}, delay=0.03)
