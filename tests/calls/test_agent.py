import asyncio
import json
import re

import pytest

from mendflow.engine.ports import Tool
from mendflow.model.failures import StepError
from tests.calls.stepping import run_step
from tests.support.mocks import Say, ScriptedChat


class Desk:
    """Tools that note their calls."""

    def __init__(self):
        self.made = []
        self.keys = []
        self.tools = {}
        self.add("crm.find", "read", lambda arguments: {"name": "你好", **arguments})
        self.add("save_note", "write", lambda arguments: f"note {len(self.made)}")

    def add(self, name, effect, answer):
        async def call(arguments, key):
            self.made.append((name, arguments))
            self.keys.append(key)
            value = answer(arguments)
            if isinstance(value, Exception):
                raise value
            return await value if asyncio.iscoroutine(value) else value

        self.tools[name] = Tool(name, f"Does {name}.", {"type": "object"}, effect, call)

    async def run(self, chat, *, events=None, secrets=None, budget=None, **fields):
        step = {"kind": "agent", "model": "m", "prompt": "Help.", "tools": list(self.tools)}
        step |= {"retry": {"backoff": 0}, **fields}
        return await run_step(
            step, chat=chat, tools=self.tools, events=events, secrets=secrets, budget=budget
        )


@pytest.fixture
def desk():
    return Desk()


def calls(name, arguments):
    return Say(calls=[(name, arguments)])


def told(request):
    return [message["content"] for message in request.messages if message["role"] == "tool"]


def shown(chat):
    """What a model was sent, but for the ids of calls, which it numbers afresh."""
    return [re.sub(r"call_\d+", "call", repr(request)) for request in chat.requests]


def by_turn(*replies):
    """A model whose reply depends only on the conversation, as it must across a restart."""
    return ScriptedChat(lambda request: replies[sum("tool_calls" in m for m in request.messages)])


async def test_every_turn_and_call_is_an_execution(desk):
    chat = ScriptedChat(Say(calls=[("crm_find", {"id": 1}), ("save_note", {})]), {"a": 1})
    ran = await desk.run(chat, schema={"type": "object"})
    assert ran.value == {"a": 1}
    assert desk.made == [("crm.find", {"id": 1}), ("save_note", {})]
    assert told(chat.requests[1]) == ['{"name": "你好", "id": 1}', "note 2"]
    assert [(one.path, one.effect) for one in ran.of_type("step.started")] == [
        ("it", "read"),
        ("it[0].model", "read"),
        ("it[0].tool[0]", "read"),
        ("it[0].tool[1]", "write"),
        ("it[1].model", "read"),
    ]
    assert len(set(desk.keys)) == 2
    assert ran.result.usage.tokens == 30


async def test_tools_whose_legal_names_would_clash_stay_apart(desk):
    desk.add("crm_find", "read", str)
    desk.add("查找." + "x" * 80, "read", str)
    chat = ScriptedChat(
        lambda request: Say(calls=[(tool["function"]["name"], {}) for tool in request.tools]), "ok"
    )
    await desk.run(chat)
    assert sorted(name for name, _ in desk.made) == sorted(desk.tools)
    names = [tool["function"]["name"] for tool in chat.requests[0].tools]
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in names)


async def test_it_resumes_from_any_point_of_its_log_and_repeats_no_write(desk):
    plan = calls("update_plan", {"steps": [{"step": "Save"}]})
    replies = (
        plan,
        calls("crm_find", {}),
        calls("save_note", {"n": 1}),
        calls("nothing", {}),
        "Done",
    )
    first = by_turn(*replies)
    whole = await desk.run(first, plan=True)
    for length in range(1, len(whole.events)):
        log, again, chat = whole.events[:length], Desk(), by_turn(*replies)
        again.add("save_note", "write", lambda arguments: "note 2")
        ran = await again.run(chat, plan=True, events=log)
        write = [event.type for event in log if getattr(event, "path", "") == "it[2].tool[0]"]
        assert again.made.count(("save_note", {"n": 1})) == (0 if write else 1)
        if write == ["step.started"]:
            assert ran.failure.type == "outcome_unknown"
        else:
            assert ran.value == "Done"
            assert shown(chat) == shown(first)[len(first.requests) - len(chat.requests) :]


async def test_a_failed_tool_is_reported_to_the_model_and_not_retried(desk):
    desk.add("pay", "write", lambda _: StepError("tool", "no funds", retryable=True))
    chat = ScriptedChat(calls("pay", {}), "Sorry")
    assert (await desk.run(chat)).value == "Sorry"
    assert (told(chat.requests[1]), len(desk.made)) == (["Error: no funds"], 1)


async def test_a_write_with_an_unknown_outcome_ends_the_run(desk):
    desk.add("pay", "write", lambda _: StepError("timeout", "no answer", outcome="unknown"))
    chat = ScriptedChat(calls("pay", {}))
    failure = (await desk.run(chat, on_error="branch")).failure
    assert (failure.type, failure.step) == ("outcome_unknown", "it[0].tool[0]")
    assert len(chat.requests) == 1


async def test_a_turn_has_the_attempts_and_the_agent_adds_none(desk):
    down = StepError("model_unavailable", "down", retryable=True)
    chat = ScriptedChat(calls("save_note", {}), down)
    assert (await desk.run(chat, fallbacks=["b"])).failure.step == "it[1].model"
    assert [request.model for request in chat.requests] == [*"mmmm", *"bbb"]
    assert len(desk.made) == 1


async def test_an_answer_that_misses_a_check_is_asked_for_again_after_the_same_effects(desk):
    chat = ScriptedChat(calls("save_note", {}), "wrong", "right")
    assert (await desk.run(chat, checks=["output == 'right'"])).value == "right"
    assert (len(desk.made), told(chat.requests[2])) == (1, ["note 1"])


async def test_a_malformed_call_runs_no_tool_and_is_answered_under_its_id(desk):
    bad = ['{"id":1}{"id":2}', '{"city":"Par', "[1]"]
    cut = Say(calls=[("save_note", "")], finish_reason="length")
    script = [*(calls("save_note", text) for text in bad), calls("crm_find", ""), calls("no", {})]
    chat = ScriptedChat(*script, cut, "ok")
    assert (await desk.run(chat)).value == "ok"
    assert desk.made == [("crm.find", {})]
    results = told(chat.requests[-1])
    assert [text.startswith("Error") for text in results] == [True, True, True, False, True, True]
    _, *messages = chat.requests[-1].messages
    for asked, answered in zip(messages[::2], messages[1::2], strict=True):
        assert asked["tool_calls"][0]["id"] == answered["tool_call_id"]
        assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {}


async def test_malformed_calls_get_a_bounded_number_of_tries(desk):
    chat = ScriptedChat(calls("save_note", "{"))
    assert (await desk.run(chat, max_turns=50)).failure.type == "malformed_tool_call"
    assert (len(chat.requests), desk.made) == (4, [])


@pytest.mark.parametrize(
    ("name", "max_turns", "turns", "made"),
    [("save_note", 4, 4, 2), ("save_note", 500, 6, 2), ("crm_find", 8, 8, 7)],
)
async def test_an_agent_that_repeats_itself_stops_and_names_the_call(
    desk, name, max_turns, turns, made
):
    chat = ScriptedChat(calls(name, {"text": "hi"}))
    failure = (await desk.run(chat, max_turns=max_turns)).failure
    assert failure.type == "no_progress"
    assert f'{desk.made[0][0]}({{"text": "hi"}})' in failure.message
    assert (len(chat.requests), len(desk.made)) == (turns, made)


async def test_a_write_may_be_repeated_after_each_new_one(desk):
    edits = [turn for n in range(4) for turn in (calls("save_note", {"n": n}), calls("test", {}))]
    desk.add("test", "write", str)
    assert (await desk.run(ScriptedChat(*edits, "ok"))).value == "ok"
    assert len(desk.made) == 8


async def test_an_agent_that_gets_on_but_runs_out_of_turns_says_so(desk):
    chat = ScriptedChat(*(calls("save_note", {"n": n}) for n in range(9)))
    assert (await desk.run(chat, max_turns=3)).failure.type == "max_turns"
    assert (len(chat.requests), len(desk.made)) == (3, 2)


async def test_reads_of_one_turn_run_together(desk):
    both = asyncio.Barrier(2)
    desk.add("meet", "read", lambda _: both.wait())
    chat = ScriptedChat(Say(calls=[("meet", {}), ("meet", {})]), "ok")
    await desk.run(chat, timeout=60, retry={"attempts": 1})
    assert sorted(told(chat.requests[1])) == ["0", "1"]


async def test_memory_keeps_recent_turns_summarizes_earlier_ones_and_drops_the_oldest(desk):
    desk.add("read", "read", lambda arguments: f"page-{arguments['n']}. " + "hunter2 " * 200)
    plan = {"steps": [{"step": "Open", "done": True}, {"step": "Read"}]}
    pages = (calls("read", {"n": n}) for n in range(40))
    chat = ScriptedChat(calls("update_plan", plan), *pages, "ok")
    await desk.run(chat, max_turns=50, memory=2, plan=True, secrets={"K": "hunter2"})
    task, *recent = chat.requests[-1].messages
    assert [message["content"][:8] for message in recent[1::2]] == ["page-38.", "page-39."]
    assert [n for n in range(40) if f"page-{n}." in task["content"]] == list(range(6, 38))
    assert task["content"].startswith("Help.")
    assert task["content"].endswith("[x] Open\n[ ] Read")
    assert len(task["content"]) < 10_000
    assert "hu" not in json.dumps([request.messages for request in chat.requests])


async def test_turns_are_held_to_the_budget(desk):
    chat = ScriptedChat(calls("crm_find", {}))
    ran = await desk.run(chat, budget={"tokens": 50})
    assert (ran.failure.type, ran.result.usage.tokens) == ("budget", 45)


async def test_a_missing_tool_fails_before_the_model_is_asked(desk):
    chat = ScriptedChat("ok")
    assert (await desk.run(chat, tools=["save_notes"])).failure.type == "unknown_tool"
    assert chat.requests == []


async def test_trying_the_agent_again_does_not_resend_a_write_that_failed(desk):
    desk.add("pay", "write", lambda _: StepError("tool", "oops", retryable=True, outcome="failed"))
    ran = await desk.run(by_turn(calls("pay", {}), "no"), checks=["output == 'yes'"])
    assert (ran.failure.type, len(desk.made)) == ("check", 1)
