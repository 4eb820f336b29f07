"""What must hold over several planners and executors at once."""

import json
import time
from itertools import pairwise

import pytest

from tests.support import plain
from tests.support.cluster import Cluster, eventually
from tests.support.mocks import MockServer

INTERVAL = 0.5


@pytest.fixture(scope="module")
def provider():
    with MockServer() as server:
        yield server


@pytest.fixture(scope="module")
def pairs(tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("pairs")
    limit = f'[models."openai/slow"]\nrequests_per_minute = {60 / INTERVAL}\n'
    (folder / "mendflow.toml").write_text(limit)
    with Cluster(folder, env=provider.env) as cluster:
        cluster.start("planner", "planner", "executor", "executor", flags=["--slots", "3"])
        eventually(lambda: len(cluster.board().executors) == 2)
        yield cluster


def test_a_schedule_fires_once_however_many_planners_run(pairs):
    text = """
        name: ticking
        schedules: [{cron: "* * * * * *", inputs: {word: tick}}]
        inputs: {word: {type: string}}
        steps:
          say: {kind: set, value: "${{ inputs.word }}"}
        outputs: {word: "${{ steps.say }}"}
    """
    began = time.time()
    pairs.deploy(text)
    eventually(lambda: len(plain.results(pairs, "ticking")) >= 3)
    pairs.deploy(text.replace("* * * * * *", "0 0 29 2 *"))
    results = plain.results(pairs, "ticking")
    assert len({one["id"] for one in results}) == len(results) <= time.time() - began + 1
    assert all(one["outputs"] == {"word": "tick"} for one in results)


def test_a_models_rate_limit_holds_over_all_executors(pairs, provider):
    provider.chat("hello")
    pairs.deploy("name: paced\nsteps:\n  ask: {kind: llm, model: openai/slow, prompt: hi}")
    began = time.time()
    tasks = [pairs.client.submit("paced") for _ in range(6)]
    assert {pairs.client.wait("paced", task, timeout=120).status for task in tasks} == {"succeeded"}
    logs = [plain.events(pairs, "paced", task) for task in tasks]
    assert len({log[1]["executor"] for log in logs}) == 2

    # Load can delay a request, but nothing may hasten one: the last turn comes no sooner than this.
    [turn] = plain.stored(pairs, "$KV.mendflow_turns.>")
    assert turn.sequence == 6
    assert json.loads(turn.data)["at"] >= began + 5 * INTERVAL
    assert max(log[-1]["at"] for log in logs) >= json.loads(turn.data)["at"]


def test_tokens_are_streamed_to_subscribers(pairs, provider):
    provider.chat("one two three")
    pairs.deploy("""
        name: streamed
        steps:
          write: {kind: llm, model: openai/quick, prompt: hi, stream: true}
    """)
    tokens = pairs.client.tokens("streamed", "t")
    assert pairs.client.run("streamed", id="t", timeout=120).status == "succeeded"
    assert [next(tokens).text for _ in range(3)] == ["one", " two", " three"]


def test_a_workflows_concurrency_holds_over_all_executors(pairs):
    pairs.deploy("name: single\nconcurrency: 1\nsteps:\n  nap: {kind: wait, seconds: 0.1}")
    tasks = [pairs.client.submit("single") for _ in range(5)]
    for task in tasks:
        pairs.client.wait("single", task, timeout=60)
    logs = [plain.events(pairs, "single", task) for task in tasks]
    spans = sorted((log[1]["at"], log[-1]["at"]) for log in logs)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))


def test_waiting_runs_hold_no_slot(pairs):
    pairs.deploy("name: patient\nsteps:\n  ask: {kind: approval, ask: Well?}")
    tasks = [pairs.client.submit("patient") for _ in range(30)]
    eventually(lambda: pairs.board().parked == 30)
    assert pairs.board().running == 0
    for task in tasks:
        pairs.client.approve("patient", task, "ask")
    eventually(lambda: len(plain.results(pairs, "patient")) == 30)


def test_a_published_collection_reaches_the_executors(pairs, tmp_path):
    (tmp_path / "refunds.md").write_text("Refunds take five working days.")
    (tmp_path / "parcels.md").write_text("Parcels go by sea.")
    assert pairs.cli("index", "faq", tmp_path, "--publish").returncode == 0
    pairs.deploy("""
        name: answering
        steps:
          find: {kind: retrieve, from: faq, query: refund, top: 1}
        outputs: {source: "${{ steps.find[0].source }}"}
    """)
    assert pairs.client.run("answering", timeout=60).outputs == {"source": "refunds.md"}
