"""Approvals, events and cancels."""

import re

import pytest

from mendflow import BadInputError
from tests.support import plain
from tests.support.cluster import Cluster, eventually
from tests.support.mocks import Response

REVIEW = """
name: review
inputs:
  expires: {type: number, default: 3600}
steps:
  ask: {kind: approval, ask: May we?, expires: "${{ inputs.expires }}"}
  granted: {kind: set, after: [ask.approved], value: granted}
  refused: {kind: set, after: [ask.rejected], value: refused}
outputs:
  went: ${{ first(steps.granted, steps.refused) }}
  note: ${{ steps.ask.note }}
"""


def waiting(system, workflow, task, inputs=None):
    system.client.submit(workflow, inputs, id=task)
    plain.await_event(system, workflow, task, "step.waiting")


def test_an_approval_is_announced_and_the_first_decision_stands(system):
    system.deploy(REVIEW)
    notices = system.client.notices("review")
    system.client.submit("review", id="yes")
    notice = next(notices)
    assert (notice.kind, notice.message, notice.data["step"]) == ("approval", "May we?", "ask")

    decision = {"workflow": "review", "id": "yes", "step": "ask", "data": {"note": "fine"}}
    assert plain.control(system, decision | {"action": "approve"})["ok"]
    assert plain.control(system, decision | {"action": "approve"})["ok"]
    assert "already approved" in plain.control(system, decision | {"action": "reject"})["error"]
    result = system.client.wait("review", "yes", timeout=60)
    assert result.outputs == {"went": "granted", "note": "fine"}


def test_the_status_lists_a_waiting_approval_whose_path_need_not_be_typed(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.start("planner", "executor", "monitor")
        cluster.deploy(REVIEW)
        cluster.client.submit("review", id="listed")
        eventually(lambda: re.search(r"review +listed +ask +May we", cluster.cli("status").stdout))

        assert cluster.cli("approve", "review", "listed").returncode == 0
        again = cluster.cli("submit", "review", "--id", "listed", "--wait")
        assert "granted" in again.stdout
        assert "has run before" in cluster.cli("submit", "review", "--id", "listed").stderr


def test_the_command_line_rejects(system):
    system.deploy(REVIEW)
    waiting(system, "review", "no")
    assert system.cli("approve", "review", "no", "ask", "--reject").returncode == 0
    assert system.client.wait("review", "no", timeout=60).outputs["went"] == "refused"


@pytest.mark.parametrize("expires", [0.1, 1.5], ids=["held", "parked"])
def test_an_expired_approval_counts_as_rejected(system, expires):
    system.deploy(REVIEW)
    result = system.client.run("review", {"expires": expires}, timeout=60)
    assert result.outputs == {"went": "refused", "note": "expired"}
    with pytest.raises(BadInputError, match="expired"):
        system.client.approve("review", result.id, "ask")


def test_each_item_of_a_map_has_its_own_approval_while_other_steps_run(system, shop):
    shop.on("GET", "/busy", lambda _: eventually(lambda: shop.sent("POST", "/item/1")) and {})
    shop.on("POST", "/item/*")
    system.deploy(f"""
        name: items
        steps:
          busy: {{kind: http, url: "{shop.url}/busy"}}
          orders:
            kind: map
            over: [0, 1]
            steps:
              review: {{kind: approval, ask: "Send ${{{{ item }}}}?"}}
              send:
                kind: http
                after: [review]
                method: POST
                url: {shop.url}/item/${{{{ item }}}}
            output: ${{{{ steps.review.approved }}}}
        outputs: {{sent: "${{{{ steps.orders }}}}"}}
    """)
    system.client.submit("items", id="t")
    plain.await_event(system, "items", "t", "step.waiting", count=2)
    with pytest.raises(BadInputError, match=r"orders\[0\].review, orders\[1\].review"):
        system.client.approve("items", "t", "review")
    system.client.approve("items", "t", "orders[1].review")
    system.client.reject("items", "t", "orders[0].review")
    assert system.client.wait("items", "t", timeout=60).outputs == {"sent": [False, True]}
    assert [one.path for one in shop.sent("POST")] == ["/item/1"]


def test_events_reach_their_steps_even_if_they_come_early(system):
    system.deploy("""
        name: events
        steps:
          one: {kind: wait, event: paid}
          two: {kind: wait, after: [one], event: shipped}
        outputs: {got: "${{ [steps.one, steps.two] }}"}
    """)
    system.client.submit("events", id="t")
    system.client.event("events", "t", "shipped", {"by": "sea"})
    plain.await_event(system, "events", "t", "run.parked")
    system.client.event("events", "t", "one", 7)
    assert system.client.wait("events", "t", timeout=60).outputs == {"got": [7, {"by": "sea"}]}


def test_cancel_reaches_children_and_calls_in_flight(system, shop):
    shop.on("GET", "/slow", Response(body=[b" "] * 6000, gap=0.01))
    system.deploy(f"""
        name: child
        steps:
          slow: {{kind: http, url: "{shop.url}/slow"}}
          post: {{kind: http, after: [slow], method: POST, url: "{shop.url}/post"}}
    """)
    system.deploy("""
        name: parent
        steps:
          all:
            kind: map
            over: ${{ list(range(50)) }}
            concurrency: 2
            steps:
              one: {kind: call, workflow: child}
    """)
    system.client.submit("parent", id="t")
    eventually(lambda: len(shop.requests) == 2)
    assert system.cli("cancel", "parent", "t").returncode == 0

    result = system.client.wait("parent", "t", timeout=60)
    assert (result.status, result.may_heal) == ("cancelled", False)
    assert shop.abandoned.wait(60)
    assert len(shop.requests) == 2
    log = plain.events(system, "parent", "t")
    started = {one["path"] for one in log if one["type"] == "step.started"}
    assert {one["path"] for one in log if one.get("status") == "cancelled"} == started


def test_a_parked_run_and_one_just_sent_can_be_cancelled(system):
    system.deploy(REVIEW)
    waiting(system, "review", "parked")
    system.client.submit("review", id="fresh")
    for task in ("fresh", "parked"):
        system.client.cancel("review", task)
        assert system.client.wait("review", task, timeout=60).status == "cancelled"


def test_cancelling_a_failed_task_ends_the_wait_for_healing(system):
    system.deploy("name: broken\nsteps:\n  a: {kind: set, value: '${{ 1 / 0 }}'}")
    assert system.client.run("broken", id="t", timeout=60).may_heal
    system.client.cancel("broken", "t")
    assert system.client.wait("broken", "t", healing=True, timeout=60).status == "failed"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"nonsense", "JSON"),
        ({"workflow": "review", "id": "t", "action": "dance"}, "action"),
        ({"workflow": "review", "id": "nobody", "action": "cancel"}, "no task 'nobody'"),
    ],
)
def test_a_bad_request_is_answered_with_the_cause(system, body, cause):
    reply = plain.control(system, body)
    assert not reply["ok"]
    assert cause in reply["error"]


def test_a_waiting_run_outlives_a_restart_of_everything_and_keeps_its_version(cluster):
    cluster.env["MENDFLOW_RETENTION_DAYS"] = "0.00002"
    cluster.start("planner", "executor")
    cluster.deploy(REVIEW)
    assert cluster.client.run("review", {"expires": 0}, id="old", timeout=60).status == "succeeded"
    waiting(cluster, "review", "patient")
    waiting(cluster, "review", "overdue", {"expires": 2})
    cluster.deploy(REVIEW.replace("value: granted", "value: changed"))
    for process in [*cluster.alive("executor"), *cluster.alive("planner"), *cluster.brokers]:
        cluster.kill(process)

    cluster.start_broker()
    cluster.start("executor")
    results = cluster.client.results("review")
    cluster.start("planner")
    overdue = next(one for one in results if one.id == "overdue")
    assert overdue.outputs["note"] == "expired"
    eventually(lambda: not plain.events(cluster, "review", "old"))
    cluster.client.approve("review", "patient", "ask")
    patient = next(one for one in results if one.id == "patient")
    assert (patient.version, patient.outputs["went"]) == (1, "granted")
