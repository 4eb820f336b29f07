"""`mendflow optimize` on files, and experiments on a running system."""

import json

import pytest

from mendflow import BadInputError
from mendflow.adapters.bus.results import notify
from mendflow.model.messages import Notice
from tests.optimization.desk import knowing, tickets
from tests.optimization.test_graph_changes import WASTEFUL
from tests.support.cluster import PATIENCE, Cluster, eventually
from tests.support.mocks import MockServer
from tests.test_readme import blocks

PAGE = "docs/optimization.md"
WORKFLOW = "mendflow: 1\nname: desk\n" + WASTEFUL.replace("large", "openai/large")
SETTINGS = """
[models."openai/small"]
input_price = 0.1
output_price = 0.1
[models."openai/large"]
input_price = 2
output_price = 2
"""


@pytest.fixture(scope="module")
def server():
    with MockServer() as server:
        yield server.chat(lambda request: knowing(request.json["model"], request.json["messages"]))


@pytest.fixture(scope="module")
def cluster(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    (folder / "mendflow.toml").write_text(SETTINGS)
    with Cluster(folder, env=server.env | {"MENDFLOW_DRIFT_EXPERIMENTS_PER_DAY": "1"}) as cluster:
        cluster.start("planner", "executor", "monitor", "optimizer")
        yield cluster
        assert "Traceback" not in cluster.log, cluster.log


def test_the_example_in_the_manual_gives_a_better_file_a_page_and_the_card(cluster):
    folder, [command] = cluster.folder, blocks(PAGE, "sh")
    (folder / "desk.yaml").write_text("# Sorts <b>tickets</b>.\n" + blocks(PAGE, "yaml")[0])
    rows = ({"inputs": inputs, "expected": {"team": team}} for inputs, team in tickets(10))
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert cluster.json(*command.split()[1:])["optimization"]["outcome"] == "improved"
    lean, page = (folder / "lean.yaml").read_text(), (folder / "card.html").read_text()
    assert ("# Sorts" in lean, lean.count("kind: llm"), "openai/small" in lean) == (True, 1, True)
    assert [text in page for text in ("<svg", "<b>", "src=", "href=")] == [
        True,
        False,
        False,
        False,
    ]
    assert not list(folder.glob("*.search"))
    refused = cluster.cli(*command.split()[1:], "--only", "magic")
    assert (refused.returncode, "--only: should be 'demonstrations'" in refused.stderr) == (2, True)


def test_an_experiment_on_recorded_traffic_is_proposed_with_a_canary(cluster, server):
    cluster.deploy(WORKFLOW)
    with pytest.raises(BadInputError, match="0 recorded run"):
        cluster.client.start_experiment("desk")
    for inputs, team in tickets(12):
        result = cluster.client.run("desk", inputs, timeout=PATIENCE)
        cluster.client.feedback("desk", result.id, {"team": team})
    labelled = "SELECT count(feedback) AS n FROM runs"
    eventually(lambda: cluster.client.sql(labelled)[0]["n"] == 12)
    ended = cluster.json("experiment", "desk", "--wait", "--canary", "50%")
    found = ended["report"]["optimization"]
    assert (ended["status"], ended["version"], "feedback" in found["quality_from"]) == (
        "proposed",
        2,
        True,
    )
    assert found["offline"]["replayed_calls"] >= 4 * 12
    assert [one["standing"] for one in cluster.client.versions("desk")] == ["promoted", "canary"]
    assert cluster.client.sql("SELECT count(*) AS n FROM runs") == [{"n": 12}]
    assert cluster.json("experiments")[0]["id"] == ended["id"]


def test_a_drift_alert_starts_an_experiment(cluster):
    cluster.deploy(WORKFLOW.replace("name: desk", "name: drifting"))
    for inputs, team in tickets(4):
        cluster.client.submit("drifting", inputs, expected={"team": team})
    ended = "SELECT count(ended_at) AS n FROM runs WHERE workflow = 'drifting'"
    eventually(lambda: cluster.client.sql(ended)[0]["n"] == 4)
    notice = Notice(workflow="drifting", kind="drift", message="its runs have changed")
    cluster.on_bus(lambda bus: notify(bus, notice))
    [started] = eventually(lambda: cluster.client.experiments("drifting"))
    assert started["cause"] == "drift"
    eventually(lambda: cluster.client.experiment(started["id"])["status"] == "proposed")
