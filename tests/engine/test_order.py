"""Which steps run, in what order, and what they see."""

from itertools import product

import pytest

from tests.support.mocks import ScriptedChat

SKIPPED = """
steps:
  route: {kind: switch, cases: {never: false}}
  gone: {kind: set, after: [route.never], value: {text: hi}}
"""


@pytest.mark.parametrize(("one", "two"), list(product([True, False], repeat=2)))
async def test_an_any_join_runs_once_if_an_edge_is_taken(run, world, one, two):
    ran = await run(
        """
        inputs: {one: {type: boolean}, two: {type: boolean}}
        steps:
          c1: {kind: switch, cases: {yes: inputs.one}}
          c2: {kind: switch, cases: {yes: inputs.two}}
          join: {kind: tool, use: send, after: {any: [c1.yes, c2.yes]}}
          both: {kind: set, value: 1, after: [c1.yes, c2.yes]}
          other: {kind: set, value: 1, after: [c1.else]}
        """,
        {"one": one, "two": two},
    )
    assert len(world.calls) == (one or two)
    ends = {True: "succeeded", False: "skipped"}
    statuses = [ran.steps[step].status for step in ("join", "both", "other")]
    assert statuses == [ends[one or two], ends[one and two], ends[not one]]


async def test_a_join_waits_for_its_longest_branch_and_sees_both(run, world):
    await run("""
        steps:
          send: {kind: tool, use: send, with: {x: "${{ [steps.b, steps.e] }}"}}
          a: {kind: tool, use: look, with: {x: 1}}
          b: {kind: tool, use: look, with: {x: "${{ steps.a + 1 }}"}}
          c: {kind: tool, use: look, with: {x: 10}}
          d: {kind: tool, use: look, with: {x: "${{ steps.c + 1 }}"}}
          e: {kind: tool, use: look, with: {x: "${{ steps.d + 1 }}"}}
          any: {kind: tool, use: put, after: {any: [a, e]}}
        """)
    assert world.made("send") == [[2, 12]]
    assert world.calls.index(("put", None)) > world.calls.index(("look", 12))


async def test_steps_that_do_not_mention_each_other_run_together(run, world):
    world.hold("a", until="b")
    world.hold("b", until="a")
    await run("""
        steps:
          a: {kind: tool, use: look, with: {x: a}}
          b: {kind: tool, use: look, with: {x: b}}
        """)
    assert sorted(world.ended) == ["a", "b"]


async def test_the_first_true_case_wins_and_later_ones_are_not_tested(run):
    ran = await run("""
        steps:
          route: {kind: switch, cases: {a: "0", b: "${{ 1 }}", c: "1 / 0"}}
        outputs: {route: "${{ steps.route }}"}
        """)
    assert ran.outputs == {"route": "b"}


async def test_skips_flow_with_the_data(run):
    ran = await run(
        SKIPPED
        + """
  reader: {kind: set, value: "${{ steps.gone.text }}"}
  follower: {kind: set, after: [gone], value: 1}
  lazy: {kind: set, value: "${{ steps.gone if steps.route == 'never' else 'unread' }}"}
  items:
    kind: map
    over: [1, 2]
    steps: {inner: {kind: set, value: "${{ steps.gone if item == 1 else item }}"}}
    output: ${{ steps.inner }}
outputs:
  all: ${{ [steps.lazy, steps.items, errors.gone, first(steps.gone, 0, 1), first(steps.reader)] }}
  direct: ${{ steps.follower }}
checks: [steps.gone.text == 'other']
"""
    )
    assert ran.outputs == {"all": ["unread", [None, 2], None, 0, None], "direct": None}


async def test_a_prompt_never_gets_a_hole_where_a_skipped_step_was(run):
    chat = ScriptedChat("ok")
    ran = await run(
        SKIPPED
        + """
  guarded: {kind: llm, model: m, prompt: "Text: ${{ first(steps.gone.text, 'none') }}"}
  unguarded: {kind: llm, model: m, after: [guarded], prompt: "Text: ${{ steps.gone.text }}"}
""",
        chat=chat,
    )
    assert (ran.error.step, ran.error.type) == ("unguarded", "skipped_step")
    assert "steps.gone" in ran.error.message
    assert [request.messages[-1]["content"] for request in chat.requests] == ["Text: none"]


@pytest.mark.parametrize("field", ['next: {n: "${{ steps.gone }}"}', "until: steps.gone"])
async def test_a_loop_fails_if_it_is_steered_by_a_skipped_step(run, field):
    ran = await run(SKIPPED + f"  again: {{kind: loop, state: {{n: 0}}, {field}}}")
    assert (ran.error.step, ran.error.type) == ("again", "skipped_step")


async def test_on_error_gives_a_value_or_takes_a_branch(run):
    ran = await run("""
        steps:
          valued: {kind: set, value: "${{ 1 / 0 }}", on_error: {value: 7}}
          branched: {kind: set, value: 1, checks: [output > 1], on_error: branch}
          fine: {kind: set, value: 1, on_error: branch}
          a: {kind: set, after: [valued], value: "${{ steps.valued }}"}
          b: {kind: set, after: [branched.error], value: "${{ errors.branched }}"}
          c: {kind: set, after: [branched], value: 1}
          d: {kind: set, after: [fine.error], value: 1}
        outputs:
          all: ${{ [steps.a, steps.b.step, steps.b.type, sorted(steps.b), errors.fine] }}
          skipped: ${{ first(steps.branched, steps.c, steps.d, 'all') }}
        """)
    assert ran.outputs == {
        "all": [7, "branched", "check", ["message", "step", "type"], None],
        "skipped": "all",
    }


async def test_values_keep_their_types_and_data_is_never_evaluated(run, server):
    values = [8, 0, False, None, "007", 'a "b" \\ \n', "${{ 1 + 1 }}", "你好"]
    server.on("POST", "/*", lambda request: request.json)
    ran = await run(
        """
        inputs: {url: {type: string}, values: {type: array}}
        steps:
          回声:
            kind: http
            method: POST
            url: ${{ inputs.url }}/${{ 'a/b?c' }}
            json: {values: " ${{ inputs.values }} ", text: "${{ inputs.values[:5] }} ${{ '${{' }}"}
        outputs: {body: "${{ steps.回声.body }}"}
        """,
        {"url": server.url, "values": values},
    )
    assert repr(ran.outputs["body"]["values"]) == repr(values)
    assert ran.outputs["body"]["text"] == '[8, 0, false, null, "007"] ${{'
    assert server.requests[0].target == "/a%2Fb%3Fc"


async def test_a_failed_run_has_outputs_only_if_they_were_computed(run):
    text = """
        inputs: {n: {type: integer}}
        steps: {a: {kind: set, value: "${{ 6 // inputs.n }}"}}
        outputs: {a: "${{ steps.a }}"}
        checks: [outputs.a < 6]
        """
    early, late = await run(text, {"n": 0}), await run(text, {"n": 1})
    assert (early.error.step, early.error.type, early.result.outputs) == ("a", "expression", None)
    assert (late.error.step, late.error.type, late.result.outputs) == (None, "check", {"a": 6})


@pytest.mark.parametrize(
    ("expected", "status"), [(1, "succeeded"), (1.0, "succeeded"), (True, "failed")]
)
async def test_expected_outputs_must_be_equal_as_json(run, expected, status):
    text = "steps: {a: {kind: set, value: 1}}\noutputs: {a: '${{ steps.a }}', b: 2}"
    assert (await run(text, expected={"a": expected})).result.status == status


async def test_reshape_gives_the_value_and_the_log_keeps_the_answer(run):
    ran = await run("""
        steps:
          order:
            kind: tool
            use: look
            with: {x: {cents: 250}}
            reshape: {total: "${{ output.cents / 100 }}"}
            checks: [output.total == 2.5]
        outputs: {order: "${{ steps.order }}"}
        """)
    assert ran.outputs == {"order": {"total": 2.5}}
    assert ran.steps["order"].attempts[-1].value == {"cents": 250}
