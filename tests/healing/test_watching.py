"""What the diagnoser learns, warns of, keeps to itself and forgets."""

import json

from mendflow.adapters.bus import insight, reading
from mendflow.model import spans
from mendflow.model.insight import SpanBatch
from mendflow.model.spans import Span
from tests.healing.desk import SECRET, moved, original, refused
from tests.support.cluster import eventually

BUCKETS = ("incidents", "dossiers", "experience", "filed", "ledger", "profiles")


def stored(cluster):
    """All that healing keeps, and every notice."""

    async def read(bus):
        streams = [*(f"KV_mendflow_{name}" for name in BUCKETS), "MENDFLOW_NOTICES"]
        entries = [one for stream in streams for one in await reading.scan(bus, stream, "")]
        return "\n".join(one.subject + one.data.decode() for one in entries)

    return cluster.on_bus(read)


def test_an_expired_key_gets_no_patch_and_its_value_is_in_no_incident(desk):
    desk.deploy("auto")
    desk.answer = refused
    desk.run(3, "failed")
    incident = desk.incident(runs=3, repair={"verdict": "unrepaired", "version": None})
    assert incident["diagnosis"]["cause"] == "access_denied"
    shown = json.dumps(desk.client.incident(incident["id"]))
    assert "the key *** has expired" in shown
    assert SECRET not in shown + stored(desk.cluster) + desk.cluster.log


def test_an_erased_task_leaves_nothing_in_incidents_or_profiles(desk):
    desk.deploy()
    desk.answer = lambda order: original(order) | {"total": 770000.25 + order}
    passed = desk.run(3, "succeeded")
    desk.answer = lambda order: moved(order) | {"amounts": {"total": 770000.25 + order}}
    failed = desk.run(1, "failed")
    desk.incident(runs=1)
    failed += desk.run(2, "failed")
    desk.incident(runs=3, status="proposed")
    marks = [f"77000{task}.25" for task in (passed[0], failed[0])] + [f"{desk.name}.{failed[0]}.1"]
    assert all(mark in stored(desk.cluster) for mark in marks)

    for task in passed[0], failed[0]:
        desk.client.erase(desk.name, task)
    eventually(lambda: not any(mark in stored(desk.cluster) for mark in marks))
    assert desk.incident(runs=2)["diagnosis"]["cause"] == "interface_mismatch"
    for task in failed[1:]:
        desk.client.erase(desk.name, task)
    eventually(lambda: not desk.incidents())


def learned_about(desk, field):
    specs = desk.client.specs(desk.name)["specifications"]
    return [one for one in specs if one["source"] == "learned" and field in one["predicate"]]


def test_runs_that_pass_but_break_what_was_learned_warn_once_unless_it_is_muted(desk):
    desk.deploy()
    desk.answer = lambda order: original(order) | {"region": f"north {order}"}
    desk.run(30, "succeeded")
    for muted in eventually(lambda: learned_about(desk, "region")):
        desk.client.specs(desk.name, "mute", muted["id"])
    assert all(one["muted"] for one in learned_about(desk, "region"))
    eventually(lambda: desk.client.specs(desk.name)["runs"] == 30)
    assert desk.notices() == []

    desk.answer = lambda order: {"id": order, "total": 12.5 + order, "currency": 978, "region": 1}
    desk.run(6, "succeeded")
    eventually(lambda: desk.client.specs(desk.name)["runs"] == 36)
    warned = [one.data["assertion"] for one in eventually(desk.notices)]
    assert any("currency" in one for one in warned)
    assert not any("region" in one for one in warned)
    assert len(warned) == len(set(warned))
    assert desk.incidents() == []


def test_a_pinned_specification_is_a_check(desk):
    desk.deploy("off")
    desk.run(25, "succeeded")
    specs = eventually(lambda: learned_about(desk, "'currency' in"))
    assert specs[0]["id"] in desk.cluster.cli("specs", desk.name).stdout
    assert desk.cluster.cli("specs", desk.name, "--pin", specs[0]["id"]).returncode == 0
    desk.run(1, "succeeded")
    desk.answer = lambda order: {"id": order, "total": 1}
    [task] = desk.run(1, "failed")
    assert (desk.latest(task).error.step, desk.latest(task).error.type) == ("order", "check")


def foreign_trace(number, service, **marks):
    shared = {"trace_id": f"{number:032x}", "start": 1, "end": 2, "status": "error"}
    shared |= {"service": service, "status_message": "429 You exceeded your current quota"}
    agent = {spans.OPERATION: "invoke_agent", **marks}
    chat = {spans.OPERATION: "chat", spans.REQUEST_MODEL: "small", **marks}
    return [
        Span(span_id="b" * 16, parent_id="a" * 16, name="chat small", attributes=chat, **shared),
        Span(span_id="a" * 16, name="travel", attributes=agent, **shared),
    ]


def test_failed_foreign_traces_that_come_in_pieces_make_one_incident(cluster):
    ours = foreign_trace(9, "exported", **{spans.RUN: "desk.1.1"})
    pieces = [span for number in (1, 2, 3) for span in foreign_trace(number, "travel bot")]

    async def send(bus):
        for batch in [ours, *([span] for span in pieces), pieces]:
            await bus.send(insight.SPANS, SpanBatch(spans=batch))

    def foreign():
        found = (cluster.client.incident(one["id"]) for one in cluster.client.incidents())
        return [one["incident"] for one in found if one["incident"]["platform"] == "otel"]

    cluster.on_bus(send)
    eventually(lambda: [one["tally"]["runs"] for one in foreign()] == [3])
    assert foreign()[0]["diagnosis"]["cause"] == "quota"
    assert foreign()[0]["repairs"] == []
