"""Specifications, and warnings of drift."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.diagnosis import Profile, specifications
from mendflow.diagnosis.profile import STREAK, SUPPORT
from mendflow.diagnosis.recorded import Recorded
from mendflow.model.expressions import compile_expression
from mendflow.model.trace import Trace, TraceNode
from tests.support.diagnosing import JSON, runs_of


def run(output, steps=("order",), **inputs):
    nodes = [TraceNode(path=name, name=name, kind="tool", output=output) for name in steps]
    return Trace(status="succeeded", inputs=inputs, nodes=nodes)


def order(number, **changes):
    fields = {"id": f"A-{number}", "total": 20 + number % 50, "state": ["paid", "sent"][number % 2]}
    return run(fields | {"day": f"2025-01-{number % 28 + 1:02}"} | changes, id=f"A-{number}")


def learned(traces):
    profile = Profile()
    for trace in traces:
        profile.learn(trace)
    return profile


def test_shape_type_choice_range_and_equality_are_learned():
    predicates = {one.predicate for one in learned(map(order, range(30))).specifications()}
    assert predicates >= {
        "'total' in output",
        "isinstance(output.total, (int, float))",
        "output.state in ['paid', 'sent']",
        "2 <= output.total <= 490",
        "output.id == inputs.id",
    }


def test_nothing_is_trusted_without_enough_support():
    profile = learned(map(order, range(SUPPORT - 1)))
    assert profile.specifications() == []
    assert profile.drift(order(1, total="12")) == []


def test_an_id_survives_relearning_and_a_broken_assertion_is_dropped():
    profile = learned(map(order, range(30)))
    before = {one.id: one.predicate for one in profile.specifications()}
    profile.learn(order(31, total=90, id="other"))
    after = {one.id: one.predicate for one in profile.specifications()}
    assert [before[gone] for gone in before.keys() - after] == ["output.id == inputs.id"]
    assert after.keys() < before.keys()
    assert "2 <= output.total <= 900" in after.values()


@pytest.mark.parametrize("changes", [{"total": "12"}, {"total": 3400}, {"state": "PAID"}])
def test_a_stark_change_warns_at_once_unless_muted(changes):
    profile = learned(map(order, range(30)))
    [evidence] = profile.drift(order(3, **changes))
    assert [evidence.seen] == list(changes.values())
    assert profile.drift(order(3, **changes), muted={evidence.specification}) == []


@pytest.mark.parametrize("changes", [{"state": "lost"}, {"total": None}, {"day": "03/01/2025"}])
def test_a_rare_value_warns_only_when_it_keeps_coming(changes):
    def warnings(traces):
        profile, found = learned(map(order, range(30))), []
        for trace in traces:
            profile = Profile.model_validate_json(profile.model_dump_json())
            found.append(bool(profile.drift(trace)))
            profile.learn(trace)
        return found

    odd = order(3, **changes)
    assert warnings([odd] * STREAK) == [False] * (STREAK - 1) + [True]
    assert not any(warnings([odd, order(4), odd, odd, odd]))


def test_a_profile_stays_small_whatever_it_is_shown():
    rng, steps = Random(0), [f"step{number}" for number in range(40)]

    def noise(depth):
        if not depth:
            return "語" * rng.randrange(1, 40)
        return {f"k{rng.randrange(30)}": noise(depth - 1) for _ in range(6)}

    profile = learned(run(noise(2), steps) for _ in range(12))
    assert len(profile.model_dump_json().encode()) < 400_000


@given(st.lists(JSON, min_size=1, max_size=3))
def test_what_was_learned_holds_for_every_run_that_it_was_learned_from(outputs):
    traces = [run(output) for output in outputs]
    profile = learned(traces * SUPPORT)
    for trace in traces:
        assert profile.drift(trace) == []
        names = Recorded(trace).names("order")
        for one in profile.specifications():
            assert compile_expression(one.predicate).evaluate(names), one.predicate


async def test_the_workflow_implies_specifications_of_all_three_kinds_and_they_hold():
    text = """
    inputs: {n: {type: integer}}
    steps:
      order: {kind: set, value: {total: "${{ inputs.n }}"}}
      route: {kind: switch, cases: {pay: steps.order.total < 9}}
      paid: {kind: set, after: [route.pay], value: 1, checks: [output > 0]}
    """
    [trace] = (await runs_of(text, {"n": 3})).traces
    found = specifications(trace.definition)
    assert {(one.step, one.kind, one.source, one.assertion) for one in found} == {
        ("order", "existence", "workflow", "assert 'total' in output"),
        ("paid", "temporal", "workflow", "assert first(steps.route) == 'pay'"),
        ("paid", "causal", "check", "assert output > 0"),
    }
    names = Recorded(trace).names
    assert all(compile_expression(one.predicate).evaluate(names(one.step)) for one in found)
