"""Finishing a failed run on another version: no effect is ever made twice."""

from functools import partial

import pytest

from tests.support.running import executor, finish_on, resume, signal

BROKEN, MENDED = "'${{ 1 / 0 }}'", "1"


@pytest.fixture
def finish(world):
    return partial(finish_on, tools=world.tools)


def desk(total, *, pay="pay", x=5, tool="send"):
    return f"""
        steps:
          order: {{kind: tool, use: look, with: {{x: order}}}}
          {pay}: {{kind: tool, use: {tool}, after: [order], with: {{x: {x}}}}}
          total: {{kind: set, after: [{pay}], value: {total}}}
          mail: {{kind: tool, use: send, after: [total], with: {{x: mail}}}}
        outputs: {{paid: "${{{{ steps.{pay} }}}}"}}
        """


def each(*, over="[0, 1, 2, 3, 4]", block="each", post="post"):
    return f"""
        steps:
          {block}:
            kind: map
            over: {over}
            concurrency: 4
            steps: {{{post}: {{kind: tool, use: send, with: {{x: "${{{{ item }}}}"}}}}}}
        outputs: {{each: "${{{{ steps.{block} }}}}"}}
        """


@pytest.mark.parametrize("changes", [{}, {"pay": "charge"}, {"x": 5.0}])
async def test_what_was_done_is_reused_and_the_rest_is_done(run, finish, world, changes):
    failed = await run(desk(BROKEN))
    healed = await finish(desk(MENDED, **changes), failed)
    assert (healed.outputs, healed.result.healed_from) == ({"paid": 5}, failed.result.run)
    assert world.calls == [("look", "order"), ("send", 5), ("send", "mail")]


@pytest.mark.parametrize("pay", ["pay", "charge"])
@pytest.mark.parametrize(("happened", "sent"), [(True, [5, "mail"]), (False, [5, 6, "mail"])])
async def test_changed_arguments_need_a_persons_word(run, finish, world, pay, happened, sent):
    text = desk(MENDED, x=6, pay=pay)
    runs = [await run(desk(BROKEN))]
    runs.append(await finish(text, *runs))
    assert (runs[-1].error.step, runs[-1].error.type) == (pay, "effect_changed")
    runs.append(await finish(text, *runs, settled={pay: {"happened": happened}}))
    if pay == "charge" and not happened:
        # The old step's effect is still unaccounted for, so the next one is asked about too.
        runs.append(await finish(text, *runs, settled={"mail": {"happened": False}}))
    assert (runs[-1].outputs, world.made("send")) == ({"paid": sent[-2]}, sent)


@pytest.mark.parametrize("pay", ["pay", "charge"])
@pytest.mark.parametrize(
    ("word", "paid", "sent"),
    [({"happened": True, "value": 9}, 9, [5, "mail"]), ({"happened": False}, 5, [5, 5, "mail"])],
)
async def test_a_write_in_doubt_waits_to_be_settled(run, finish, world, pay, word, paid, sent):
    world.fail(5, "lost")
    text, failed = desk(MENDED, pay=pay), await run(desk(MENDED))
    still = await finish(text, failed)
    assert failed.error.type == still.error.type == "outcome_unknown"
    healed = await finish(text, failed, still, by_person=True, settled={pay: word})
    assert (healed.outputs, world.made("send")) == ({"paid": paid}, sent)


@pytest.mark.parametrize("changes", [{}, {"post": "mail"}, {"block": "all"}])
async def test_only_the_items_that_had_not_succeeded_are_sent(run, finish, world, changes):
    world.fail(0, "refused")
    failed = await run(each())
    assert sorted(world.ended) == [1, 2, 3]
    assert (await finish(each(**changes), failed)).outputs == {"each": [0, 1, 2, 3, 4]}
    assert sorted(world.ended) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("over", ["[1, 2, 3]", "[3, 2, 1, 0]", "[9, 1, 2, 3, 2]"])
async def test_a_map_over_another_list_sends_no_item_twice(run, finish, world, over):
    world.fail(0, "refused")
    failed = await run(each())
    await finish(each(over=over), failed)
    assert [world.ended.count(x) for x in (1, 3)] == [1, 1]


@pytest.mark.parametrize("changes", [{}, {"pay": "charge"}])
async def test_an_effect_inside_a_child_is_made_once(run, finish, world, changes):
    parent = "steps: {all: {kind: map, over: [1], steps: {sub: {kind: call, workflow: child}}}}"
    failed = await run(parent, called={"child": desk(BROKEN)})
    healed = await finish(parent, failed, called={"child": desk(MENDED, **changes)})
    assert (healed.outputs, world.made("send")) == ({}, [5, "mail"])


async def test_an_effect_that_moved_into_a_block_is_made_once(run, finish, world):
    failed = await run(desk(BROKEN))
    healed = await finish(each(over="[5]", post="pay"), failed)
    assert (healed.outputs, world.made("send")) == ({"each": [5]}, [5])


async def test_the_same_call_on_another_branch_is_asked_about(run, finish, world):
    text = """
        steps:
          route: {kind: switch, cases: {left: %s}}
          left: {kind: tool, use: send, after: [route.left]}
          right: {kind: tool, use: send, after: [route.else]}
        checks: [steps.route == 'else']
        """
    healed = await finish(text % "false", await run(text % "true"))
    assert (healed.error.type, len(world.calls)) == ("effect_changed", 1)


async def test_a_chain_of_forks_remembers_what_a_middle_one_never_reached(run, finish, world):
    runs = [await run(desk(BROKEN))]
    for text in (
        desk(BROKEN, pay="charge"),
        f"steps: {{early: {{kind: set, value: {BROKEN}}}}}",
        desk(BROKEN, pay="bill"),
        desk(MENDED, pay="bill"),
    ):
        runs.append(await finish(text, *runs))
    assert (runs[-1].outputs, world.made("send")) == ({"paid": 5}, [5, "mail"])


@pytest.mark.parametrize("pay", ["pay", "charge"])
async def test_a_fork_may_crash_anywhere(run, finish, world, pay):
    healed = await finish(desk(MENDED, pay=pay), await run(desk(BROKEN)))
    for upto in range(1, healed.upto("step.started", "mail")):
        world.calls.clear()
        assert (await resume(healed, upto, tools=world.tools)).outputs == {"paid": 5}
        assert world.calls == [("send", "mail")]


@pytest.mark.parametrize("pay", ["pay", "charge"])
async def test_an_idempotent_call_keeps_its_key_through_healing(run, finish, world, pay):
    world.fail(5, "lost", "lost")
    runs = [await run(desk(MENDED, tool="put"))]
    for _ in range(2):
        runs.append(await finish(desk(MENDED, tool="put", pay=pay), *runs))
    keys = [key for key, call in zip(world.keys, world.calls, strict=True) if call[0] == "put"]
    assert (runs[-1].outputs, len(keys), len(set(keys))) == ({"paid": 5}, 3, 1)


@pytest.mark.parametrize(("by_person", "sent"), [(False, [5]), (True, [5, 5, "mail"])])
async def test_only_a_person_resends_a_write_that_broke(run, finish, world, by_person, sent):
    world.fail(5, "broken")
    await finish(desk(MENDED), await run(desk(MENDED)), by_person=by_person)
    assert world.made("send") == sent


async def test_a_refusal_does_not_erase_an_attempt_that_may_have_happened(run, finish, world):
    text = "steps: {a: {kind: tool, use: put, with: {x: %d}, retry: {attempts: 2, backoff: 0}}}"
    world.fail(5, "lost", "busy")
    assert (await finish(text % 6, await run(text % 5))).error.type == "effect_changed"


async def test_an_answer_that_missed_a_check_is_reshaped_and_not_fetched_again(run, finish, world):
    text = "steps: {pay: {kind: tool, use: send, with: {x: {n: 5}}, checks: [output == 5]%s}}"
    healed = await finish(text % ", reshape: '${{ output.n }}'", await run(text % ""))
    assert (healed.steps["pay"].value, len(world.calls)) == (5, 1)


async def test_a_read_is_reused_only_for_the_same_request(run, finish, world):
    failed = await run(desk(BROKEN, tool="look"))
    await finish(desk(MENDED, tool="look", x=6), failed)
    assert world.made("look") == ["order", 5, 6]


async def test_nobody_is_asked_twice(run, finish):
    text = "steps: {ok: {kind: approval, ask: Pay}, then: {kind: set, after: [ok], value: %s}}"
    parked = await run(text % BROKEN, host=executor())
    failed = await resume(parked, signals=[signal("approve", "ok")], host=executor())
    assert failed.result.may_heal
    assert (await finish(text % MENDED, failed)).steps["then"].value == 1


async def test_a_run_whose_retried_block_failed_earlier_can_be_finished(run, finish, world):
    text = """
        steps:
          outer:
            kind: loop
            max: 1
            retry: {attempts: 2, backoff: 0}
            steps:
              inner:
                kind: map
                over: [1, 2]
                on_item_error: keep
                steps: {post: {kind: tool, use: send, with: {x: "${{ item }}"}}}
              pay: {kind: tool, use: send, after: [inner], with: {x: pay}}
              flaky: {kind: tool, use: look, after: [pay], with: {x: flaky}}
        """
    world.fail(1, "broken")
    world.fail("flaky", "broken", "broken")
    assert (await finish(text, await run(text))).outputs == {}
    assert world.made("send") == [1, 2, "pay"]
