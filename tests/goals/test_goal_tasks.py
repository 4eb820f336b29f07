"""Tasks that name a goal, on a running system."""

import json
from collections import Counter

import pytest

from mendflow import BadInputError
from tests.goals.office import letters, reach, until_waiting
from tests.support.cluster import PATIENCE, eventually

SPLIT = """
name: split-words
goal: Split a text into words.
inputs: {text: {type: string}}
steps: {split: {kind: set, value: "${{ inputs.text.split() }}"}}
outputs: {words: "${{ steps.split }}"}
"""
LONGEST = """
name: longest-word
goal: Find the longest word.
inputs: {words: {type: array, items: {type: string}}}
steps: {sorted: {kind: set, value: "${{ sorted([[len(w), w] for w in inputs.words]) }}"}}
outputs: {longest: "${{ steps.sorted[-1][1] }}"}
"""
WORDS = "Split the text into words, then find the longest word."
LETTER = "Send a letter to the recipient."
RATE = "Look up the exchange rate of the currency."


@pytest.fixture(scope="module")
def first(cluster):
    """The first task for WORDS, sent as any NATS client would."""
    cluster.deploy(SPLIT)
    cluster.deploy(LONGEST)
    task = {"id": "first", "goal": WORDS, "inputs": {"text": "a big ox"}}
    body = json.dumps(task | {"expected": {"longest": "big"}}).encode()
    cluster.on_bus(lambda bus: bus.js.publish("mendflow.tasks.submit", body))
    return cluster.client.wait("_goal", "first", timeout=PATIENCE)


def plan_of(result):
    return result.run.partition(".")[0]


def test_a_goal_is_planned_and_run_and_its_plan_becomes_an_agent(cluster, first):
    assert (first.workflow, first.id, first.outputs) == ("_goal", "first", {"longest": "big"})
    agents = {one["name"]: one for one in cluster.client.agents()}
    plan = agents[plan_of(first)]
    assert (plan["is_plan"], plan["goal"]) == (True, WORDS)
    assert plan["parts"] == ["split-words", "longest-word"]
    assert agents["split-words"]["outcomes"]["novel"] == 1
    assert agents["split-words"]["life"] > agents["send_letter"]["life"]
    ordinary = cluster.client.run(plan_of(first), {"text": "to the point"}, timeout=PATIENCE)
    assert ordinary.outputs == {"longest": "point"}


def test_a_repeated_goal_reuses_its_plan_and_a_repeated_id_runs_once(cluster, http, first):
    task = {"id": "again", "goal": f" {WORDS}\n", "inputs": {"text": "in a while"}}
    again = http.post("/v1/tasks?wait=true", json=task).json()
    assert again["outputs"] == {"longest": "while"}
    assert again["run"].startswith(f"{plan_of(first)}.")
    assert http.get("/v1/goals/again").json()["source"] is None
    other = task | {"goal": "Something else."}
    assert http.post("/v1/tasks?wait=true", json=other).json() == again
    assert len(http.get("/v1/tasks/_goal/again/logs").json()) == 1


def test_a_goal_that_cannot_be_used_is_rejected(cluster, http):
    body = b'{"id": "blank", "goal": " "}'
    cluster.on_bus(lambda bus: bus.js.publish("mendflow.tasks.submit", body))
    result = cluster.client.wait("_goal", "blank", timeout=PATIENCE)
    assert (result.status, result.error.message[:5]) == ("rejected", "goal:")
    for wrong, place in (({"goal": 5}, "goal"), ({"goal": "x", "workflow": "w"}, "goal")):
        answer = http.post("/v1/tasks", json={"id": "blank", **wrong})
        assert (answer.status_code, answer.json()["detail"].split(":")[0]) == (422, place)


def test_an_unreachable_goal_says_what_is_missing_and_an_ambiguous_one_what_it_may_mean(cluster):
    vague = cluster.client.submit_goal("Round the price.", {"price": 2.5})
    error = reach(cluster, "Translate the poem into Welsh.", {"poem": ["la"]}).error
    assert (error.type, "Welsh" in error.message) == ("unreachable", True)
    error = cluster.client.wait("_goal", vague, timeout=PATIENCE).error
    assert error.type == "ambiguous"
    assert "round_up" in error.message
    assert "round_down" in error.message


def test_a_tool_without_a_declared_answer_learns_it_from_a_passing_run(cluster):
    assert "properties" not in cluster.client.agent("order_of")["returns"]
    cluster.deploy(
        """
        name: track
        steps: {order: {kind: tool, use: order_of, with: {customer: ada}}}
        """
    )
    cluster.client.run("track", timeout=PATIENCE)
    agent = cluster.client.agent("order_of")
    assert agent["returns"]["properties"]["parcel"] == {"type": "string"}
    assert agent["examples"][0]["inputs"] == {"customer": "ada"}
    with pytest.raises(BadInputError, match="did you mean 'order_of'"):
        cluster.client.agent("order_off")


def test_a_plan_with_effects_runs_only_once_it_is_approved(cluster, http):
    client = cluster.client
    for name in ("ada", "bo", "cy"):
        client.submit_goal(LETTER, {"recipient": name}, id=name)
    goal, *_ = [until_waiting(cluster, name) for name in ("ada", "bo", "cy")]
    assert "use: send_letter" in goal["source"]
    notice = next(client.notices("_goal", past=True))
    assert (notice.kind, notice.data["effects"]) == ("approval", ["send_letter"])
    eventually(lambda: len(client.waiting_goals()) == 3)
    assert http.get("/v1/tasks/_goal/ada").status_code == 202
    assert goal["plan"]["workflow"] not in [one["name"] for one in client.agents()]

    client.reject("_goal", "bo", "plan")
    client.cancel("_goal", "cy")
    assert client.result("_goal", "bo").error.type == "plan_rejected"
    assert client.result("_goal", "cy").status == "cancelled"
    with pytest.raises(BadInputError, match="rejected"):
        client.approve("_goal", "bo", "plan")
    assert letters(cluster) == []

    for _ in range(2):
        client.approve("_goal", "ada", "plan")
    assert client.wait("_goal", "ada", timeout=PATIENCE).status == "succeeded"
    assert reach(cluster, LETTER, {"recipient": "di"}).status == "succeeded"
    assert letters(cluster) == ["ada", "di"]
    assert client.waiting_goals() == []


def test_a_plan_whose_agent_gains_an_effect_needs_approval_after_all(cluster):
    head = "name: stamp\ngoal: Stamp a form.\ninputs: {form: {type: string}}\n"
    tail = "\noutputs: {stamped: '${{ steps.do }}'}"
    cluster.deploy(head + "steps: {do: {kind: set, value: ok}}" + tail)
    assert reach(cluster, "Stamp the form.", {"form": "f"}).status == "succeeded"
    cluster.deploy(
        head + "steps: {do: {kind: tool, use: send_letter, with: {recipient: x}}}" + tail
    )
    task = cluster.client.submit_goal("Stamp the form.", {"form": "f"})
    assert until_waiting(cluster, task)["plan"]["effects"] == ["stamp"]
    cluster.client.cancel("_goal", task)
    assert "x" not in letters(cluster)


def test_traffic_leaves_an_agent_that_turns_bad_and_comes_back_to_it(cluster):
    def send(numbers):
        """How many tasks each agent got, and how many of them failed."""
        used, failed = Counter(), 0
        for number in numbers:
            result = reach(cluster, RATE, {"currency": "EUR"}, id=f"rate-{number}")
            used.update(cluster.client.goal(result.id)["plan"]["uses"])
            failed += result.status != "succeeded"
        return used, failed

    [bad], failed = send(range(2))
    [good] = {"north_rate", "south_rate"} - {bad}
    assert failed == 0

    (cluster.folder / f"{bad}.down").touch()
    for number in range(100, 300):
        if cluster.client.agent(bad)["standing"] == "archived":
            break
        failed += send([number])[1]
    assert 2 <= failed <= 6
    assert send(range(40, 50)) == ({good: 10}, 0)

    (cluster.folder / f"{bad}.down").unlink()
    assert cluster.client.agent(bad, refresh=True)["standing"] == "active"
    used, failed = send(range(50, 80))
    assert (failed, used[bad] >= 3, used[good] >= 3) == (0, True, True)


def test_feedback_on_a_goal_costs_its_agents_life(cluster, first):
    result = reach(cluster, WORDS, {"text": "all wrong"})
    cluster.client.feedback("_goal", result.id, {"longest": "all"})
    eventually(lambda: cluster.client.agent("longest-word")["outcomes"].get("drifted") == 1)
    assert cluster.client.agent(plan_of(first))["standing"] == "ailing"


def test_erasing_a_goal_erases_its_run_too(cluster, first):
    task = cluster.client.goal("first")["task"]
    cluster.client.erase("_goal", "first")
    assert cluster.client.goal("first") is None
    assert cluster.client.result("_goal", "first") is None
    assert cluster.client.result(**task) is None
    assert "a big ox" not in json.dumps(cluster.client.agent("split-words"))


def test_planning_holds_up_no_task_and_outlives_its_planner(cluster, first):
    [doomed] = cluster.alive("planner")
    (cluster.folder / "weighing").unlink(missing_ok=True)
    (cluster.folder / "scales.busy").touch()
    goal = "Weigh the crate on the scales."
    crates = ["a", "bb", "ccc"]
    tasks = [
        cluster.client.submit_goal(goal, {"crate": one}, expected={"weight": 10 * len(one)})
        for one in crates
    ]
    eventually((cluster.folder / "weighing").exists)
    assert cluster.client.run("split-words", {"text": "a b"}, timeout=PATIENCE).outputs
    assert {cluster.client.goal(task)["stage"] for task in tasks} == {"planning"}

    heirs = [cluster.spawn("planner", env={"MENDFLOW_ALLOW_PLAN_EFFECTS": "true"}) for _ in "ab"]
    cluster.kill(doomed)
    cluster.await_running(*heirs)
    (cluster.folder / "scales.busy").unlink()
    results = [cluster.client.wait("_goal", task, timeout=PATIENCE) for task in tasks]
    assert [one.outputs for one in results] == [{"weight": 10}, {"weight": 20}, {"weight": 30}]
    assert sum(cluster.client.goal(task)["source"] is not None for task in tasks) == 1

    # These planners allow effects.
    assert reach(cluster, "Send the recipient a letter.", {"recipient": "ed"}).status == "succeeded"
    assert letters(cluster).count("ed") == 1
