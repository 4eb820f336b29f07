"""A workflow breaks on the running system, and heals."""


def test_a_promoted_repair_finishes_the_failed_runs_and_nobody_is_paid_twice(desk):
    failed = desk.break_after_passing(5)
    incident = desk.incident(status="proposed", runs=5)
    assert incident.keys() == {"id", "workflow", "status", "runs", "diagnosis", "repair"}
    assert incident["repair"] == {"verdict": "verified", "version": 2}
    assert incident["diagnosis"]["cause"] == "interface_mismatch"
    assert desk.live() == 1
    assert all(desk.latest(task).may_heal for task in failed)

    shown = desk.cluster.cli("incidents", incident["id"]).stdout
    print(shown)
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
    assert len(desk.shop.sent("GET")) == 11
    desk.notice("resolved")
    assert [one.kind for one in desk.notices()] == ["incident", "repair", "promotion", "resolved"]
