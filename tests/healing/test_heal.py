"""A workflow breaks on the running system, and heals."""

import pytest

from mendflow.adapters.bus import healing
from mendflow.model.incidents import RunRef
from tests.healing.desk import WORKFLOW, moved, original, refused, total_of
from tests.support.cluster import eventually


def test_a_promoted_repair_finishes_the_failed_runs_and_nobody_is_paid_twice(desk):
    failed = desk.break_after_passing(5)
    incident = desk.incident(status="proposed", runs=5)
    assert incident.keys() == {"id", "workflow", "status", "runs", "diagnosis", "repair"}
    assert incident["repair"] == {"verdict": "verified", "version": 2}
    assert incident["diagnosis"]["cause"] == "interface_mismatch"
    assert desk.live() == 1
    assert all(desk.latest(task).may_heal for task in failed)

    shown = desk.cluster.cli("incidents", incident["id"]).stdout
    assert "-    value: ${{ steps.order.body.total }}" in shown
    assert "pay    reused, not sent: 5" in shown
    assert f"Next: mendflow promote {desk.name} 2" in shown
    assert "# What the customer is told." in desk.client.source(desk.name, 2)

    assert desk.cluster.cli("promote", desk.name, 2).returncode == 0
    results = desk.healed(failed)
    assert [(r.version, r.healed_from) for r in results] == [
        (2, f"{desk.name}.{t}.1") for t in failed
    ]
    desk.incident(status="resolved", runs=5)
    assert list(desk.payments().values()) == [1] * 11
    assert [len(desk.shop.sent("GET", f"/orders/{task}")) for task in failed] == [1] * 5
    desk.notice("resolved")
    assert [one.kind for one in desk.notices()] == ["incident", "repair", "promotion", "resolved"]


def test_auto_promotes_a_verified_repair_and_finishes_late_failures_on_the_old_version(desk):
    failed = desk.break_after_passing(4, heal="auto")
    desk.healed(failed)
    assert desk.live() == 2
    desk.run(25, "succeeded")

    late = desk.run(3, "failed", version=1)
    assert {result.version for result in desk.healed(late)} == {2}
    desk.incident(status="resolved", runs=7)
    assert len(desk.incidents()) == 1
    assert list(desk.payments().values()) == [1] * 38


def test_many_failures_at_once_on_two_diagnosers_are_one_incident_and_two_causes_are_two(desk):
    desk.deploy("off")
    desk.answer = lambda order: (original, moved, moved, moved, refused)[order % 5](order)
    tasks = desk.submit(150)
    desk.incident(runs=90)
    assert desk.incident(runs=30)["diagnosis"]["cause"] == "access_denied"
    assert [(one["status"], one["repair"]) for one in desk.incidents()] == [("open", None)] * 2
    assert not any(desk.client.wait(desk.name, task).may_heal for task in tasks)
    assert [one.kind for one in desk.notices()] == ["incident"] * 2

    async def deliver_again(bus):
        for task in tasks[:40]:
            await bus.send(healing.ENDED, RunRef(run=f"{desk.name}.{task}.1"))

    desk.cluster.on_bus(deliver_again)
    desk.answer = moved
    desk.run(1, "failed")
    desk.incident(runs=91)
    assert sorted(one["runs"] for one in desk.incidents()) == [30, 91]
    assert len(desk.client.versions(desk.name)) == 1


def test_a_cancelled_task_is_not_healed(desk):
    handled, *others = desk.break_after_passing(3)
    desk.client.cancel(desk.name, handled)
    desk.client.promote(desk.name, desk.incident(status="proposed")["repair"]["version"])
    desk.healed(others)
    incident = desk.incident(status="resolved", runs=3)
    assert desk.client.wait(desk.name, handled, healing=True).status == "failed"
    assert desk.client.incident(incident["id"])["runs"][f"{desk.name}.{handled}.1"] == "cancelled"


def test_cancelled_runs_and_rejected_tasks_open_no_incident(desk):
    desk.deploy(text=WORKFLOW.replace("steps:\n", "steps:\n  nap: {kind: wait, seconds: 600}\n"))
    assert desk.client.run(desk.name, {"order": "none"}).status == "rejected"
    [task] = desk.submit(1)
    desk.client.cancel(desk.name, task)
    assert desk.client.wait(desk.name, task).status == "cancelled"
    desk.answer = refused
    desk.run(1, "failed")
    desk.incident(runs=1)
    assert [one["diagnosis"]["cause"] for one in desk.incidents()] == ["access_denied"]


def test_runs_that_fail_again_for_a_second_fault_get_a_new_incident_and_heal_too(desk):
    notify = """\
  customer:
    kind: http
    after: [receipt]
    url: SHOP/customers/${{ inputs.order }}
  greeting:
    kind: set
    value: Dear ${{ steps.customer.body.name }}
outputs:"""
    desk.shop.on("GET", "/customers/*", lambda sent: {"name": f"Customer {sent.path[11:]}"})
    desk.deploy("auto", WORKFLOW.replace("outputs:", notify))
    desk.run(6, "succeeded")
    desk.answer = moved
    desk.shop.on(
        "GET", "/customers/*", lambda sent: {"who": {"name": f"Customer {sent.path[11:]}"}}
    )
    desk.healed(desk.run(4, "failed"))
    eventually(lambda: {one["status"] for one in desk.incidents()} == {"resolved"})
    assert list(desk.payments().values()) == [1] * 10
    assert desk.client.run(desk.name, {"order": 99}).status == "succeeded"


def test_feedback_makes_a_wrong_answer_a_failure_that_is_repaired(desk):
    wrong = "value: ${{ steps.order.body.id }}"
    desk.deploy(text=WORKFLOW.replace("value: ${{ steps.order.body.total }}", wrong))
    tasks = desk.run(5, "succeeded")
    for task in tasks:
        desk.client.feedback(desk.name, task, {"refunded": total_of(int(task))})
    incident = desk.incident(status="proposed", runs=5)
    assert incident["repair"]["verdict"] == "verified"
    desk.client.promote(desk.name, incident["repair"]["version"])
    desk.incident(status="resolved")
    desk.healed(tasks)
    assert list(desk.payments().values()) == [1] * 5


def test_a_called_workflow_is_patched_and_its_callers_runs_finish(desk):
    caller = """
        name: calls-NAME
        heal: auto
        inputs: {order: {type: integer}}
        steps:
          desk: {kind: call, workflow: NAME, with: {order: "${{ inputs.order }}"}}
        outputs: {refunded: "${{ steps.desk.refunded }}"}
    """
    desk.deploy()
    desk.cluster.deploy(caller.replace("NAME", desk.name))
    callee, desk.name = desk.name, f"calls-{desk.name}"
    desk.run(6, "succeeded")
    desk.answer = moved
    failed = desk.run(3, "failed")
    incident = desk.incident(status="proposed", runs=3)
    assert incident["repair"] == {"verdict": "verified", "version": 2, "workflow": callee}
    assert "heal: propose" in desk.client.incident(incident["id"])["repair"]["needs_person"][0]
    desk.client.promote(callee, 2)
    desk.healed(failed)
    desk.incident(status="resolved")
    assert list(desk.payments().values()) == [1] * 9


def test_an_edit_finishes_its_run_and_leaves_the_live_version_alone(desk):
    failed = desk.break_after_passing(2, text=WORKFLOW + "edits: {max: 1}\n")
    edits = {result.version for result in desk.healed(failed)}
    versions = desk.client.versions(desk.name)
    assert [one["version"] for one in versions if one["origin"] == "edit"] == list(edits)
    assert desk.live() == 1
    desk.incident(status="proposed", runs=2)
    assert list(desk.payments().values()) == [1] * 8


@pytest.mark.parametrize(("most", "status"), [(1, "failed"), (2, "succeeded")])
def test_a_task_gets_no_more_edits_than_its_workflow_allows(desk, most, status):
    """The second fault lies behind an effect, where no trial of the first edit can see it."""
    mail = """\
  mail: {kind: http, method: POST, url: SHOP/mails, after: [receipt]}
  sent: {kind: set, value: "${{ steps.mail.body.ticket }}"}
outputs:"""
    desk.name += str(most)
    desk.shop.on("POST", "/mails", lambda sent: {"ticket": sent.headers["idempotency-key"]})
    desk.deploy(text=WORKFLOW.replace("outputs:", mail) + f"edits: {{max: {most}}}\n")
    desk.run(6, "succeeded")
    desk.answer = moved
    desk.shop.on("POST", "/mails", lambda s: {"mail": {"ticket": s.headers["idempotency-key"]}})
    [task] = desk.run(1, "failed")
    eventually(lambda: sum(bool(one["repair"]) for one in desk.incidents()) == 2 or most == 2)
    eventually(lambda: desk.latest(task).run.endswith(f".{most + 1}"))
    assert desk.latest(task).status == status
    assert [one["origin"] for one in desk.client.versions(desk.name)].count("edit") == most
    assert len(desk.shop.sent("POST", "/mails")) == 7
