"""The step itself, with a scripted model in memory."""

import asyncio

import pytest

from mendflow.model.failures import StepError
from tests.calls.stepping import run_step
from tests.support.mocks import Say, ScriptedChat

SCHEMA = {"type": "object", "required": ["a"]}


async def ask(chat, *, inputs=None, secrets=None, budget=None, **fields):
    step = {"kind": "llm", "model": "m", "retry": {"backoff": 0}}
    step |= fields if "messages" in fields else {"prompt": "Hi", **fields}
    return await run_step(step, inputs, chat=chat, secrets=secrets, budget=budget)


async def test_an_answer_that_misses_its_schema_is_asked_for_again_and_both_are_counted():
    ran = await ask(ScriptedChat({"b": 1}, '<think>hm</think>{"a": 1}'), schema=SCHEMA)
    assert ran.value == {"a": 1}
    assert ran.result.usage.tokens == 30
    assert ran.of_type("attempt.failed")[0].failure.details["text"] == '{"b": 1}'
    assert ran.of_type("step.succeeded")[0].details == {
        "model": "m",
        "text": '<think>hm</think>{"a": 1}',
        "reasoning": "hm",
        "finish_reason": "stop",
    }


@pytest.mark.parametrize(
    ("reply", "error", "requests"),
    [
        (Say(None), "empty_reply", 3),
        (Say(" \n"), "empty_reply", 3),
        (Say("<think>hm</think>"), "empty_reply", 3),
        (Say(None, finish_reason="length"), "truncated", 1),
        (Say('{"a": [1', finish_reason="length"), "truncated", 1),
        (Say('<think>{"a": 0}'), "truncated", 1),
        (Say(None, finish_reason="content_filter"), "content_policy", 1),
    ],
)
@pytest.mark.parametrize("fields", [{}, {"schema": SCHEMA}])
async def test_an_unusable_reply_is_named_and_counted(reply, error, requests, fields):
    chat = ScriptedChat(reply)
    ran = await ask(chat, **fields)
    assert (ran.failure.type, len(chat.requests)) == (error, requests)
    assert ran.result.usage.output_tokens == 5 * requests


async def test_each_fallback_gets_its_own_attempts_whatever_ended_the_model_before():
    down = StepError("model_unavailable", "down", retryable=True)
    chat = ScriptedChat(StepError("quota", "spent"), down, down, down, "Hello")
    assert (await ask(chat, fallbacks=["second", "third"])).value == "Hello"
    assert [one.model for one in chat.requests] == ["m", "second", "second", "second", "third"]


async def test_a_secret_reaches_the_provider_but_never_its_model():
    chat, key = ScriptedChat("ok"), "${{ secrets.K }}"
    params = {"api_key": key, "user": key}
    await ask(chat, system=key, prompt=f"Use {key}", params=params, secrets={"K": "hunter2"})
    assert [message["content"] for message in chat.requests[0].messages] == ["***", "Use ***"]
    assert chat.requests[0].params == {"api_key": "hunter2", "user": "***"}


async def test_data_as_content_is_read_as_text_and_images_stay_parts():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    contents = [[{"type": "text", "text": 5}, image], [{"type": "你好"}]]
    chat = ScriptedChat("ok")
    await ask(chat, messages=[{"role": "user", "content": content} for content in contents])
    assert [message["content"] for message in chat.requests[0].messages] == [
        [{"type": "text", "text": "5"}, image],
        '[{"type": "你好"}]',
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": "${{ None }}"},
        {"messages": "${{ ['hi'] }}"},
        {"model": "${{ 5 }}"},
        {"params": "${{ [1] }}"},
        {"params": {"max_tokens": "${{ 0 }}"}},
    ],
)
async def test_a_field_of_the_wrong_type_is_named_and_nothing_is_sent(fields):
    chat = ScriptedChat("ok")
    assert next(iter(fields)).replace("params", "") in (await ask(chat, **fields)).failure.message
    assert chat.requests == []


async def test_starting_the_model_library_does_not_count_against_the_time_limit():
    class SlowToStart(ScriptedChat):
        async def prepare(self):
            await asyncio.sleep(0.2)

    assert (await ask(SlowToStart("ok"), timeout=0.1)).value == "ok"


@pytest.mark.parametrize(("wanted", "sent", "error"), [(500, 90, "budget"), (20, 20, "truncated")])
async def test_a_cut_answer_is_blamed_on_whoever_set_the_limit(wanted, sent, error):
    chat = ScriptedChat(Say("Once upon", finish_reason="length"))
    ran = await ask(chat, params={"max_tokens": wanted}, budget={"tokens": 100})
    assert [one.params for one in chat.requests] == [{"max_tokens": sent}]
    assert ran.failure.type == error


async def test_parallel_calls_cannot_overspend():
    async def slowly(request):
        await asyncio.sleep(0)
        return Say("ok", output_tokens=request.params["max_tokens"])

    inner = {"kind": "llm", "model": "m", "prompt": "Hi", "params": {"max_tokens": 20}}
    step = {"kind": "map", "over": list(range(10)), "steps": {"ask": inner}}
    ran = await run_step(step, chat=ScriptedChat(slowly), budget={"tokens": 100})
    assert (ran.failure.type, ran.result.usage.tokens) == ("budget", 90)
