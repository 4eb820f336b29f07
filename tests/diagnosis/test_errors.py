"""Runs in which a step raised."""

import pytest

import mendflow
from mendflow.diagnosis import diagnose, signature, trace_of
from mendflow.model.failures import StepError
from tests.support.diagnosing import runs_of, verdict
from tests.support.mocks import MockServer, Response, Say, ScriptedChat
from tests.support.running import workflow_of

ORDER = """
inputs: {order: {type: string}}
steps:
  order: {kind: http, url: "URL/orders/${{ inputs.order }}"}
  taxed: {kind: set, value: "${{ steps.order.body.total * 1.2 }}"}
outputs: {due: "${{ steps.taxed }}"}
"""
ASK = """
inputs: {text: {type: string}}
steps:
  ask: {kind: llm, model: m, prompt: "How many? ${{ inputs.text }}", retry: {attempts: 1}}
  count: {kind: set, value: "${{ int(steps.ask) }}"}
"""


async def orders(*answers, text=ORDER):
    with MockServer() as shop:
        shop.on("GET", "/orders/*", *answers)
        cases = [{"order": f"A-{number}"} for number in range(len(answers))]
        return await runs_of(text.replace("URL", shop.url), *cases)


@pytest.mark.parametrize(
    "changed", [{"amount": 7}, {"price": {"total": 7}}, {"total": "7"}, [{"total": 7}]]
)
async def test_a_producer_that_changed_shape_outranks_the_reader_that_raised(changed):
    diagnosis = (await orders({"total": 5}, {"total": 6}, changed)).diagnosis()
    assert verdict(diagnosis) == ("order", "interface_mismatch")
    assert diagnosis.suspects[1].step == "taxed"
    assert diagnosis.evidence[0].assertion.startswith("assert ")
    assert (diagnosis.strategy, diagnosis.workflow_at_fault) == ("align_interfaces", True)


async def test_evidence_shows_the_assertion_the_value_seen_and_the_passing_values():
    evidence = (await orders({"total": 5}, {"total": 6}, {"amount": 7})).diagnosis().evidence[0]
    assert evidence.assertion == "assert 'total' in output.body"
    assert (evidence.seen, evidence.passing) == ({"output.body.amount": 7}, [5, 6])


async def test_a_muted_specification_is_no_evidence():
    runs = await orders({"total": 5}, {"total": 6}, {"amount": 7})
    muted = {runs.diagnosis().evidence[0].specification}
    assert None not in muted
    assert muted.isdisjoint(one.specification for one in runs.diagnosis(muted=muted).evidence)


async def test_a_reader_that_never_fitted_is_blamed_itself():
    diagnosis = (await orders({"totals": 5}, {"totals": 6})).diagnosis()
    assert verdict(diagnosis) == ("taxed", "interface_mismatch")
    assert [one.step for one in diagnosis.suspects[:2]] == ["taxed", "order"]
    assert diagnosis.suspects[0].place == ["value"]


@pytest.mark.parametrize("odd", [{"id": 3}, {"id": 3, "total": None}])
async def test_a_value_that_is_only_sometimes_there_needs_a_check(odd):
    runs = await orders({"id": 1, "total": 5}, {"id": 2, "total": 6}, odd)
    assert verdict(runs.diagnosis()) == ("taxed", "missing_input_check")


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ([Response({}, 401)], "access_denied"),
        ([Response({"error": "Monthly quota exceeded"}, 429)], "quota"),
        ([Response({}, 429)], "network_fluctuation"),
        ([Response({}, 503), {"total": 1}], "network_fluctuation"),
        ([{"total": 1}, *[Response({}, 502)] * 3], "service_unavailable"),
        ([Response({"error": "no such order"}, 404), {"total": 1}], "bad_input"),
    ],
)
async def test_the_world_is_told_from_the_workflow(answers, cause):
    diagnosis = (await orders(*answers)).diagnosis()
    assert verdict(diagnosis) == ("order", cause)
    assert not diagnosis.workflow_at_fault


async def test_a_call_that_is_refused_for_every_task_is_the_workflows_fault():
    diagnosis = (await orders(*[Response({}, 404)] * 3)).diagnosis()
    assert verdict(diagnosis) == ("order", "tool_invocation")


async def test_an_outage_is_not_blamed_on_the_latest_edit():
    runs = await orders(Response({}, 503))
    previous = workflow_of(ORDER.replace("1.2", "1.1").replace("URL", "http://shop.example"))
    assert verdict(runs.diagnosis(previous=previous)) == ("order", "service_unavailable")


@pytest.mark.parametrize(
    ("later", "cause"),
    [({"total": 1}, "network_fluctuation"), (Response({}, 500), "service_unavailable")],
)
async def test_a_second_try_tells_a_passing_fault_from_an_outage(later, cause):
    with MockServer() as shop:
        shop.on("GET", "/orders/*", Response({}, 500), later)
        runs = await runs_of(ORDER.replace("URL", shop.url), {"order": "A"})
        assert verdict(await runs.refined()) == ("order", cause)


async def test_a_recovered_retry_is_not_blamed():
    text = ORDER.replace('order }}"}', 'order }}", retry: {attempts: 2, backoff: 0}}')
    with MockServer() as shop:
        shop.on("GET", "/orders/*", Response({}, 503), {"totl": 1})
        runs = await runs_of(text.replace("URL", shop.url), {"order": "A"})
    assert runs.failed.nodes[0].attempts == 2
    assert verdict(runs.diagnosis()) == ("taxed", "interface_mismatch")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("There are three.", "response_format"),
        (Say("1", finish_reason="length"), "output_limit"),
        ("I don't know.", "knowledge_limit"),
        (StepError("context_overflow", "the prompt is too long"), "context_overflow"),
    ],
)
async def test_a_models_failure_is_named_by_its_kind(reply, cause):
    runs = await runs_of(ASK, {"text": "a b c"}, chat=ScriptedChat(reply))
    assert verdict(runs.diagnosis()) == ("ask", cause)


async def test_an_overflow_names_the_input_that_grew():
    chat = ScriptedChat(StepError("context_overflow", "the prompt is too long"))
    diagnosis = (await runs_of(ASK, {"text": "x" * 9000}, chat=chat)).diagnosis()
    assert any("inputs.text: 9,000 characters" in one.text for one in diagnosis.evidence)


async def test_an_agent_that_repeats_itself_made_no_progress():
    @mendflow.tool(effect="read")
    def look(at: str) -> str:
        return "nothing"

    text = "steps: {helper: {kind: agent, model: m, prompt: Go, tools: [look], max_turns: 3}}"
    chat = ScriptedChat(Say(calls=[("look", {"at": "x"})]))
    diagnosis = (await runs_of(text, {}, chat=chat, tools=[look])).diagnosis()
    assert verdict(diagnosis) == ("helper", "loop_or_deadlock")
    assert "no progress" in diagnosis.summary


async def test_the_step_is_an_id_and_the_path_names_the_item():
    text = """
    inputs: {rows: {type: array}}
    steps:
      each:
        kind: map
        over: ${{ inputs.rows }}
        steps: {share: {kind: set, value: "${{ 10 / item }}"}}
    """
    diagnosis = (await runs_of(text, {"rows": [1, 2, 0]})).diagnosis()
    assert (*verdict(diagnosis), diagnosis.path) == (
        "share",
        "missing_input_check",
        "each[2].share",
    )


async def test_a_log_alone_is_enough_for_a_diagnosis():
    runs = await orders({"total": 5}, {"amount": 7})
    passed, failed = map(trace_of, runs.logs)
    assert verdict(diagnose(failed, others=[passed])) == ("order", "interface_mismatch")


async def test_a_run_that_succeeded_has_no_step_and_no_cause():
    assert verdict(diagnose((await orders({"total": 5})).traces[0])) == (None, None)


async def test_failures_of_one_cause_share_a_signature_and_others_do_not():
    groups = [
        [{"amount": 1}, {"amount": 20, "note": "x"}],
        [Response({}, 502), Response({"at": 3}, 503), Response(hang_up=True)],
        [Response({}, 401)],
        [{"total": None}],
    ]
    runs = await orders({"total": 5}, *(answer for group in groups for answer in group))
    found = (signature(trace, runs.profile) for trace in runs.traces[1:])
    signatures = [{next(found) for _ in group} for group in groups]
    assert [len(one) for one in signatures] == [1, 1, 1, 1]
    assert len(set.union(*signatures)) == 4


async def test_an_agent_that_asks_for_a_tool_it_has_not_chose_wrongly():
    @mendflow.tool(effect="read")
    def look(at: str) -> str:
        return "nothing"

    text = "steps: {helper: {kind: agent, model: m, prompt: Go, tools: [look]}}"
    chat = ScriptedChat(Say(calls=[("browse", {"at": "x"})]))
    runs = await runs_of(text, {}, chat=chat, tools=[look])
    assert verdict(runs.diagnosis()) == ("helper", "action_planning")


async def test_words_where_a_figure_was_expected_are_not_another_script():
    text = ASK.partition("  count:")[0] + 'outputs: {count: "${{ steps.ask }}"}'
    runs = await runs_of(text, ({"text": "a b"}, {"count": "2"}), chat=ScriptedChat("many"))
    assert verdict(runs.diagnosis()) == ("ask", "content_deviation")
