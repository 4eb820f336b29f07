"""`map`, `loop` and `call`."""

import pytest

from mendflow.model import limits
from tests.engine.world import settle
from tests.support.running import driving

SEND_EACH = """
steps:
  each:
    kind: map
    over: [0, 1, 2, 3, 4]
    concurrency: 3
    on_item_error: %s
    steps: {post: {kind: tool, use: send, with: {x: "${{ item }}"}}}
outputs: {each: "${{ steps.each }}"}
"""
COUNT = """
steps:
  count:
    kind: loop
    state: {n: 0, kept: true}
    steps: {add: {kind: tool, use: look, with: {x: "${{ state.n + 1 }}"}}}
    next: {n: "${{ steps.add }}"}
    max: 10
    %s
outputs: {state: "${{ steps.count }}"}
"""
DESCEND = """
inputs: {n: {type: integer}}
steps:
  more: {kind: switch, cases: {yes: inputs.n > 0}}
  down: {kind: call, after: [more.yes], workflow: test, with: {n: "${{ inputs.n - 1 }}"}}
outputs: {depth: "${{ first(steps.down.depth + 1, 0) }}"}
"""


@pytest.mark.parametrize("items", [[3, 1, 2, 1], []])
async def test_a_map_gives_its_outputs_in_input_order(run, items):
    ran = await run(
        """
        inputs: {items: {type: array}}
        steps:
          each:
            kind: map
            over: ${{ inputs.items }}
            steps: {nap: {kind: wait, seconds: "${{ item / 100 }}"}}
            output: ${{ [index, item] }}
          then: {kind: set, value: "${{ steps.each }}"}
        outputs: {each: "${{ steps.then }}"}
        """,
        {"items": items},
    )
    assert ran.outputs == {"each": [list(pair) for pair in enumerate(items)]}


async def test_a_failed_item_starts_no_other_and_those_in_flight_are_recorded(world):
    gates = [world.hold(0), world.hold(1)]
    world.fail(2, "refused")
    async with driving(SEND_EACH % "fail", tools=world.tools) as (_, driver, ran):
        await world.begun(0, 1, 2)
        await settle()
        assert not driver.done()
        for gate in gates:
            gate.set()
        await driver
    assert world.made("send") == [0, 1, 2]
    assert ran.error.step == "each[2].post"
    assert [ran.steps[f"each[{index}].post"].value for index in (0, 1)] == [0, 1]


@pytest.mark.parametrize(("policy", "each"), [("keep", [0, 1, None, 3, 4]), ("drop", [0, 1, 3, 4])])
async def test_a_map_may_go_past_a_failed_item(run, world, policy, each):
    world.fail(2, "broken")
    ran = await run(SEND_EACH % policy)
    assert ran.outputs == {"each": each}
    assert ran.steps["each[2].post"].failure.type == "tool"


async def test_an_item_whose_output_fails_has_its_error_on_record(run):
    ran = await run("""
        steps:
          each: {kind: map, over: [1, 0], output: "${{ 1 // item }}", on_item_error: drop}
        """)
    [failed] = ran.steps["each"].attempts[-1].details["failed_items"]
    assert (ran.steps["each"].value, failed["index"], failed["type"]) == ([1], 1, "expression")


async def test_inner_steps_see_outer_ones_and_the_nearest_item(run):
    ran = await run("""
        steps:
          rows:
            kind: map
            over: [[1, 2], [3]]
            steps:
              row: {kind: set, value: "${{ index }}"}
              cells:
                kind: map
                over: ${{ item }}
                steps: {cell: {kind: set, value: "${{ item * steps.ten + steps.row }}"}}
          ten: {kind: tool, use: look, with: {x: 10}}
        """)
    assert ran.steps["rows"].value == [[10, 20], [31]]
    assert ran.steps["rows[1].cells[0].cell"].value == 31


@pytest.mark.parametrize(
    ("until", "rounds"), [("until: state.n >= 3", 3), ("until: steps.add == 10", 10), ("", 10)]
)
async def test_a_loop_is_judged_on_what_its_last_round_wrote(run, world, until, rounds):
    assert (await run(COUNT % until)).outputs == {"state": {"n": rounds, "kept": True}}
    assert len(world.calls) == rounds


async def test_reaching_max_can_be_told_from_a_normal_exit(run, world):
    ran = await run(COUNT % "until: state.n < 0")
    assert (ran.error.step, ran.error.type, len(world.calls)) == ("count", "loop_limit", 10)


async def test_a_call_gives_the_childs_outputs_and_checks_its_inputs(run):
    child = "inputs: {n: {type: integer}}\nsteps: {a: {kind: set, value: '${{ 6 // inputs.n }}'}}"
    called = {"child": child + "\noutputs: {a: '${{ steps.a }}'}"}
    text = "steps: {sub: {kind: call, workflow: child, with: {n: %s}}}"
    assert (await run(text % 2, called=called)).steps["sub"].value == {"a": 3}
    assert (await run(text % 0, called=called)).error.step == "sub.a"
    assert (await run(text % "two", called=called)).error.type == "bad_input"


async def test_calls_nest_to_the_limit_and_no_further(run):
    deepest = await run(DESCEND, {"n": limits.CALL_DEPTH}, called={"test": DESCEND})
    assert deepest.outputs == {"depth": limits.CALL_DEPTH}
    assert (await run(DESCEND, {"n": 9999}, called={"test": DESCEND})).error.type == "call_depth"


@pytest.mark.parametrize("block", ["kind: map, over: [1]", "kind: loop, max: 1"])
async def test_the_deepest_blocks_inside_the_deepest_calls_fit_the_stack(run, block):
    steps = "{down: {kind: call, workflow: test}}"
    for level in range(limits.BLOCK_DEPTH - 1):
        steps = f"{{b{level}: {{{block}, steps: {steps}}}}}"
    ran = await run(f"steps: {steps}", called={"test": f"steps: {steps}"})
    assert ran.error.type == "call_depth"


async def test_a_large_value_arrives_whole(run, world):
    await run("""
        steps:
          big: {kind: set, value: "${{ 'x' * 5_000_000 }}"}
          size: {kind: tool, use: look, with: {x: "${{ len(steps.big) }}"}}
        """)
    assert world.ended == [5_000_000]


@pytest.mark.parametrize(
    "step",
    [
        f"{{kind: set, value: \"${{{{ 'x' * {limits.VALUE_BYTES} }}}}\"}}",
        f"{{kind: map, over: '${{{{ [0] * {limits.MAP_ITEMS + 1} }}}}'}}",
        "{kind: map, over: '${{ [0] * 100_000 }}', output: '${{ steps.mb }}', on_item_error: keep}",
        "{kind: loop, max: 200, state: {v: 0}, next: {v: '${{ [state.v] }}'}}",
    ],
)
async def test_a_value_past_a_limit_fails_its_step_and_names_the_limit(run, step):
    ran = await run(f"steps:\n  mb: {{kind: set, value: \"${{{{ 'x' * 10**6 }}}}\"}}\n  a: {step}")
    assert ran.error.step == "a"
    assert ran.error.type in ("value_limit", "expression")
    assert "limit" in ran.error.message or "100" in ran.error.message
