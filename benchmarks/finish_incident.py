"""Finish one incident's failed runs with an executor killed midway, and count what the shop got.

    python -m benchmarks.finish_incident [--runs 1000]

Each run reads an order, pays, fails on a field that the shop has moved, and would then have sent a
receipt. The receipt is `idempotent`: it may be sent twice, but only under one key. No monitor runs,
so the planner finds the executor lost by itself, after six seconds.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import Bus
from mendflow.model.messages import Result
from tests.healing.desk import SECRET, WORKFLOW, Desk
from tests.support.cluster import Cluster, eventually
from tests.support.mocks import MockServer

WAVE = 100
RECEIPT = """\
  send:
    kind: http
    method: POST
    effect: idempotent
    url: SHOP/receipts
    json: {order: "${{ inputs.order }}", total: "${{ steps.receipt }}"}
outputs:"""


async def healed_results(bus: Bus) -> list[Result]:
    entries = await reading.scan(bus, layout.RESULTS.name, channels.RESULT.to())
    results = [await entry.read(bus, Result) for entry in entries]
    return [result for result in results if result.healed_from]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(folder, env={"MENDFLOW_SECRET_SHOP": SECRET}) as cluster,
        MockServer() as shop,
    ):
        cluster.start("planner", "executor", "executor", "diagnoser", "repairer")
        shop.on("POST", "/receipts", {"sent": True})
        desk = Desk(cluster, shop, "desk")
        print(f"Failing {runs:,} runs.", file=sys.stderr)
        failed = desk.break_after_passing(1, text=WORKFLOW.replace("outputs:", RECEIPT))
        while len(failed) < runs:
            failed += desk.run(min(WAVE, runs - len(failed)), "failed")
        incident = desk.incident(status="proposed", runs=runs)

        print("Promoting the repair.", file=sys.stderr)
        began, before = time.monotonic(), len(shop.requests)
        desk.client.promote("desk", incident["repair"]["version"])
        eventually(lambda: len(shop.requests) - before >= runs / 2, every=0.005)
        cluster.kill(cluster.services["executor"][0])
        killed_at = len(shop.requests) - before
        desk.incident(status="resolved")
        seconds = time.monotonic() - began

        results = cluster.on_bus(healed_results)
        healed = Counter(one.id for one in results if one.status == "succeeded")
        receipts = [sent for sent in shop.requests[before:] if sent.path == "/receipts"]
        keys = {(sent.json["order"], sent.headers["idempotency-key"]) for sent in receipts}
        payments = desk.payments()
        figures = {
            "incidents": (len(desk.incidents()), 1),
            "requests since, other than receipts": (len(shop.requests) - before - len(receipts), 0),
            "second Results": (len(results), runs),
            "tasks healed exactly once": (sum(healed[task] == 1 for task in failed), runs),
            "tasks paid exactly once": (sum(payments[task] == 1 for task in failed), runs),
            "idempotency keys among the receipts": (len(keys), runs),
        }
    for name, (found, _) in figures.items():
        print(f"{name}: {found:,}")
    print(f"receipts sent again under their key: {len(receipts) - len(keys)}")
    print(f"one of two executors was killed after {killed_at:,} receipts")
    print(f"from the promotion until the incident was resolved: {seconds:.1f} s")
    return int(any(found != wanted for found, wanted in figures.values()))


if __name__ == "__main__":
    sys.exit(main())
