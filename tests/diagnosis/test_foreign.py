"""Traces from other platforms, which come with no workflow."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.diagnosis import diagnose, signature
from mendflow.model.failures import Failure
from mendflow.model.trace import Trace, TraceNode
from tests.support.diagnosing import JSON, verdict


def node(name, kind, output=None, error=None, number=0, **more):
    if error:
        more |= {"status": "failed", "error": Failure(type="error", message=error)}
    return TraceNode(path=f"{name}#{number}", name=name, kind=kind, output=output, **more)


def trace(*nodes, status="failed"):
    numbered = [one.model_copy(update={"path": f"{one.name}#{n}"}) for n, one in enumerate(nodes)]
    return Trace(platform="other", status=status, nodes=numbered)


def call(name, arguments, result="ok", **more):
    return node(name, "tool", result, input={"use": name, "with": arguments}, **more)


@pytest.mark.parametrize(
    ("kind", "message", "cause"),
    [
        ("llm", "Error code: 429 - You exceeded your current quota", "quota"),
        ("llm", "Rate limit reached for requests", "network_fluctuation"),
        ("llm", "Incorrect API key provided: sk-***", "access_denied"),
        ("llm", "400: This model's maximum context length is 8192 tokens", "context_overflow"),
        ("llm", "The model `gpt-3` does not exist", "service_unavailable"),
        ("http", "Request failed with status code 503", "service_unavailable"),
        ("http", "403 Client Error: Forbidden for url: https://x.example/quota", "access_denied"),
        ("http", "read ECONNRESET", "network_fluctuation"),
        ("http", "Request failed with status code 422", "tool_invocation"),
        ("tool", "search() got an unexpected keyword argument 'q'", "tool_invocation"),
        ("agent", "Agent stopped due to max iterations", "loop_or_deadlock"),
        ("set", "Referenced node is unexecuted", "bad_dependency"),
        ("python", "NameError: name 'totl' is not defined", "code_defect"),
        ("python", "'utf-8' codec can't decode byte 0xe9", "encoding"),
        ("javascript", "Cannot read properties of null (reading 'id')", "missing_input_check"),
        ("webhook", "Something odd happened", "unknown"),
    ],
)
def test_an_errors_wording_gives_its_cause(kind, message, cause):
    assert verdict(diagnose(trace(node("Step", kind, error=message)))) == ("Step", cause)


def test_a_parser_that_chokes_on_an_answer_points_at_the_model():
    parse = node("Parse", "python", error="JSONDecodeError: Expecting value: line 1 column 1")
    answered = node("Extract", "llm", "Sure! Here it is: {")
    assert verdict(diagnose(trace(answered, parse))) == ("Extract", "response_format")
    cut = node("Extract", "llm", '{"a', details={"finish_reason": "length"})
    assert verdict(diagnose(trace(cut, parse))) == ("Extract", "output_limit")


def test_traces_given_together_inform_one_another():
    passed = trace(node("Get", "http", {"total": 5}), node("Sum", "python", 6), status="succeeded")
    failed = trace(
        node("Get", "http", {"amount": 5}), node("Sum", "python", error="KeyError: 'total'")
    )
    assert verdict(diagnose(failed)) == ("Sum", "interface_mismatch")
    assert verdict(diagnose(failed, others=[passed])) == ("Get", "interface_mismatch")


ASKED = node("user", "user", "Cancel order #W51234, please")
TURN = node("assistant", "llm", "Done.")


def test_an_agent_that_goes_in_circles_is_found_though_nothing_failed():
    turns = [TURN, call("search", {"q": "order"}, "[]")] * 3
    diagnosis = diagnose(trace(ASKED, *turns, status="succeeded"))
    assert verdict(diagnosis) == ("search", "loop_or_deadlock")


def test_polling_until_the_answer_changes_is_healthy():
    polls = [call("job", {"id": 1}, state) for state in ("busy", "busy", "busy", "done")]
    assert verdict(diagnose(trace(ASKED, TURN, *polls, TURN, status="succeeded"))) == (None, None)


def test_a_call_that_worked_on_its_second_try_is_not_blamed():
    calls = [call("cancel", {"order": "#W51234"}, one) for one in ("Error: timed out", "ok")]
    assert verdict(diagnose(trace(ASKED, TURN, *calls, TURN, status="succeeded"))) == (None, None)
    assert diagnose(trace(ASKED, TURN, *calls, TURN)).cause == "unknown"


def test_an_identifier_that_nobody_gave_is_an_invented_argument():
    diagnosis = diagnose(trace(ASKED, TURN, call("cancel", {"order": "#W99871"}, index=3), TURN))
    assert verdict(diagnosis) == ("cancel", "tool_invocation")
    assert "message 3" in diagnosis.summary


NODES = st.builds(
    node,
    name=st.sampled_from("abc"),
    kind=st.sampled_from(["llm", "tool", "http", "agent", "loop", "map", "python", "user"]),
    output=JSON,
    input=JSON,
    error=st.sampled_from([None, "KeyError: 'a'", "status 404", "prompt too long", "timed out"]),
    parent=st.sampled_from([None, "a#0", "b#1", "gone"]),
    reads=st.lists(st.sampled_from(["a#0", "b#1", "gone"]), max_size=2),
)


@given(st.lists(NODES, max_size=4), st.lists(NODES, max_size=3))
def test_any_failed_trace_gets_a_cause_and_a_step_of_its_own(failed, passed):
    failed, passed = trace(*failed), trace(*passed, status="succeeded")
    diagnosis = diagnose(failed, others=[passed])
    assert diagnosis.cause
    assert diagnosis.evidence
    assert diagnosis.step in {None, *(one.name for one in failed.nodes)}
    assert signature(failed) == signature(Trace.model_validate_json(failed.model_dump_json()))
