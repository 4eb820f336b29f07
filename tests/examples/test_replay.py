"""`mendflow.testing`, and the tests that `mendflow record` writes."""

import json
import re
import runpy
from pathlib import Path

import pytest

import mendflow
from mendflow.testing import assert_fixed, record, replay
from tests.support.cluster import Cluster
from tests.support.mocks import MockServer, Response

SECRET = "made/up+secret"
DESK = """
mendflow: 1
name: desk
inputs: {shop: {type: string}}
steps:
  order:
    kind: http
    url: ${{ inputs.shop }}/orders/1?key=${{ secrets.SHOP }}
  total: {kind: set, value: "${{ steps.order.body.total }}"}
  pay: {kind: http, method: POST, url: "${{ inputs.shop }}/pay", json: "${{ steps.total }}"}
outputs: {total: "${{ steps.total }}", paid: "${{ steps.pay.body }}"}
"""


def edit(old, new):
    Path("desk.yaml").write_text(Path("desk.yaml").read_text().replace(old, new))


@pytest.fixture
def recorded(cli, monkeypatch):
    """Records a run against a shop that is gone afterwards, as is the secret."""

    def against(order):
        Path("desk.yaml").write_text(DESK)
        with MockServer() as shop, monkeypatch.context() as patch:
            patch.setenv("MENDFLOW_SECRET_SHOP", SECRET)
            shop.on("GET", "/orders/1", order).on("POST", "/pay", {"ok": True})
            return record("desk.yaml", {"shop": shop.url}, to="run.jsonl")

    return against


def generated_test(cli):
    status, [reply], _ = cli("record", "run.jsonl", "--workflow", "desk.yaml")
    assert status == 0
    [test] = [v for k, v in runpy.run_path(reply["test"]).items() if k.startswith("test_")]
    return test


def test_a_replay_needs_no_server_and_no_secret(recorded):
    live = recorded({"total": 5})
    run = replay("desk.yaml", "run.jsonl")
    assert run.outputs == live.outputs == {"total": 5, "paid": {"ok": True}}
    assert run.requests["order"]["url"].endswith("?key=***")
    assert "secret" not in Path("run.jsonl").read_text()


def test_an_unrecorded_request_shows_what_differs_and_can_be_stubbed(recorded):
    recorded({"total": 5})
    with pytest.raises(AssertionError, match=r'(?s)step pay .*-  "json": 5,\n\+  "json": 7,'):
        replay("desk.yaml", "run.jsonl", stubs={"total": 7})
    run = replay("desk.yaml", "run.jsonl", stubs={"total": 7, "pay": {"body": "done"}})
    assert run.outputs == {"total": 7, "paid": "done"}
    with pytest.raises(mendflow.BadInputError, match="did you mean 'total'"):
        replay("desk.yaml", "run.jsonl", stubs={"totl": 7})


def test_a_failed_run_becomes_a_test_that_fails_until_the_workflow_is_fixed(recorded, cli):
    recorded({"amount": 5})
    test = generated_test(cli)
    with pytest.raises(AssertionError, match=r"fails at total \(expression\)"):
        test()
    edit("body.total", "body.amount")
    with pytest.warns(UserWarning, match="pay"):
        test()
    edit("orders/1", "orders/2")
    with pytest.raises(AssertionError, match="step order has no answer"):
        test()
    assert cli("record", "run.jsonl")[0] == 2


def test_a_good_run_becomes_a_test_of_its_outputs(recorded, cli):
    recorded({"total": 5})
    test = generated_test(cli)
    test()
    edit('total: "${{ steps.total }}"', "total: 6")
    with pytest.raises(AssertionError):
        test()


def test_a_refused_request_counts_as_fixed_once_another_is_sent(recorded):
    recorded(Response(status=404))
    with pytest.raises(AssertionError, match="404"):
        assert_fixed("desk.yaml", "run.jsonl")
    edit("orders/1", "v2/orders/1")
    with pytest.warns(UserWarning, match="order"):
        assert_fixed("desk.yaml", "run.jsonl")


def test_a_failure_that_is_not_reached_does_not_count_as_fixed(recorded):
    recorded({"amount": 5})
    edit("steps.order.body.total", "steps.other.body.total")
    edit("  total: {kind", "  other: {kind: http, url: '${{ inputs.shop }}'}\n  total: {kind")
    with pytest.raises(AssertionError, match="cannot be told"):
        assert_fixed("desk.yaml", "run.jsonl")


def test_a_wrong_answer_stays_wrong_in_the_replay(cli):
    text = "mendflow: 1\nname: desk\nsteps: {a: {kind: set, value: 1}}\noutputs: {a: 1}"
    Path("desk.yaml").write_text(text)
    Path("cases.jsonl").write_text(json.dumps({"inputs": {}, "expected": {"a": 2}}))
    cli("run", "desk.yaml", "--cases", "cases.jsonl", "--record", "logs")
    _, [reply], _ = cli("record", "logs/desk-1.jsonl")
    assert "2 was expected" in reply["failure"]
    edit("{a: 1}", "{a: 2}")
    assert assert_fixed("desk.yaml", reply["recording"]).outputs == {"a": 2}


def test_a_log_that_lacks_a_line_is_bad_input(recorded, cli):
    recorded({"total": 5})
    lines = Path("run.jsonl").read_text().splitlines()
    Path("run.jsonl").write_text("\n".join(lines[:2] + lines[3:]))
    status, _, error = cli("record", "run.jsonl")
    assert (status, "event 2 (step.succeeded)" in error) == (2, True)


def test_the_manuals_examples_pass(cli):
    cli("init")
    cli("run", "refund.yaml", "--record", "recordings")
    page = (Path(__file__).parents[2] / "docs/testing.md").read_text()
    Path("example.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    tests = [v for k, v in runpy.run_path("example.py").items() if k.startswith("test_")]
    assert [test() for test in tests] == [None, None]


def test_a_failed_task_of_the_running_system_becomes_a_test_with_its_files(tmp_path):
    child = "name: child\nsteps: {a: {kind: set, value: '${{ 1 / 0 }}'}}"
    with Cluster(tmp_path) as cluster:
        cluster.start("planner", "executor")
        cluster.deploy(child)
        cluster.deploy("name: parent\nsteps: {sub: {kind: call, workflow: child}}")
        cluster.cli("submit", "parent", "--id", "t-1", "--wait")
        reply = cluster.json("record", "parent", "t-1")
    assert "fails at sub.a" in reply["failure"]
    (tmp_path / "tests/child.yaml").write_text("mendflow: 1\n" + child.replace("/ 0", "/ 1"))
    runpy.run_path(tmp_path / reply["test"])["test_parent_t_1_is_fixed"]()
