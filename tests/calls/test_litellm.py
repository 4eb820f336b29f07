"""The real litellm, against a scripted endpoint that counts requests."""

import asyncio
import os
import subprocess
import sys
import threading

import pytest

from mendflow.adapters.chat import LiteLlmChat
from mendflow.engine.ports import ChatRequest
from mendflow.model.settings import Settings
from tests.calls.stepping import run_step
from tests.support.mocks import Response, Say, chat_error, refusing_url

SCHEMA = {"type": "object", "required": ["a"]}
PRICES = {"openai/priced": {"input_price": 2, "output_price": 10}}
HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture
async def chat(endpoint):
    chat = LiteLlmChat(Settings(models=PRICES))
    yield chat
    await chat.aclose()


@pytest.fixture
def ask(chat):
    async def ask(**fields):
        step = {"kind": "llm", "model": "gpt-4o-mini", "prompt": "Hi", "retry": {"backoff": 0}}
        return await run_step(step | fields, chat=chat)

    return ask


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("model", "usd"),
    [
        ("gpt-4o-mini", 0.75),
        ("openai/gpt-4o-mini", 0.75),
        ("openai/priced", 12),
        ("openai/x", None),
    ],
)
async def test_tokens_and_cost_are_counted(server, ask, model, usd, stream):
    server.chat(Say("你好 to you", input_tokens=1000, output_tokens=1000))
    ran = await ask(model=model, stream=stream)
    assert (ran.value, ran.result.usage.tokens) == ("你好 to you", 2000)
    assert ran.result.usage.usd == (usd and pytest.approx(usd / 1000))
    assert [token.text for token in ran.tokens] == (["你好", " to", " you"] if stream else [])


async def test_a_reply_without_a_count_is_not_free(server, ask):
    server.chat(Response({"choices": [{"message": {"role": "assistant", "content": "Hello"}}]}))
    usage = (await ask()).result.usage
    assert min(usage.input_tokens, usage.output_tokens, usage.usd) > 0


async def test_a_reply_without_choices_is_empty_and_counted(server, ask):
    server.chat(Response({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 0}}))
    ran = await ask()
    assert (ran.failure.type, ran.result.usage.input_tokens) == ("empty_reply", 21)


@pytest.mark.parametrize(
    ("status", "message", "error", "requests"),
    [
        (500, "oops", "model_unavailable", 3),
        (529, "overloaded", "model_unavailable", 3),
        (408, "too slow", "timeout", 3),
        (429, "Request too large for tokens per min", "rate_limit", 3),
        (429, "insufficient_quota", "quota", 1),
        (402, "pay", "quota", 1),
        (400, "Your credit balance is too low", "quota", 1),
        (401, "who?", "access_denied", 1),
        (403, "no", "access_denied", 1),
        (404, "no such model", "model_rejected", 1),
        (409, "conflict", "model_rejected", 1),
        (422, "bad field", "model_rejected", 1),
        (400, "max_tokens must be at least 1", "model_rejected", 1),
        (400, "rejected by our safety system", "content_policy", 1),
        (400, "Input tokens exceed the configured limit of 272000 tokens", "context_overflow", 1),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "context_overflow", 1),
        (400, "input length and `max_tokens` exceed context limit", "context_overflow", 1),
        (400, "This model's maximum context length is 8192 tokens", "context_overflow", 1),
        (400, "The input token count (9) exceeds the maximum allowed", "context_overflow", 1),
        (500, "the request exceeds the available context size", "context_overflow", 1),
        (413, "payload", "context_overflow", 1),
    ],
)
async def test_errors_are_named_and_retried_in_one_layer(
    server, ask, status, message, error, requests
):
    server.chat(chat_error(status, message))
    failure = (await ask()).failure
    assert (failure.type, failure.details["status"]) == (error, status)
    assert message in failure.message
    assert len(server.requests) == requests


async def test_an_error_code_counts_without_a_telling_message(server, ask):
    server.chat(chat_error(429, "See your plan.", code="insufficient_quota"))
    assert ((await ask()).failure.type, len(server.requests)) == ("quota", 1)


async def test_a_rate_limit_says_how_long_to_wait(server, ask):
    server.chat(chat_error(429, headers={"Retry-After": "86400"}))
    assert ((await ask()).failure.retry_after, len(server.requests)) == (86400, 1)


async def test_a_lost_connection_is_one_request_for_each_attempt(server, ask):
    server.chat("warm", Response(hang_up=True))
    await ask()
    assert ((await ask()).failure.type, len(server.requests)) == ("connection", 4)
    with refusing_url() as url:
        assert (await ask(params={"api_base": url})).failure.type == "connection"


@pytest.mark.parametrize("stream", [False, True])
async def test_a_stalled_answer_times_out_and_its_connection_closes(server, ask, stream):
    server.chat("warm", Response(body=[b": wait\n\n"] * 10_000, gap=0.02))
    await ask()
    assert (await ask(timeout=1, retry={"attempts": 1}, stream=stream)).failure.type == "timeout"
    assert await asyncio.to_thread(server.abandoned.wait, 30)


async def test_a_stream_that_breaks_off_is_no_answer(server, ask):
    piece = b'data: {"id": "1", "choices": [{"index": 0, "delta": {"content": "Pay"}}]}\n\n'
    server.chat(Response(body=[piece]), "Pay nothing")
    ran = await ask(stream=True)
    assert ran.value == "Pay nothing"
    assert [token.attempt for token in ran.tokens] == [1, 2, 2]


async def test_params_cannot_add_requests_or_fake_an_answer(server, ask):
    server.chat(chat_error(500))
    params = {"num_retries": 2, "max_retries": 2, "fallbacks": ["gpt-4o"], "mock_response": "hi"}
    ran = await ask(params=params | {"model": "gpt-4o", "n": 5, "temperature": 0})
    assert ran.failure.type == "model_unavailable"
    assert server.chats == [{"model": "gpt-4o-mini", "messages": HI, "temperature": 0}] * 3


async def test_an_echoed_key_is_not_in_the_error(server, ask):
    server.chat(lambda request: chat_error(401, f"Wrong: {request.headers['authorization'][7:]}"))
    assert "Wrong: ***;" in (await ask()).failure.message


async def test_a_schema_that_is_no_object_is_asked_for_inside_one(server, ask):
    server.chat({"value": [1]})
    assert (await ask(schema={"type": "array"})).value == [1]
    asked = server.chats[0]["response_format"]["json_schema"]["schema"]
    assert asked["properties"] == {"value": {"type": "array"}}


async def test_a_model_known_to_take_no_format_is_told_the_schema(server, ask):
    server.chat({"a": 1})
    assert (await ask(model="gpt-4", schema=SCHEMA)).value == {"a": 1}
    assert "response_format" not in server.chats[0]
    assert '"required": ["a"]' in server.chats[0]["messages"][0]["content"]


async def test_a_server_that_refuses_the_format_is_told_the_schema_from_then_on(server, ask):
    server.chat(chat_error(400, "response_format is not supported"), {"a": 1})
    for _ in range(2):
        assert (await ask(model="openai/x", schema=SCHEMA)).value == {"a": 1}
    assert ["response_format" in sent for sent in server.chats] == [True, False, False]


async def test_a_quote_sends_nothing_and_errs_on_the_high_side(server, chat, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", server.url)
    image = {"type": "image_url", "image_url": {"url": f"{server.url}/cat.png"}}
    content = [{"type": "text", "text": " word" * 1000}, image]
    quote = await chat.quote(ChatRequest("ollama/x", [{"role": "user", "content": content}], 1))
    assert 2000 < quote.input_tokens < 6000
    assert (quote.input_price, server.requests) == (None, [])


async def test_calls_do_not_queue_for_a_connection(server, chat):
    everyone = threading.Barrier(120, timeout=90)
    server.chat(lambda request: str(everyone.wait()))
    calls = (chat.complete(ChatRequest("openai/x", HI, 120)) for _ in range(120))
    assert {int(reply.text) for reply in await asyncio.gather(*calls)} == set(range(120))


def test_litellm_is_imported_late_and_prints_nothing(server):
    server.chat("Hello", chat_error(500))
    program = """
import asyncio, contextlib, sys
from mendflow.adapters.chat import ChatRequest, LiteLlmChat, Settings, StepError

HI = [{"role": "user", "content": "Hi"}]

async def ignore(token):
    pass

async def main():
    chat = LiteLlmChat(Settings())
    assert "litellm" not in sys.modules
    for model, on_token in [("openai/x", ignore), ("openai/x", None), ("no-such-provider", None)]:
        with contextlib.suppress(StepError):
            await chat.complete(ChatRequest(model, HI, 60, on_token=on_token))
    await chat.aclose()

asyncio.run(main())
"""
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | server.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert len(server.requests) == 2


def test_a_call_cancelled_while_litellm_builds_it_sends_and_prints_nothing(server):
    program = """
import asyncio, concurrent.futures, gc, os
from mendflow.adapters.chat import ChatRequest, LiteLlmChat, Settings

class Cancelling(concurrent.futures.ThreadPoolExecutor):
    def submit(self, work, *arguments):
        done = super().submit(work, *arguments)
        if asyncio.iscoroutine(done.result()):
            asyncio.current_task().cancel()
        return done

async def ignore(token):
    pass

async def main():
    asyncio.get_running_loop().set_default_executor(Cancelling())
    chat = LiteLlmChat(Settings())
    params = {"api_base": os.environ["OPENAI_BASE_URL"], "api_key": "x"}
    for provider in ("openai", "anthropic", "gemini", "azure", "groq"):
        for on_token in (None, ignore):
            hi = [{"role": "user", "content": "Hi"}]
            request = ChatRequest(f"{provider}/x", hi, 60, params, on_token=on_token)
            call = asyncio.create_task(chat.complete(request))
            await asyncio.wait([call])
            assert call.cancelled()
    await chat.aclose()

asyncio.run(main())
gc.collect()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | server.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, server.requests) == (0, "", [])


def test_litellm_loads_no_env_file(tmp_path):
    (tmp_path / ".env").write_text("STRAY=1\n")
    program = """
import asyncio, os
from mendflow.adapters.chat import LiteLlmChat, Settings

asyncio.run(LiteLlmChat(Settings()).prepare())
assert "STRAY" not in os.environ
"""
    env = {name: value for name, value in os.environ.items() if name != "LITELLM_MODE"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=env, check=True)
