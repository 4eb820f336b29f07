import base64
import json

import pytest

from tests.traces.samples import (
    TRACE,
    agent_spans,
    as_jaeger,
    as_otlp,
    chat_span,
    span,
    tool_span,
)

DOWN = "503 Service Unavailable"


def in_base64(digits):
    return base64.b64encode(bytes.fromhex(digits)).decode()


def test_an_agents_spans_become_its_turns_and_calls(read):
    trace = read(agent_spans())
    agent, asks, tool, answers = trace.nodes

    assert (trace.status, trace.id, trace.workflow) == ("succeeded", TRACE, "trip-planner")
    assert (agent.kind, tool.name, tool.parent) == ("agent", "execute_tool get_weather", agent.path)
    assert asks.input["messages"] == [{"role": "user", "content": "Weather in Oslo?"}]
    assert asks.output["calls"][0]["arguments"] == tool.input["with"] == {"city": "Oslo"}
    assert (tool.output, answers.output) == ({"celsius": 4}, "It is 4°C.")
    assert (tool.reads, answers.reads) == ([asks.path], [asks.path, tool.path])
    assert (answers.usage.input_tokens, answers.details) == (12, {"finish_reason": "stop"})


@pytest.mark.parametrize(
    "saved",
    [
        as_otlp,
        as_jaeger,
        lambda spans: as_otlp(spans, in_base64),
        lambda spans: {"batches": as_otlp(spans)["resourceSpans"]},
        lambda spans: "\n".join(json.dumps(as_otlp([one])) for one in spans),
        lambda spans: "\n".join(json.dumps(one, indent=4) for one in spans),
        lambda spans: {"spans": spans[::-1]},
        lambda spans: spans + spans,
    ],
    ids=["otlp", "jaeger", "base64", "tempo", "lines", "console", "reversed", "sent twice"],
)
def test_every_encoding_gives_the_same_trace(read, saved):
    spans = agent_spans(chat_span(2, calls="get_weather"), tool_span(3, DOWN), error=DOWN)
    trace = read(saved(spans))

    assert trace == read(spans)
    assert (trace.error.step, trace.error.details) == ("execute_tool get_weather", {"status": 503})


OLD_EVENTS = [
    {"name": "gen_ai.user.message", "attributes": {"content": "Hi"}},
    {"name": "gen_ai.choice", "attributes": {"finish_reason": "length", "message.content": "He"}},
]
CONVENTIONS = {
    "events": {"gen_ai.system": "openai", "gen_ai.request.model": "m", "events": OLD_EVENTS}
    | {"gen_ai.usage.prompt_tokens": 7},
    "whole": {
        "gen_ai.request.model": "m",
        "gen_ai.prompt": '[{"role": "user", "content": "Hi"}]',
        "gen_ai.completion": "He",
        "gen_ai.response.finish_reasons": ["max_tokens"],
        "gen_ai.usage.prompt_tokens": "7",
    },
    "indexed": {
        "llm.request.type": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "Hi",
        "gen_ai.completion.0.content": "He",
        "gen_ai.completion.0.finish_reason": "length",
        "gen_ai.usage.input_tokens": 7,
    },
    "openinference": {
        "openinference.span.kind": "LLM",
        "llm.model_name": "m",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.text": "Hi",
        "llm.output_messages.0.message.content": "He",
        "output.value": '{"choices": [{"finish_reason": "length"}]}',
        "llm.token_count.prompt": 7,
    },
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_every_convention_gives_the_same_model_call(read, convention):
    [node] = read([span(1, "ask", **CONVENTIONS[convention])]).nodes

    assert node.input == {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    assert (node.kind, node.output, node.usage.input_tokens) == ("llm", "He", 7)
    assert node.details == {"finish_reason": "length"}


def test_retrieved_documents_become_passages(read):
    found = {"retrieval.documents.0.document.content": "Rules", "input.value": "refunds"}
    [node] = read([span(1, "find", openinference__span__kind="RETRIEVER", **found)]).nodes

    assert (node.input, node.output[0]["text"]) == ({"query": "refunds"}, "Rules")


def test_a_recovered_retry_is_handled_and_the_later_failure_named(read):
    retried = [chat_span(2, error="Error code: 429"), chat_span(3, calls="get_weather")]
    trace = read(agent_spans(*retried, tool_span(4, DOWN), error=DOWN))

    assert [node.handled for node in trace.nodes] == [False, True, False, False]
    assert trace.error.step == "execute_tool get_weather"
    assert read(agent_spans(*retried, tool_span(4))).status == "succeeded"


def test_an_apology_does_not_absorb_a_tools_error_but_an_ok_status_does(read):
    spans = agent_spans(tool_span(2, DOWN), chat_span(3, "Sorry, I cannot tell."))
    assert read(spans).error.step == "execute_tool get_weather"

    spans[-1]["status"] = {"status_code": "OK"}
    assert read(spans).status == "succeeded"


def test_an_exception_event_gives_the_error(read):
    raised = {"exception.type": "KeyError", "exception.message": "no key 'total'"}
    events = [{"name": "exception", "attributes": raised}]
    error = read([span(1, "price", error="failed", events=events)]).error

    assert (error.type, error.message) == ("KeyError", "no key 'total'")


def test_a_wrapped_request_counts_once(read):
    inner = chat_span(3, "Yes") | {"parent_id": "0x02"}
    nodes = read(agent_spans(chat_span(2, "Yes"), inner)).nodes

    assert sum(node.usage.tokens for node in nodes if node.usage) == 15


def test_spans_that_are_each_others_parents_still_read(read):
    assert len(read([span(1, "a", 2), span(2, "b", 1), span(3, "c", 3)]).nodes) == 3
