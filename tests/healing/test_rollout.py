"""What a person does about an incident: retry, stop, reject, canary and roll back."""

import pytest

from mendflow import BadInputError
from mendflow.adapters.bus import channels
from mendflow.model.versions import Promote
from tests.healing.desk import WORKFLOW, Desk, moved
from tests.support.cluster import Cluster, eventually
from tests.support.mocks import Response


def test_after_an_outage_the_runs_are_retried_together_or_one_by_one(desk):
    desk.deploy("off")
    desk.shop.on("POST", "/payments", Response(status=503))
    first, *others = desk.run(5, "failed")
    incident = desk.incident(runs=5, status="open")
    assert incident["diagnosis"]["step"] == "pay"
    assert "pay    sent again: 5" in desk.cluster.cli("incidents", incident["id"]).stdout

    desk.client.retry_incident(incident["id"])
    desk.incident(runs=10, status="open")
    assert list(desk.payments().values()) == [2] * 5

    desk.shop.on("POST", "/payments", {"paid": True})
    desk.client.retry(desk.name, first)
    eventually(lambda: desk.latest(first).status == "succeeded")
    with pytest.raises(BadInputError, match="succeeded"):
        desk.client.retry(desk.name, first)
    assert desk.cluster.cli("retry", incident["id"]).returncode == 0
    desk.incident(runs=10, status="resolved")
    desk.healed(others)
    assert list(desk.payments().values()) == [3] * 5
    assert len({sent.headers["idempotency-key"] for sent in desk.shop.sent("POST")}) == 5
    assert len(desk.shop.sent("GET")) == 5


def test_a_write_whose_answer_is_read_is_not_settled_without_one(desk):
    desk.deploy("off", WORKFLOW.replace("steps.order.body.total", "steps.pay.body.total"))
    desk.shop.on("POST", "/payments", Response(hang_up=True))
    [task] = desk.run(1, "failed")
    with pytest.raises(BadInputError, match=r"reads steps\.pay\.body\.total"):
        desk.client.settle(desk.name, task, happened=True)

    desk.client.settle(desk.name, task, happened=True, value={"body": {"total": 7}})
    eventually(lambda: desk.latest(task).outputs == {"refunded": 7})


def test_a_deploy_says_when_it_drops_a_repair(desk):
    desk.healed(desk.break_after_passing(2, heal="auto"))
    file = desk.cluster.folder / "brought-home.yaml"

    file.write_text(desk.client.source(desk.name, 1))
    assert (
        "lacks changes that mendflow made in version 2" in desk.cluster.cli("deploy", file).stderr
    )
    desk.client.rollback(desk.name)
    file.write_text(desk.client.source(desk.name, 2) + "goal: Refund an order.\n")
    assert desk.cluster.cli("deploy", file).stderr == ""


def test_a_write_in_doubt_is_left_to_be_settled(desk):
    desk.deploy("off")
    desk.shop.on("POST", "/payments", Response(hang_up=True))
    [task] = desk.run(1, "failed")
    incident = desk.incident(runs=1)["id"]
    with pytest.raises(BadInputError, match="mendflow settle"):
        desk.client.retry(desk.name, task)
    assert f"settle {desk.name} {task} " in desk.client.incident(incident)["next_command"]
    desk.client.retry_incident(incident)
    eventually(lambda: list(desk.client.incident(incident)["runs"].values()) == ["left"])
    desk.client.settle(desk.name, task, happened=True)
    desk.incident(status="resolved")
    assert desk.payments() == {task: 1}


def test_a_repair_that_was_rolled_back_is_not_promoted_again_and_finishes_no_more(desk):
    desk.healed(desk.break_after_passing(3, heal="auto"))
    assert desk.client.rollback(desk.name) == 1
    later = desk.run(6, "failed")
    incident = desk.incident(runs=9, status="open")
    assert desk.client.incident(incident["id"])["repair"]["standing"] == "withdrawn"

    async def promote_unattended(bus):
        await bus.ask(channels.PROMOTE, Promote(workflow=desk.name, version=2, by_person=False))

    with pytest.raises(BadInputError, match="rolled back"):
        desk.cluster.on_bus(promote_unattended)
    assert {desk.latest(task).status for task in later} == {"failed"}
    desk.client.promote(desk.name, 2)
    desk.healed(later)
    assert len(desk.client.versions(desk.name)) == 2


def test_a_rejected_repair_stays_out_of_use(desk):
    desk.break_after_passing(2)
    desk.incident(status="proposed")
    assert desk.cluster.cli("reject", desk.name, 2).returncode == 0
    desk.incident(status="open")
    standings = [one["standing"] for one in desk.client.versions(desk.name)]
    assert standings == ["promoted", "withdrawn"]
    with pytest.raises(BadInputError, match="rollback"):
        desk.client.reject_version(desk.name, 1)


def test_a_canary_that_does_worse_is_rolled_back_and_its_failed_runs_heal(desk):
    desk.deploy("auto")
    desk.deploy("auto", WORKFLOW.replace("body.total", "body.sum"))
    desk.client.rollback(desk.name)
    assert desk.cluster.json("promote", desk.name, 2, "--canary", "50%")["canary"] == 2
    tasks = desk.submit(30)
    assert {desk.client.wait(desk.name, task).version for task in tasks} == {1, 2}
    eventually(
        lambda: any("canary" in one.data for one in desk.notices() if one.kind == "rollback")
    )
    assert {result.version for result in desk.healed(tasks)} == {1}
    assert list(desk.payments().values()) == [1] * 30
    desk.run(10, "succeeded")


def test_a_canary_that_does_better_stays_and_finishes_nothing_until_it_is_promoted(desk):
    failed = desk.break_after_passing(3)
    desk.incident(status="proposed")
    desk.client.promote(desk.name, 2, canary=0.5)
    tasks = desk.submit(20)
    ends = {(one.version, one.status) for one in (desk.client.wait(desk.name, t) for t in tasks)}
    assert ends == {(1, "failed"), (2, "succeeded")}
    desk.incident(status="canary")
    assert {desk.latest(task).status for task in failed} == {"failed"}
    desk.client.promote(desk.name, 2)
    desk.healed(failed + tasks)


@pytest.mark.parametrize(
    "arguments",
    [("incidents", "no.such>"), ("retry", "0123456789"), ("promote", "a", "1", "--canary", "5")],
)
def test_a_mistyped_command_is_bad_input(cluster, arguments):
    done = cluster.cli(*arguments)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr


def test_finishing_keeps_to_its_limits_and_outlives_its_planner(tmp_path, shop):
    env = {"MENDFLOW_SECRET_SHOP": "made-up", "MENDFLOW_REPAIRS_PER_DAY": "1"}
    with Cluster(tmp_path, env=env) as cluster:
        slow = cluster.spawn("planner", env={"MENDFLOW_FINISH_PER_SECOND": "1"})
        cluster.start("executor", "diagnoser", "repairer")
        desk = Desk(cluster, shop, "desk")
        failed = desk.break_after_passing(40)
        incident = desk.incident(status="proposed", runs=40)["id"]
        desk.client.promote("desk", 2)
        eventually(lambda: desk.client.incident(incident)["incident"]["tally"]["healed"])
        desk.client.stop_incident(incident)
        desk.incident(status="stopped")
        assert desk.latest(failed[-1]).status == "failed"

        desk.client.retry_incident(incident)
        cluster.kill(slow)
        cluster.start("planner", env={"MENDFLOW_FINISH_WITHIN_HOURS": "1e-9"})
        desk.healed(failed)
        desk.incident(status="resolved", runs=40)
        assert list(desk.payments().values()) == [1] * 46

        [too_old] = desk.run(1, "failed", version=1)
        eventually(lambda: desk.client.incident(incident)["incident"]["tally"]["left"] == 1)
        assert desk.client.incident(incident)["preview"]["too_old"] == 1
        assert desk.latest(too_old).status == "failed"

        desk.answer = lambda order: {"id": order, "sums": moved(order)["amounts"]}
        desk.run(2, "failed")
        eventually(lambda: any("repairs_per_day" in one.message for one in desk.notices()))
        assert desk.incident(runs=2)["repair"] is None
