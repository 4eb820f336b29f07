import json
from pathlib import Path

import pytest

from tests.traces.samples import openai_talk

CALL = {"name": "cancel_order", "input": {"order": "A-17"}}
RESULT = {"tool_use_id": "c0", "content": [{"type": "text", "text": '{"done": true}'}]}
ANTHROPIC = {
    "system": "Help with orders.",
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Cancel A-17."}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c0", **CALL}]},
        {"role": "user", "content": [{"type": "tool_result", **RESULT}]},
        {"role": "assistant", "content": "That is all."},
    ],
}
TALK = openai_talk('{"done": true}')


@pytest.mark.parametrize(
    "talk",
    [TALK, {"messages": TALK}, "\n".join(map(json.dumps, TALK)), ANTHROPIC],
    ids=["list", "request", "lines", "anthropic"],
)
def test_each_message_and_each_call_is_a_node(read, talk):
    trace = read(talk)
    _, user, asks, tool, answers = trace.nodes

    assert [node.kind for node in trace.nodes] == ["system", "user", "llm", "tool", "llm"]
    assert (trace.status, trace.outputs) == ("succeeded", {"answer": "That is all."})
    assert tool.input == {"use": "cancel_order", "with": {"order": "A-17"}}
    assert (tool.name, tool.output, tool.index) == ("cancel_order", {"done": True}, user.index + 1)
    assert (tool.reads, answers.reads) == ([asks.path], [asks.path, tool.path])


@pytest.mark.parametrize("result", ["Error: no such order", '{"error": "no such order"}'])
def test_a_tools_error_fails_the_run_unless_a_later_call_succeeds(read, result):
    recovered = read(openai_talk(result, "cancelled"))

    assert read(openai_talk(result)).error.step == "cancel_order"
    assert (recovered.status, recovered.nodes[3].handled) == ("succeeded", True)


def test_results_find_their_calls_in_any_order(read):
    calls = [{"id": name, "function": {"name": "look", "arguments": name}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": name * 2} for name in "ba"]
    nodes = read([{"role": "assistant", "tool_calls": calls}, *results]).nodes

    assert [(node.input["with"], node.output) for node in nodes[1:]] == [("a", "aa"), ("b", "bb")]


def test_a_reward_says_how_each_conversation_ended(read_all):
    runs = [{"task_id": n, "reward": float(n), "traj": openai_talk("Error: gone")} for n in (0, 1)]

    assert [(one.id, one.status) for one in read_all(runs)] == [("0", "failed"), ("1", "succeeded")]


def test_the_documented_transcript_fails_where_the_page_says(read):
    page = (Path(__file__).parents[2] / "docs/traces.md").read_text(encoding="utf-8")

    assert read(page.split("```json")[1].split("```")[0]).error.step == "cancel_order"
