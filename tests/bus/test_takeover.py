"""Executors that die, pause, drain and differ."""

import signal
import threading

import pytest

from tests.support import plain
from tests.support.cluster import Cluster, eventually
from tests.support.mocks import Response

TOOLS = """
import asyncio, os, time

@mendflow.tool(effect="read")
def die() -> None:
    os._exit(1)

@mendflow.tool(effect="write")
async def block(seconds: float) -> None:
    time.sleep(seconds)

@mendflow.tool(effect="read")
async def hang_once(marker: str) -> int:
    if not os.path.exists(marker):
        with open(marker, "w") as file:
            print(os.getpid(), file=file)
        while True:
            try:
                await asyncio.sleep(60)
            except asyncio.CancelledError:
                pass
    return os.getpid()
"""


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("watched")) as cluster:
        cluster.start("planner", "monitor")
        yield cluster


@pytest.fixture
def fleet(watched):
    """The module's planner and monitor, with no executor left from another test."""
    yield watched
    for process in watched.alive("executor"):
        watched.kill(process)
    eventually(lambda: (board := watched.board()) and not board.executors)


class Gate:
    """Holds a request's answer back until it is opened."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self, request):
        self.reached.set()
        self.opened.wait(120)
        return {}


def chain(name, shop, *steps):
    """HTTP steps in a row, each given as its id and its other fields."""
    lines, before = [f"name: {name}", "steps:"], ""
    for step, fields in steps:
        url = f"{shop.url}/{step}"
        lines.append(f"  {step}: {{kind: http, url: '{url}', after: [{before}], {fields}}}")
        before = step
    return "\n".join(lines)


def paths(shop):
    return [request.path.strip("/") for request in shop.requests]


def begin(cluster, text, gate):
    """Start a task on one executor, and return that executor once the task is at the gate."""
    first = cluster.start("executor")
    cluster.deploy(text)
    cluster.client.submit(text.split()[1], id="t")
    assert gate.reached.wait(60)
    return first


WRITE, IDEMPOTENT, READ = "method: POST", "method: PUT, effect: idempotent", "method: GET"


def test_a_killed_executors_run_goes_on_elsewhere_with_the_same_key(fleet, shop):
    gate = Gate()
    shop.on("*", "*").on("PUT", "/hold", gate, {})
    text = chain("killed", shop, ("pay", WRITE), ("hold", IDEMPOTENT), ("mail", WRITE))
    fleet.kill(begin(fleet, text, gate))
    fleet.start("executor")
    assert fleet.client.wait("killed", "t", timeout=60).status == "succeeded"
    assert paths(shop) == ["pay", "hold", "hold", "mail"]
    assert len({one.headers["idempotency-key"] for one in shop.sent("PUT")}) == 1


def test_a_write_in_doubt_is_not_sent_again_until_a_person_settles_it(fleet, shop):
    gate = Gate()
    shop.on("*", "*").on("POST", "/pay", gate)
    text = chain("doubt", shop, ("pay", WRITE), ("mail", WRITE))
    fleet.kill(begin(fleet, text + "\noutputs: {paid: '${{ steps.pay }}'}", gate))
    fleet.start("executor")
    failed = fleet.client.wait("doubt", "t", timeout=60)
    assert (failed.error.type, failed.error.step) == ("outcome_unknown", "pay")

    assert fleet.cli("settle", "doubt", "t", "--happened", "--value", '"r-1"').returncode == 0
    healed = eventually(lambda: plain.results(fleet, "doubt", "t")[1:])[0]
    assert (healed["outputs"], healed["healed_from"]) == ({"paid": "r-1"}, failed.run)
    assert paths(shop) == ["pay", "mail"]


def test_a_paused_executor_that_wakes_starts_no_further_effect(fleet, shop):
    gate = Gate()
    shop.on("*", "*").on("GET", "/look", gate, {})
    paused = begin(fleet, chain("paused", shop, ("look", READ), ("pay", WRITE)), gate)
    paused.send_signal(signal.SIGSTOP)
    gate.opened.set()
    fleet.start("executor")
    assert fleet.client.wait("paused", "t", timeout=60).status == "succeeded"

    paused.send_signal(signal.SIGCONT)
    eventually(lambda: "stopped working on paused.t.1" in fleet.log)
    assert paths(shop) == ["look", "look", "pay"]
    assert len(plain.results(fleet, "paused", "t")) == 1


def test_a_paused_executor_does_not_obey_the_orders_that_it_missed(fleet, shop):
    shop.on("*", "*")
    paused = fleet.start("executor")
    fleet.deploy(chain("missed", shop, ("look", READ), ("pay", WRITE)))
    eventually(lambda: fleet.board().executors)
    paused.send_signal(signal.SIGSTOP)
    fleet.client.submit("missed", id="t")
    fleet.start("executor")
    assert fleet.client.wait("missed", "t", timeout=60).status == "succeeded"

    paused.send_signal(signal.SIGCONT)
    eventually(lambda: len(fleet.board().executors) == 2)
    fleet.kill(paused, signal.SIGTERM)
    assert paths(shop) == ["look", "pay"]


def test_sigterm_waits_for_the_write_in_flight_and_hands_the_run_on(fleet, shop):
    gate = Gate()
    shop.on("*", "*").on("POST", "/pay", gate)
    leaving = begin(fleet, chain("drained", shop, ("pay", WRITE), ("mail", WRITE)), gate)
    leaving.terminate()
    eventually(lambda: any(one.draining for one in fleet.board().executors.values()))
    gate.opened.set()
    assert leaving.wait(60) == 0
    assert paths(shop) == ["pay"]

    fleet.start("executor")
    assert fleet.client.wait("drained", "t", timeout=60).status == "succeeded"
    assert paths(shop) == ["pay", "mail"]


def test_the_count_of_attempts_survives_a_kill(fleet, shop):
    shop.on("GET", "/flaky", Response(status=500))
    first = fleet.start("executor")
    fleet.deploy(chain("counted", shop, ("flaky", "retry: {attempts: 3, backoff: 1}")))
    fleet.client.submit("counted", id="t")
    plain.await_event(fleet, "counted", "t", "attempt.failed", count=2)
    fleet.kill(first)
    fleet.start("executor")
    assert fleet.client.wait("counted", "t", timeout=60).error.type == "http"
    assert len(shop.requests) == 3


def test_each_step_runs_where_its_tool_or_label_is(fleet):
    tool = "import os\n@mendflow.tool\ndef {}() -> int:\n    return os.getpid()"
    left = fleet.start("executor", tools=tool.format("left"))
    fleet.deploy("""
        name: spread
        steps:
          a: {kind: tool, use: left}
          b: {kind: tool, use: right, after: [a], needs: [gpu]}
          c: {kind: tool, use: left, after: [b]}
        outputs: {pids: "${{ [steps.a, steps.b, steps.c] }}"}
    """)
    fleet.client.submit("spread", id="t")
    eventually(lambda: any(one.missing for one in fleet.board().waiting))
    assert "no executor has label:gpu and tool:right" in fleet.cli("status").stdout

    right = fleet.start("executor", tools=tool.format("right"), flags=["--label", "gpu"])
    result = fleet.client.wait("spread", "t", timeout=60)
    assert result.outputs == {"pids": [left.pid, right.pid, left.pid]}


def test_a_run_moves_off_an_executor_where_it_is_stuck(fleet, tmp_path):
    fleet.start("executor", "executor", tools=TOOLS)
    fleet.deploy(f"""
        name: stuck
        steps:
          a: {{kind: tool, use: hang_once, timeout: 0.5, with: {{marker: "{tmp_path}/marker"}}}}
        outputs: {{pid: "${{{{ steps.a }}}}"}}
    """)
    result = fleet.client.run("stuck", timeout=60)
    assert result.outputs["pid"] != int((tmp_path / "marker").read_text())
    assert len(fleet.alive("executor")) == 2


def test_a_tool_that_blocks_the_loop_costs_its_executor_the_run_only_if_it_goes_on(fleet):
    fleet.start("executor", "executor", tools=TOOLS)
    fleet.deploy("""
        name: blocking
        inputs: {seconds: {type: number}}
        steps:
          a: {kind: tool, use: block, with: {seconds: "${{ inputs.seconds }}"}}
    """)
    assert fleet.client.run("blocking", {"seconds": 4}, timeout=60).status == "succeeded"
    assert (
        fleet.client.run("blocking", {"seconds": 600}, timeout=60).error.type == "outcome_unknown"
    )


def test_a_run_that_kills_its_executors_is_quarantined(fleet):
    fleet.start(*["executor"] * 5, tools=TOOLS)
    fleet.deploy("name: poison\nsteps:\n  boom: {kind: tool, use: die}")
    assert fleet.client.run("poison", timeout=90).error.type == "quarantined"
    assert fleet.alive("executor")


def test_takeover_needs_neither_the_monitor_nor_the_first_planner(cluster, shop):
    gate = Gate()
    shop.on("*", "*").on("GET", "/look", gate, {})
    planner = cluster.start("planner")
    executor = begin(cluster, chain("alone", shop, ("look", READ), ("pay", WRITE)), gate)
    cluster.start("planner", "executor")
    cluster.kill(planner)
    cluster.kill(executor)
    assert cluster.client.wait("alone", "t", timeout=60).status == "succeeded"
    assert paths(shop) == ["look", "look", "pay"]


def test_past_the_backlog_tasks_are_refused_and_queued_ones_go_by_priority(cluster):
    cluster.start("planner", env={"MENDFLOW_BACKLOG": "3"})
    cluster.deploy("name: queued\nsteps:\n  a: {kind: set, value: 1}")
    for priority in range(3):
        cluster.client.submit("queued", id=f"p{priority}", priority=priority)
    eventually(lambda: sum(one.runs for one in cluster.board().waiting) == 3)
    refused = cluster.client.run("queued", id="extra", timeout=60)
    assert (refused.status, refused.error.type) == ("rejected", "backlog")

    cluster.start("executor", flags=["--slots", "1"])
    cluster.client.wait("queued", "p0", timeout=60)
    assert [one["id"] for one in plain.results(cluster, "queued")] == ["extra", "p2", "p1", "p0"]
