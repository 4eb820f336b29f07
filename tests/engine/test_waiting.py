"""Approvals, waits and parking; cancelling a run, and taking it away from its owner."""

import asyncio
import time
from contextlib import suppress

import pytest

import mendflow
from mendflow.engine.context import JournalError, MemoryJournal
from tests.engine.world import settle
from tests.support.mocks import Response, ScriptedChat
from tests.support.running import driving, executor, resume, signal

EVERYWHERE = executor("tool:look", "tool:put", "tool:send")
APPROVE = """
steps:
  ok: {kind: approval, ask: "Pay?", expires: %s}
  pay: {kind: tool, use: send, after: [ok], with: {x: pay}}
  also: {kind: tool, use: put, after: [ok.approved]}
  decline: {kind: tool, use: send, after: [ok.rejected], with: {x: decline}}
outputs: {ok: "${{ steps.ok }}"}
"""
TWO_WRITES = """
steps:
  a: {kind: tool, use: send, with: {x: a}}
  b: {kind: tool, use: send, after: [a], with: {x: b}}
"""


@pytest.mark.parametrize(
    ("first", "second", "sent"), [("approve", "reject", "pay"), ("reject", "approve", "decline")]
)
async def test_a_parked_approval_goes_on_once_by_the_first_answer(run, world, first, second, sent):
    parked = await run(APPROVE % 3600, host=EVERYWHERE)
    assert parked.events[-1].until == pytest.approx(time.time() + 3600, abs=200)
    answers = [signal(first, "ok", {"note": "seen"}), signal(second, "ok")]
    ran = await resume(parked, signals=answers, host=EVERYWHERE, tools=world.tools)
    assert ran.outputs == {"ok": {"approved": first == "approve", "note": "seen"}}
    assert (world.made("send"), len(world.made("put"))) == ([sent], first == "approve")


async def test_an_expiry_that_passed_meanwhile_rejects_and_a_late_answer_is_void(run, world):
    ran = await run(APPROVE % 0.01)
    late = [signal("approve", "ok")]
    again = await resume(ran, ran.upto("step.waiting"), signals=late, tools=world.tools)
    assert ran.outputs == again.outputs == {"ok": {"approved": False, "note": "expired"}}
    assert world.made("send") == ["decline", "decline"]


async def test_in_one_process_a_wait_that_nobody_can_end_fails(run):
    ran = await run("steps: {ok: {kind: approval, ask: Pay}}")
    assert (ran.error.step, ran.error.type) == ("ok", "no_answer")


async def test_events_reach_their_waits_even_if_they_come_early(run):
    parked = await run(
        """
        steps:
          paid: {kind: wait, event: paid}
          shipped: {kind: wait, event: shipped, after: [paid]}
        outputs: {both: "${{ [steps.paid, steps.shipped] }}"}
        """,
        host=executor(),
    )
    events = [signal("event", "shipped", 2), signal("event", "paid", 1)]
    assert (await resume(parked, signals=events, host=executor())).outputs == {"both": [1, 2]}


async def test_a_run_parks_only_when_all_else_is_done_and_keeps_its_time(run, world):
    text = "steps: {nap: {kind: wait, seconds: 900}, work: {kind: tool, use: send}}"
    parked = await run(text, host=EVERYWHERE)
    again = await resume(parked, host=EVERYWHERE, tools=world.tools)
    assert parked.steps["work"].status == "succeeded"
    assert again.events[-1].until == parked.events[-1].until == parked.steps["nap"].started_at + 900


async def test_a_wait_until_a_time_that_has_passed_ends_at_once(run):
    ran = await run("steps: {nap: {kind: wait, until: '2020-01-01T09:00:00+01:00'}}")
    assert (ran.steps["nap"].status, ran.steps["nap"].value) == ("succeeded", None)


async def test_a_long_wait_for_a_retry_holds_no_slot(run, server):
    server.on("GET", "/", Response(status=429, headers={"Retry-After": "900"}))
    step = f"{{kind: http, url: '{server.url}/', retry: {{attempts: 2}}}}"
    parked = await run(f"steps: {{a: {step}}}", host=executor())
    again = await resume(parked, host=executor())
    assert again.events[-1].until >= parked.steps["a"].attempts[0].ended_at + 900
    assert len(server.requests) == 1


async def test_a_run_moves_to_where_its_tools_and_labels_are(run, world):
    text = "steps: {a: {kind: tool, use: look}, b: {kind: tool, use: send, needs: [gpu]}}"
    parked = await run(text, host=executor("tool:look"))
    assert parked.events[-1].needs == [["label:gpu", "tool:send"]]
    ran = await resume(parked, host=executor("tool:send", "label:gpu"), tools=world.tools)
    assert (ran.outputs, world.calls) == ({}, [("look", None), ("send", None)])


async def test_a_release_awaits_the_effect_in_flight_and_starts_no_other(world):
    gate = world.hold("a")
    async with driving(TWO_WRITES, host=EVERYWHERE, tools=world.tools) as (run, driver, parked):
        await world.begun("a")
        run.release()
        run.park_unless_effects_are_in_flight()
        await settle()
        gate.set()
        assert (await driver).type == "run.parked"
    assert world.made("send") == ["a"]
    assert (await resume(parked, tools=world.tools)).outputs == {}
    assert world.made("send") == ["a", "b"]


async def test_a_hurried_release_leaves_a_read_to_the_next_owner(world):
    gate, text = world.hold(None), "steps: {a: {kind: tool, use: look}}"
    async with driving(text, host=EVERYWHERE, tools=world.tools) as (run, driver, parked):
        await world.begun(None)
        run.release()
        run.park_unless_effects_are_in_flight()
        await driver
    gate.set()
    assert len((await resume(parked, tools=world.tools)).steps["a"].attempts) == 1


async def test_a_cancel_reaches_children_and_calls_in_flight(world):
    child = "steps: {nap: {kind: tool, use: put}, post: {kind: tool, use: send, after: [nap]}}"
    text = """
        steps:
          each:
            kind: map
            over: ${{ list(range(50)) }}
            concurrency: 2
            on_item_error: keep
            steps: {sub: {kind: call, workflow: child, on_error: branch}}
        """
    world.hold(None)
    async with driving(text, tools=world.tools, called={"child": child}) as (run, driver, ran):
        await settle()
        run.receive(signal("cancel"))
        await driver
    assert (ran.result.status, ran.result.may_heal) == ("cancelled", False)
    assert (world.made("send"), len(world.cancelled), len(world.calls)) == ([], 2, 2)
    assert {execution.status for execution in ran.steps.values()} == {"cancelled"}


async def test_a_run_that_was_cancelled_while_parked_does_nothing_more(run, world):
    parked = await run(APPROVE % 3600, host=EVERYWHERE)
    signals = [signal("approve", "ok"), signal("cancel")]
    ran = await resume(parked, signals=signals, tools=world.tools)
    assert (ran.result.status, world.calls) == ("cancelled", [])


async def test_a_write_that_was_stopped_before_it_went_out_is_not_in_doubt(world):
    class Slow(MemoryJournal):
        async def durable(self):
            await settle()

    text = """
        steps:
          each:
            kind: map
            over: [1, 0]
            steps:
              share: {kind: set, value: "${{ 1 // item }}"}
              post: {kind: tool, use: send, after: [share]}
        """
    async with driving(text, tools=world.tools, journal=Slow) as (_, driver, ran):
        await driver
    again = await resume(ran, ran.upto("attempt.failed", "each[0].post"), tools=world.tools)
    assert (ran.error.step, again.error.step, world.calls) == ("each[1].share",) * 2 + ([],)


@pytest.mark.parametrize("effect", ["read", "write"])
async def test_a_tool_that_swallows_its_cancellation_is_not_called_again(effect):
    calls = []

    @mendflow.tool(effect=effect)
    async def stubborn() -> None:
        calls.append(1)
        if len(calls) == 1:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    text = "steps: {a: {kind: tool, use: stubborn}}"
    async with driving(text, tools=[stubborn]) as (run, driver, _):
        await settle()
        run.abandon()
        with pytest.raises(JournalError):
            await driver
    assert len(calls) == 1


async def test_a_run_never_succeeds_with_a_step_undecided(run):
    chat = ScriptedChat(asyncio.CancelledError())
    ran = await run("steps: {a: {kind: llm, model: m, prompt: p}}", chat=chat)
    assert ran.error.type == "internal"


async def test_an_interrupted_driver_awaits_its_effect_and_stays_interrupted(world):
    gate = world.hold("a")
    world.fail("a", "lost")
    async with driving(TWO_WRITES, tools=world.tools) as (_, driver, ran):
        await world.begun("a")
        driver.cancel()
        await settle()
        gate.set()
        await asyncio.wait([driver])
    assert driver.cancelled()
    assert (ran.steps["a"].failure.type, world.made("send")) == ("outcome_unknown", ["a"])
