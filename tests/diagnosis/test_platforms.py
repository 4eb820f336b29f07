"""Runs as Dify, n8n and OpenTelemetry write them, through the command."""

import json
from pathlib import Path

import pytest

from mendflow_services.cli.main import main
from tests.traces.samples import (
    agent_spans,
    chat_span,
    dify_row,
    dify_rows,
    dify_stream,
    n8n_execution,
    n8n_run,
    span,
    tool_span,
)

PUBLIC = Path(__file__).parents[3] / "shared" / "data" / "traces"
NOT_JSON = "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)"


@pytest.fixture
def blamed(tmp_path, capsys):
    """The step and the cause for the last of some traces."""

    def run(*traces):
        files = [tmp_path / f"{number}.json" for number in range(len(traces))]
        for file, trace in zip(files, traces, strict=True):
            file.write_text(trace if isinstance(trace, str) else json.dumps(trace))
        assert main(["diagnose", "--json", *map(str, files)]) == 0
        last = json.loads(capsys.readouterr().out.splitlines()[-1])
        return last["step"], last["cause"]

    return run


def dify_order(status, body, error=None, given=None, **marks):
    answer = {"status_code": status, "body": json.dumps(body), "headers": {}}
    ended = {"status": "failed", "error": error} if error else {"outputs": {"due": 4}}
    given = given or {"body": answer["body"]}
    return [
        dify_rows()[0],
        dify_row(2, "15", "http-request", "Get", {}, answer, predecessor_node_id="11", **marks),
        dify_row(3, "13", "code", "Total", given, predecessor_node_id="15") | ended,
    ]


@pytest.mark.parametrize(
    ("status", "cause"),
    [(503, "service_unavailable"), (401, "access_denied"), (422, "tool_invocation")],
)
@pytest.mark.parametrize("crash", ["KeyError: 'total'", NOT_JSON])
def test_a_refusal_that_dify_passed_on_is_blamed_for_the_crash(blamed, status, cause, crash):
    assert blamed(dify_order(status, {"message": "not now"}, crash)) == ("Get", cause)


def test_a_crash_that_does_not_follow_from_the_refusal_keeps_its_own_cause(blamed):
    misspelt = dify_order(503, {"message": "not now"}, "NameError: name 'jsn' is not defined")
    assert blamed(misspelt) == ("Total", "code_defect")
    unread = dify_order(503, {"message": "not now"}, "KeyError: 'total'", {"cart": {"sum": 3}})
    assert blamed(unread) == ("Total", "interface_mismatch")


def test_an_n8n_node_that_continued_on_error_is_blamed_through_a_condition(blamed):
    run = n8n_execution({"error": {"message": "Service unavailable", "status": 503}})
    run["workflowData"]["nodes"][1]["onError"] = "continueRegularOutput"
    assert blamed(run) == ("Get order", "service_unavailable")


@pytest.mark.parametrize("has_code", [True, False])
def test_javascript_names_the_child_of_the_field_that_was_renamed(blamed, has_code):
    failed = n8n_execution({"buyer": {"email": "a@shop.example"}, "total": 40}) | {"id": 5}
    if not has_code:
        failed["workflowData"]["nodes"][3]["parameters"] = {}
    assert blamed(n8n_execution(), failed) == ("Get order", "interface_mismatch")


def test_javascript_that_reads_into_an_optional_field_lacks_a_check(blamed):
    failed = n8n_execution({"total": 40}) | {"id": 5}
    assert blamed(n8n_execution(), failed) == ("Address", "missing_input_check")


def test_a_python_get_hides_a_renamed_field_too(blamed):
    crash = "AttributeError: 'NoneType' object has no attribute 'get'"
    passed = dify_order(200, {"customer": {"email": "a"}})
    failed = dify_order(200, {"buyer": {"email": "a"}}, crash)
    assert blamed(passed, failed) == ("Get", "interface_mismatch")


def with_second_reader(answer, error=None):
    rows = dify_rows(answer)[:3]
    rows[2]["outputs"] = {"found": json.loads(answer)}
    ended = {"status": "failed", "error": error} if error else {"outputs": {"ok": True}}
    given = rows[2]["outputs"] | rows[0]["outputs"]
    return [*rows, dify_row(4, "14", "code", "Use", given, predecessor_node_id="13") | ended]


def test_a_model_that_changes_a_key_is_blamed_past_the_step_that_parsed_it(blamed):
    failed = with_second_reader('{"id": "A-17"}', "KeyError: 'order'")
    assert blamed(failed) == ("Extract order", "response_format")
    passed = with_second_reader('{"order": "A-17"}')
    assert blamed(passed, failed) == ("Extract order", "response_format")


def test_a_model_that_answered_good_json_is_not_blamed_for_a_parsers_error(blamed):
    assert blamed(dify_rows(error=NOT_JSON))[0] == "Parse"


@pytest.mark.parametrize(
    "error",
    [
        NOT_JSON,
        "SyntaxError: Unexpected token 'S', \"Sorry, try again\" is not valid JSON",
        "OutputParserException: Could not parse LLM output: `Your quota is fine`",
        "ValidationError: 1 validation error for Weather",
    ],
)
def test_a_span_that_chokes_on_its_childs_answer_points_at_the_child(blamed, error):
    spans = agent_spans(chat_span(2, "Sure thing"), error=error)
    assert blamed(spans) == ("chat gpt-4o", "response_format")


def test_an_answer_is_followed_out_of_the_span_that_wraps_it(blamed):
    chat = chat_span(3, "Sure thing") | {"parent_id": f"0x{2:016x}"}
    spans = agent_spans(span(2, "draft", 1), chat, span(4, "parse", 1, NOT_JSON), error=NOT_JSON)
    assert blamed(spans) == ("chat gpt-4o", "response_format")


def test_a_value_that_the_platform_cut_short_is_not_taken_for_a_changed_one(blamed):
    passed = dify_order(200, {"total": 4, "lines": [1]})
    whole = dify_order(200, {"lines": [1], "note": 2}, "KeyError: 'total'")
    assert blamed(passed, whole) == ("Get", "interface_mismatch")
    cut = dify_order(200, {"lines": [1], "note": 2}, "KeyError: 'total'", outputs_truncated=True)
    assert blamed(passed, cut) == ("Total", "interface_mismatch")


def test_a_passing_run_that_was_cut_short_does_not_make_a_field_optional(blamed):
    passed = dify_order(200, {"total": 4})
    cut = dify_order(200, {}, outputs_truncated=True)
    failed = dify_order(200, {"amount": 4}, "KeyError: 'total'")
    assert blamed(passed, cut, failed) == ("Get", "interface_mismatch")


def test_runs_that_their_platform_calls_a_success_are_healthy(blamed):
    assert blamed(dify_stream(dify_order(503, {}), "partial-succeeded")) == (None, None)
    tool = {"connection": "ai_tool", "inputOverride": {"ai_tool": [[{"json": {"query": "a"}}]]}}
    runs = {
        "Agent": [n8n_run(0, None, [{"output": "I could not look it up."}])],
        "Search": [n8n_run(1, "Agent", error={"message": "Not found"}, **tool)],
    }
    assert blamed({"status": "success", "data": {"resultData": {"runData": runs}}}) == (None, None)
    spans = agent_spans(tool_span(2, "503 Service Unavailable"), chat_span(3, "Ask me later."))
    assert blamed(spans) == ("execute_tool get_weather", "service_unavailable")
    spans[-1]["status"] = {"status_code": "OK"}
    assert blamed(spans) == (None, None)


def test_a_run_that_was_stopped_is_no_fault(blamed):
    assert blamed(dify_stream(dify_order(503, {})[:2], "stopped")) == (None, None)


@pytest.mark.shared
def test_the_public_runs_that_succeeded_raise_no_alarm(capsys):
    files = [*PUBLIC.glob("n8n-executions/*.run.json"), *PUBLIC.glob("otel/*.json")]
    assert main(["diagnose", "--json", *map(str, files)]) == 0
    causes = [json.loads(line)["cause"] for line in capsys.readouterr().out.splitlines()]
    assert len(causes) >= len(files) > 40
    assert set(causes) == {None}


def test_an_n8n_error_item_is_recognised_without_the_workflow(blamed):
    run = n8n_execution({"error": {"message": "403 - Forbidden", "status": 403}})
    del run["workflowData"]
    assert blamed(run) == ("Get order", "access_denied")


def test_a_model_that_answered_as_always_is_not_blamed_for_a_missing_key(blamed):
    misspelt = dify_rows(error="KeyError: 'ordr'")
    assert blamed(dify_rows(), misspelt) == ("Parse", "interface_mismatch")


@pytest.mark.parametrize(
    "error", ["Output result is missing.", "Output order must be a number, got str instead."]
)
def test_code_that_returns_other_outputs_than_it_declares_is_blamed_itself(blamed, error):
    assert blamed(dify_rows(error=error)) == ("Parse", "interface_mismatch")


def test_a_task_that_the_start_node_refuses_is_bad_input(blamed):
    refused = {"status": "failed", "error": "ticket is required in input form"}
    assert blamed([dify_rows()[0] | refused]) == ("Start", "bad_input")


def test_a_limit_on_steps_is_blamed_on_the_node_that_used_them_up(blamed):
    start, ask, parse, _ = dify_rows()
    rounds = [ask | {"id": f"again-{n}", "index": n} for n in range(2, 6)]
    rows = [start, *rounds, parse | {"index": 6}]
    stream = dify_stream(rows, "failed", "Max steps 6 reached.")
    assert blamed(stream) == ("Extract order", "loop_or_deadlock")


def test_a_spans_own_mistake_is_not_blamed_on_the_model_inside_it(blamed):
    spans = agent_spans(error="AttributeError: 'NoneType' object has no attribute 'id'")
    assert blamed(spans) == ("invoke_agent trips", "missing_input_check")


def test_an_answer_that_a_filter_withheld_is_blamed_for_the_crash(blamed):
    spans = agent_spans(chat_span(2, finish="content_filter"), error="TypeError: not NoneType")
    assert blamed(spans) == ("chat gpt-4o", "poor_prompt")


def test_spans_that_all_ended_in_a_cancel_are_no_fault(blamed):
    cancelled = chat_span(2, error="CancelledError")
    assert blamed(agent_spans(cancelled, error="CancelledError")) == (None, None)
    assert blamed(agent_spans(cancelled, error="TimeoutError")) != (None, None)
