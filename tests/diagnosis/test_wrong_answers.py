"""Runs in which no step raised, and the answer is wrong."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mendflow
from mendflow.diagnosis import SOURCES, diagnose, precedent_of, trace_of
from mendflow.diagnosis.flow import Flow
from mendflow.diagnosis.recorded import Recorded
from mendflow.diagnosis.replay import Replay, WhatIf, edited
from mendflow.local import block_on
from mendflow.model.events import Signalled
from tests.support.diagnosing import runs_of, verdict
from tests.support.mocks import Say, ScriptedChat
from tests.support.running import workflow_of

BILL = """
inputs: {prices: {type: array}, member: {type: boolean}}
steps:
  lines:
    kind: map
    over: ${{ inputs.prices }}
    steps:
      euros: {kind: set, value: "${{ item / 100 }}"}
  subtotal: {kind: set, value: "${{ sum(steps.lines) }}"}
  size:
    kind: switch
    cases: {large: steps.subtotal >= 50 and inputs.member}
  discount: {kind: set, after: [size.large], value: "${{ steps.subtotal * 0.1 }}"}
  net: {kind: set, value: "${{ steps.subtotal - first(steps.discount, 0) }}"}
  interest:
    kind: loop
    state: {months: 0, owed: "${{ steps.net }}"}
    next: {months: "${{ state.months + 1 }}", owed: "${{ state.owed * 1.02 }}"}
    until: state.months >= 3
  total: {kind: set, value: "${{ round(steps.interest.owed, 2) }}"}
outputs: {total: "${{ steps.total }}", size: "${{ steps.size }}"}
"""
CARTS = [
    {"prices": prices, "member": member}
    for prices in ([1250, 310], [5000], [4100, 2275, 990], [700])
    for member in (True, False)
]


async def broken(healthy, old, new, inputs, **provided):
    """Runs of an edited workflow, which are expected to give what the healthy one does."""
    assert old in healthy
    good = await runs_of(healthy, *inputs, **provided)
    cases = [(trace.inputs, trace.outputs) for trace in good.traces]
    return await runs_of(healthy.replace(old, new), *cases, **provided)


@pytest.mark.parametrize(
    ("old", "new", "step", "cause"),
    [
        (">= 50", "> 50", "size", "faulty_condition"),
        (">= 50", ">= 80", "size", "faulty_condition"),
        ("50 and", "50 or", "size", "faulty_condition"),
        ("item / 100", "item", "euros", "interface_mismatch"),
        ("subtotal - first", "subtotal + first", "net", "code_defect"),
        ("* 0.1 ", "* 0.25 ", "discount", "code_defect"),
        ("sum(", "max(", "subtotal", "code_defect"),
        ("months >= 3", "months > 3", "interest", "loop_or_deadlock"),
        ('owed: "${{ steps.net', 'owed: "${{ steps.subtotal', "interest", "bad_dependency"),
        ("[size.large]", "[size.else]", "discount", "bad_dependency"),
        ("after: [size.large], ", "", "discount", "bad_dependency"),
        ("first(steps.discount, 0)", "steps.discount", "net", "missing_input_check"),
    ],
)
async def test_a_silent_fault_is_traced_back_to_its_step(old, new, step, cause):
    diagnosis = (await broken(BILL, old, new, CARTS)).diagnosis()
    assert verdict(diagnosis) == (step, cause)
    assert "failing runs right" in diagnosis.summary


async def test_a_fault_inside_a_called_workflow_is_found():
    callee = """
    inputs: {net: {type: number}}
    steps: {gross: {kind: set, value: "${{ inputs.net - 5 }}"}}
    outputs: {gross: "${{ steps.gross }}"}
    """
    text = """
    inputs: {net: {type: number}}
    steps: {fee: {kind: call, workflow: fee, with: {net: "${{ inputs.net }}"}}}
    outputs: {due: "${{ steps.fee.gross }}"}
    """
    cases = [({"net": net}, {"due": net + 5}) for net in (10, 31)]
    diagnosis = (await runs_of(text, *cases, called={"fee": callee})).diagnosis()
    assert (*verdict(diagnosis), diagnosis.path) == ("gross", "code_defect", "fee.gross")


CODE = """
inputs: {hours: {type: number}}
steps:
  overtime:
    kind: python
    with: {hours: "${{ inputs.hours }}"}
    code: |
      def main(hours):
          return max(hours - 40, 0)
  pay:
    kind: python
    with: {hours: "${{ inputs.hours }}", extra: "${{ steps.overtime }}"}
    code: |
      def main(hours, extra):
          return hours * 20 + extra * 7
  paid: {kind: tool, use: transfer, with: {amount: "${{ steps.pay }}"}}
outputs: {pay: "${{ steps.pay }}"}
"""


async def test_trials_find_the_faulty_one_of_two_code_steps_and_make_no_effect():
    transfers = []

    @mendflow.tool(effect="write")
    def transfer(amount: float) -> None:
        transfers.append(amount)

    hours = [{"hours": hours} for hours in (30, 45, 52)]
    runs = await broken(CODE, "max(", "min(", hours, tools=[transfer])
    made = len(transfers)
    diagnosis = await runs.refined()
    assert verdict(diagnosis) == ("overtime", "code_defect")
    assert diagnosis.evidence[0].source == "trials"
    assert len(transfers) == made
    assert (await runs.refined(without=["trials"])).step == "pay"


async def test_a_removed_step_shows_in_the_difference_from_the_last_good_version():
    net = '  net: {kind: set, value: "${{ steps.subtotal - first(steps.discount, 0) }}"}\n'
    good = await runs_of(BILL, *CARTS)
    text = BILL.replace(net, "").replace("steps.net", "steps.subtotal")
    runs = await runs_of(text, *((one.inputs, one.outputs) for one in good.traces))
    assert verdict(runs.diagnosis(previous=workflow_of(BILL))) == ("interest", "bad_decomposition")


async def test_a_harmless_edit_in_the_same_version_is_not_blamed():
    runs = await broken(BILL, "0.1 ", "0.3 ", CARTS)
    previous = workflow_of(BILL.replace("item / 100", "(item + 0) / 100"))
    diagnosis = runs.diagnosis(previous=previous)
    assert diagnosis.step == "discount"
    assert "euros" not in {one.step for one in diagnosis.evidence}


async def test_a_unit_that_changed_upstream_is_the_producers():
    scale = 1

    @mendflow.tool(effect="read")
    def price(of: int) -> dict:
        return {"amount": of * scale}

    text = """
    inputs: {n: {type: integer}}
    steps:
      price: {kind: tool, use: price, with: {of: "${{ inputs.n }}"}}
      due: {kind: set, value: "${{ steps.price.amount + 3 }}"}
    outputs: {due: "${{ steps.due }}"}
    """
    cases = [({"n": n}, {"due": n + 3}) for n in (20, 25, 31)]
    before = await runs_of(text, *cases, tools=[price])
    scale = 100
    runs = await runs_of(text, *cases, tools=[price])
    assert verdict(runs.diagnosis(profile=before.profile)) == ("price", "interface_mismatch")
    assert verdict(runs.diagnosis()) == ("due", "interface_mismatch")


LABEL = """
inputs: {ticket: {type: string}}
steps:
  topic: {kind: llm, model: m, prompt: "Say café, billing or other. ${{ inputs.ticket }}"}
outputs: {topic: "${{ steps.topic }}"}
"""


@pytest.mark.parametrize(
    ("text", "answer", "wanted", "cause"),
    [
        (LABEL, "It is about Billing.", "billing", "response_format"),
        (LABEL, "other", "billing", "content_deviation"),
        (LABEL, "cafÃ©", "café", "encoding"),
        (LABEL, "I am not sure.", "billing", "knowledge_limit"),
        (LABEL.replace(" ${{ inputs.ticket }}", ""), "other", "billing", "poor_prompt"),
    ],
)
async def test_a_models_wrong_answer_is_named_by_how_it_is_wrong(text, answer, wanted, cause):
    runs = await runs_of(text, ({"ticket": "Hi"}, {"topic": wanted}), chat=ScriptedChat(answer))
    assert verdict(runs.diagnosis()) == ("topic", cause)


async def test_an_agent_that_leaves_out_its_usual_tool_planned_badly():
    @mendflow.tool(effect="read")
    def stock() -> int:
        return 4

    text = """
    steps: {count: {kind: agent, model: m, prompt: "${{ inputs.q }}", tools: [stock]}}
    inputs: {q: {type: string}}
    outputs: {count: "${{ steps.count }}"}
    """
    chat = ScriptedChat(Say(calls=[("stock", {})]), "4", "9")
    runs = await runs_of(text, *[({"q": "Count"}, {"count": "4"})] * 2, chat=chat, tools=[stock])
    assert verdict(runs.diagnosis()) == ("count", "action_planning")


async def test_merging_in_the_wrong_order_is_a_conflict_of_context():
    text = """
    inputs: {usual: {type: object}, own: {type: object}}
    steps: {merged: {kind: set, value: "${{ {**inputs.usual, **inputs.own} }}"}}
    outputs: {merged: "${{ steps.merged }}"}
    """
    given = [{"usual": {"a": 1, "b": 2}, "own": {"a": 5}}]
    runs = await broken(text, "usual, **inputs.own", "own, **inputs.usual", given)
    assert verdict(runs.diagnosis()) == ("merged", "context_conflict")


async def test_late_feedback_makes_a_failure_of_a_run_that_succeeded():
    text = BILL.replace(">= 50", "> 50")
    runs = await runs_of(text, {"prices": [5000], "member": True})
    feedback = Signalled(at=0, action="feedback", data={"size": "large"})
    trace = trace_of([*runs.logs[0], feedback], workflow_of(text))
    assert verdict(diagnose(trace)) == ("size", "faulty_condition")


async def test_a_precedent_from_another_workflow_tips_the_balance():
    chat = ScriptedChat("other")
    elsewhere = LABEL.replace("topic", "kind")
    earlier = await runs_of(elsewhere, ({"ticket": "A"}, {"kind": "billing"}), chat=chat)
    precedent = precedent_of(earlier.failed, "kind", "knowledge_limit")
    runs = await runs_of(LABEL, ({"ticket": "B"}, {"topic": "billing"}), chat=chat)
    pool = [precedent]
    assert runs.diagnosis().cause == "content_deviation"
    assert verdict(runs.diagnosis(precedents=pool)) == ("topic", "knowledge_limit")


async def test_with_every_source_off_the_cause_is_unknown():
    runs = await broken(BILL, ">= 50", "> 50", CARTS)
    assert verdict(runs.diagnosis(without=SOURCES)) == (None, "unknown")


@settings(max_examples=25)
@given(
    prices=st.lists(st.integers(0, 9000), max_size=4),
    member=st.booleans(),
    limit=st.integers(0, 120),
)
def test_a_replayed_edit_ends_as_the_edited_workflow_really_does(prices, member, limit):
    inputs, condition = {"prices": prices, "member": member}, f"steps.subtotal >= {limit}"
    [trace] = block_on(runs_of(BILL, inputs)).traces
    changed = BILL.replace("steps.subtotal >= 50 and inputs.member", condition)
    [real] = block_on(runs_of(changed, inputs)).traces
    flow, edit = Flow(trace.definition, {}), WhatIf("size", ("cases", "large"), condition)
    replay = Replay(flow, Recorded(trace, flow), edit, edited(flow.parts["size"], edit))
    assert replay.ending().outputs == real.outputs
