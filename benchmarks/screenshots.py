"""Fills a real system with runs, and takes a picture of every page of its dashboard.

    python -m benchmarks.screenshots OUT [--keep]

The model is scripted. The pictures in docs/images/ are the two called `incident-top`.
"""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.dashboard.browser import MISSING, chromium, find_chromium, watched_page
from tests.dashboard.shop import TICKETS, Shop, send_trace
from tests.support.cluster import Cluster, eventually
from tests.support.mocks import MockServer

SERVICES = ("planner", "executor", "monitor", "diagnoser", "repairer", "optimizer")
LOOKS = {"light": ("light", 1360), "dark": ("dark", 1360), "narrow": ("light", 390)}

INVOICES = """
name: invoice-review
goal: Add up an invoice, and ask before paying it.
inputs: {supplier: {type: string}, lines: {type: integer}}
steps:
  lines:
    kind: map
    over: ${{ range(inputs.lines) }}
    steps:
      net: {kind: set, value: "${{ 40 + item % 7 * 15 }}"}
      gross: {kind: set, value: "${{ round(steps.net * 1.19, 2) }}"}
  total: {kind: set, value: "${{ round(sum(steps.lines), 2) }}"}
  review:
    kind: approval
    ask: Pay ${{ steps.total }} EUR to ${{ inputs.supplier }}?
    expires: 86400
  pay: {kind: set, after: [review.approved], value: paid}
  decline: {kind: set, after: [review.rejected], value: declined}
outputs: {outcome: "${{ first(steps.pay, steps.decline) }}"}
"""


def large_workflow():
    """Two hundred steps: a hundred side by side, and a hundred in a row."""
    regions = [f"region_{number}" for number in range(100)]
    steps = [f"{name}: {{kind: set, value: 1}}" for name in regions]
    steps.append(f"stage_0: {{kind: set, value: 0, after: [{', '.join(regions)}]}}")
    steps += [
        f'stage_{number}: {{kind: set, value: "${{{{ steps.stage_{number - 1} + 1 }}}}"}}'
        for number in range(1, 100)
    ]
    return "name: nightly-rollup\nsteps:\n" + "".join(f"  {step}\n" for step in steps)


def seed(cluster, server, origin):
    """Return the address of each page, by the name of its picture."""
    client, shop = cluster.client, Shop(cluster, server)
    shop.open()
    for _ in range(6):
        passed = shop.serve(TICKETS, "succeeded")
        time.sleep(2)
    shop.has_changed = True
    failed = shop.serve(TICKETS[:3] * 2, "failed")
    cluster.deploy(INVOICES)
    client.submit("invoice-review", {"supplier": "Paper Mill", "lines": 4}, id="inv-301")
    client.submit("invoice-review", {"supplier": "Freight Line", "lines": 10_000}, id="inv-302")
    cluster.deploy(large_workflow())
    client.run("nightly-rollup", id="monday")
    send_trace(origin, question="Is there a night train to Vienna?")
    trace = send_trace(origin, question="Trains to Lyon?", error="503 Service Unavailable")
    incident = shop.proposed_repair(len(failed))
    eventually(lambda: len(client.sql("SELECT * FROM approvals")) == 2, every=1)
    (foreign,) = eventually(lambda: client.incidents("trip-planner"), every=1)
    return {
        "overview": "/",
        "approvals": "/approvals",
        "runs": "/runs",
        "run-passed": f"/runs/refund-desk.{passed[0]}.1",
        "run-failed": f"/runs/refund-desk.{failed[0]}.1",
        "run-of-10000-items": "/runs/invoice-review.inv-302.1",
        "run-of-200-steps": "/runs/nightly-rollup.monday.1",
        "incidents": "/incidents",
        "incident": f"/incidents/{incident}",
        "incident-foreign": f"/incidents/{foreign['id']}",
        "workflows": "/workflows",
        "workflow": "/workflows/refund-desk?version=2",
        "specifications": "/workflows/refund-desk/specifications",
        "report": "/workflows/refund-desk/report",
        "traces": "/traces",
        "trace": f"/traces/{trace}",
        "executors": "/executors",
        "sql": "/sql?q=FROM+figures",
    }


def photograph(origin, pages, out, looks=LOOKS):
    out.mkdir(parents=True, exist_ok=True)
    with chromium() as browser:
        for look, (scheme, width) in looks.items():
            size = {"width": width, "height": 806}
            with watched_page(browser, origin, color_scheme=scheme, viewport=size) as page:
                for name, address in pages.items():
                    print(f"{name}-{look}.png", file=sys.stderr)
                    assert page.goto(address).ok, address
                    page.screenshot(path=out / f"{name}-{look}.png", full_page=True)
                    if name == "incident":
                        page.screenshot(path=out / f"{name}-top-{look}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder for the pictures")
    parser.add_argument("--keep", action="store_true", help="leave the system up until Ctrl-C")
    args = parser.parse_args()
    if not find_chromium():
        parser.error(MISSING)
    with (
        tempfile.TemporaryDirectory() as folder,
        MockServer() as server,
        Cluster(folder, env=server.env) as cluster,
    ):
        origin = f"http://127.0.0.1:{cluster.http_port}"
        print(f"filling {origin}", file=sys.stderr)
        cluster.start(*SERVICES)
        photograph(origin, seed(cluster, server, origin), args.out)
        if args.keep:
            signal.pause()


if __name__ == "__main__":
    main()
