"""Retries, time limits and budgets, and what each effect class promises under them."""

import asyncio

import pytest

import mendflow
from mendflow.engine.context import JournalError, MemoryJournal
from tests.engine.world import settle
from tests.support.mocks import Response, ScriptedChat, refusing_url
from tests.support.running import driving, resume

THRICE = "retry: {attempts: 3, backoff: 0}"


@pytest.mark.parametrize(
    ("fields", "status", "requests"),
    [
        ("method: GET", 500, 1),
        (f"method: GET, {THRICE}", 500, 3),
        (f"method: GET, {THRICE}", 429, 3),
        (f"method: GET, {THRICE}", 404, 1),
        (f"method: GET, {THRICE}, checks: [false]", 200, 3),
        ("method: POST", 500, 1),
        (f"method: POST, {THRICE}", 500, 3),
        (f"method: POST, {THRICE}", 400, 1),
        (f"method: POST, {THRICE}, checks: [false]", 200, 1),
        (f"method: POST, {THRICE}, reshape: '${{{{ output.nothing }}}}'", 200, 1),
    ],
)
async def test_only_what_another_try_may_cure_is_retried(run, server, fields, status, requests):
    server.on("*", "/", Response(status=status))
    ran = await run(f"steps: {{a: {{kind: http, url: '{server.url}/', {fields}}}}}")
    assert ran.error.step == "a"
    assert len(server.requests) == len(ran.steps["a"].attempts) == requests
    assert len({request.headers.get("idempotency-key") for request in server.requests}) == 1


async def test_a_write_that_could_not_connect_is_not_in_doubt(run):
    with refusing_url() as url:
        ran = await run(f"steps: {{a: {{kind: http, method: POST, url: '{url}', {THRICE}}}}}")
    assert (ran.error.type, len(ran.steps["a"].attempts)) == ("connection", 3)


async def test_a_write_is_not_handed_to_a_fallback_after_a_failed_check(run):
    chat = ScriptedChat("no")
    step = "{kind: llm, model: a, fallbacks: [b], prompt: p, effect: write, checks: [false]}"
    assert (await run(f"steps: {{a: {step}}}", chat=chat)).error.type == "check"
    assert len(chat.requests) == 1


async def test_the_count_of_attempts_survives_a_crash(run, world):
    world.fail(None, *["broken"] * 9)
    ran = await run(f"steps: {{a: {{kind: tool, use: send, {THRICE}}}}}")
    second = [n for n, event in enumerate(ran.events, 1) if event.type == "attempt.failed"][1]
    world.calls.clear()
    again = await resume(ran, second, tools=world.tools)
    assert (len(world.calls), len(again.steps["a"].attempts)) == (1, 3)


async def test_nothing_retries_or_catches_a_write_with_no_answer(run, world):
    world.hold(None)
    ran = await run(f"""
        steps:
          each:
            kind: map
            over: [1]
            on_item_error: keep
            on_error: branch
            {THRICE}
            steps:
              a: {{kind: tool, use: send, timeout: 0.02, on_error: {{value: 1}}, {THRICE}}}
        """)
    assert (ran.error.step, ran.error.type) == ("each[0].a", "outcome_unknown")
    assert len(world.calls) == 1


async def test_an_idempotent_call_is_repeated_with_its_key(run, world):
    world.fail(None, "lost")
    ran = await run(f"steps: {{a: {{kind: tool, use: put, {THRICE}}}}}")
    await resume(ran, ran.upto("step.started"), tools=world.tools)
    assert (len(world.keys), len(set(world.keys))) == (3, 1)


async def test_the_key_differs_for_each_task_call_and_item(run, world):
    child = "steps: {each: {kind: map, over: [1, 1], steps: {a: {kind: tool, use: put}}}}"
    text = "steps: {a: {kind: call, workflow: child}, b: {kind: call, workflow: child}}"
    for _ in range(2):
        await run(text, called={"child": child})
    assert len(set(world.keys)) == 8


@pytest.mark.parametrize(("tool", "calls"), [("look", 1), ("put", 0), ("send", 0)])
async def test_an_effect_waits_for_the_log_and_a_fenced_one_is_never_sent(world, tool, calls):
    class Fenced(MemoryJournal):
        async def durable(self):
            await settle()
            raise JournalError("another owner")

    text = f"steps: {{a: {{kind: tool, use: {tool}}}}}"
    async with driving(text, tools=world.tools, journal=Fenced) as (_, driver, _):
        with pytest.raises(JournalError):
            await driver
    assert len(world.calls) == calls


async def test_a_failure_cancels_reads_and_awaits_effects(world):
    text = """
        steps:
          read: {kind: tool, use: look, with: {x: read}}
          write: {kind: tool, use: send, with: {x: write}}
          later: {kind: tool, use: send, after: [write]}
          bad: {kind: tool, use: look, with: {x: bad}}
        """
    world.hold("read")
    gate = world.hold("write")
    world.fail("bad", "broken")
    async with driving(text, tools=world.tools) as (_, driver, ran):
        await settle()
        gate.set()
        await driver
    assert (ran.error.step, world.cancelled, world.made("send")) == ("bad", ["read"], ["write"])
    assert (ran.steps["read"].status, ran.steps["write"].status) == ("cancelled", "succeeded")


@pytest.mark.parametrize(("on_error", "sent"), [("fail", ["slow"]), ("branch", ["slow", "new"])])
async def test_a_doomed_run_starts_no_effect_while_it_awaits_one(world, on_error, sent):
    text = f"""
        steps:
          each:
            kind: map
            over: [1]
            on_error: {on_error}
            steps:
              slow: {{kind: tool, use: send, with: {{x: slow}}}}
              bad: {{kind: tool, use: look, with: {{x: bad}}}}
          other: {{kind: tool, use: look, with: {{x: other}}}}
          new: {{kind: tool, use: send, after: [other], with: {{x: new}}}}
        """
    gates = [world.hold("other"), world.hold("slow")]
    world.fail("bad", "broken")
    async with driving(text, tools=world.tools) as (_, driver, ran):
        for gate in gates:
            await settle()
            gate.set()
        await driver
    assert world.made("send") == sent
    assert ran.steps["each"].failure.step == "each[0].bad"
    world.calls.clear()
    await resume(ran, ran.upto("step.succeeded", "each[0].slow"), tools=world.tools)
    assert world.calls == []


async def test_a_write_in_doubt_never_hides_behind_an_earlier_failure(run, world):
    world.hold("write")
    world.fail("bad", "broken")
    ran = await run("""
        steps:
          write: {kind: tool, use: send, timeout: 0.1, with: {x: write}}
          bad: {kind: tool, use: look, with: {x: bad}}
        """)
    for upto in range(ran.upto("step.started", "write"), len(ran.events)):
        again = await resume(ran, upto, tools=world.tools)
        assert (again.error.step, again.error.type) == ("write", "outcome_unknown")
    assert world.made("send") == ["write"]


@pytest.mark.parametrize("block", ["kind: map, over: [1]", "kind: loop, max: 1", "call"])
async def test_a_retried_block_reuses_its_effects_and_what_led_to_them(run, world, block):
    steps = """steps: {
        before: {kind: tool, use: look, with: {x: before}},
        write: {kind: tool, use: send, after: [before]},
        flaky: {kind: tool, use: look, after: [write], with: {x: flaky}}}"""
    fields = "kind: call, workflow: child" if block == "call" else f"{block}, {steps}"
    world.fail("flaky", "broken")
    ran = await run(f"steps: {{a: {{{fields}, {THRICE}}}}}", called={"child": steps})
    assert ran.outputs == {}
    assert [x for _, x in world.calls] == ["before", None, "flaky", "flaky"]


async def test_a_retried_block_repeats_an_effect_only_with_the_same_arguments(run, world):
    readings = iter(range(9))

    @mendflow.tool(effect="read")
    async def meter() -> int:
        return next(readings)

    world.fail(0, "lost")
    text = f"""
        steps:
          once:
            kind: loop
            max: 1
            {THRICE}
            steps:
              reading: {{kind: tool, use: meter}}
              store: {{kind: tool, use: put, with: {{x: "${{{{ steps.reading }}}}"}}}}
        """
    await run(text, tools=[*world.tools, meter])
    assert world.made("put") == [0, 0]


async def test_a_blocks_timeout_stops_what_is_inside_it(run, world):
    world.hold(None)
    ran = await run("""
        steps:
          each: {kind: map, over: [1, 2], timeout: 0.05, steps: {a: {kind: tool, use: look}}}
        """)
    assert (ran.error.step, ran.error.type) == ("each", "timeout")
    assert len(world.cancelled) == len(world.calls)


async def test_a_timeout_covers_an_answer_that_trickles_in(run, server):
    server.on("GET", "/", Response(body=iter(lambda: b": wait\n", None), gap=0.01))
    ran = await run(f"steps: {{a: {{kind: http, url: '{server.url}/', timeout: 0.2}}}}")
    assert ran.error.type == "timeout"


async def test_a_wait_for_a_retry_past_the_deadline_fails_at_once(run, server):
    server.on("GET", "/", Response(status=429, headers={"Retry-After": "900"}))
    step = f"{{kind: http, url: '{server.url}/', {THRICE}}}"
    ran = await run(f"budget: {{seconds: 600}}\nsteps: {{a: {step}}}")
    assert (ran.error.type, len(server.requests)) == ("http", 1)


@pytest.mark.parametrize(("steps", "status"), [(4, "succeeded"), (3, "failed")])
async def test_the_steps_budget_counts_inner_executions_and_is_never_caught(run, steps, status):
    ran = await run(f"""
        budget: {{steps: {steps}}}
        steps:
          each:
            kind: map
            over: [1, 2, 3]
            on_item_error: keep
            on_error: branch
            steps: {{a: {{kind: set, value: 1, on_error: branch}}}}
        """)
    assert ran.result.status == status
    assert status == "succeeded" or ran.error.type == "budget"


@pytest.mark.parametrize("step", ["{kind: tool, use: look}", "{kind: wait, seconds: 900}"])
async def test_the_time_budget_ends_a_run(run, world, step):
    world.hold(None)
    assert (await run(f"budget: {{seconds: 0.05}}\nsteps: {{a: {step}}}")).error.type == "budget"


async def test_a_childs_budget_holds_too(run):
    child = "budget: {steps: 1}\nsteps: {a: {kind: set, value: 1}, b: {kind: set, value: 1}}"
    ran = await run("steps: {sub: {kind: call, workflow: child}}", called={"child": child})
    assert ran.error.type == "budget"


@pytest.mark.parametrize("budget", ["tokens: 50", "usd: 0.05"])
async def test_parallel_model_calls_cannot_overspend(run, budget):
    async def slowly(request):
        await asyncio.sleep(0)
        return "ok"

    ask = "{kind: llm, model: m, prompt: p, params: {max_tokens: 5}}"
    each = f"{{kind: map, over: [1, 2, 3, 4, 5, 6], steps: {{ask: {ask}}}}}"
    chat = ScriptedChat(slowly, price=0.001)
    ran = await run(f"budget: {{{budget}}}\nsteps: {{each: {each}}}", chat=chat)
    assert (ran.error.type, len(chat.requests), ran.result.usage.tokens) == ("budget", 3, 45)


async def test_a_resumed_run_that_had_overspent_makes_no_effect(run, world):
    text = """
        budget: {tokens: 12}
        steps:
          ask: {kind: llm, model: m, prompt: p}
          write: {kind: tool, use: send, after: [ask]}
        """
    ran = await run(text, chat=ScriptedChat("ok"))
    again = await resume(ran, ran.upto("step.succeeded"), tools=world.tools)
    assert (ran.error.type, again.error.type, world.calls) == ("budget", "budget", [])
