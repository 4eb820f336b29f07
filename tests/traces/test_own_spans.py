import json
import subprocess
import sys

import pytest

import mendflow
from mendflow.adapters.otlp import SpanExport
from mendflow.diagnosis import trace_of
from mendflow.engine.state import RunState
from mendflow.formats.spans import read_otlp, spans_of
from mendflow.formats.spans.content import VALUE_CHARACTERS
from mendflow.formats.traces import traces_of_spans
from mendflow.model.base import BadInputError
from mendflow.model.failures import StepError
from tests.support.mocks import MockServer, Response, Say, ScriptedChat
from tests.support.running import finish_on, run_yaml
from tests.traces.samples import TRACE, agent_spans, as_otlp

DESK = """
inputs: {url: {type: string}, ticket: {type: string}}
steps:
  triage:
    kind: llm
    model: anthropic/big
    fallbacks: [gpt-4o-mini]
    retry: {attempts: 1}
    prompt: "Sort ${{ inputs.ticket }}"
  order: {kind: http, url: "${{ inputs.url }}/orders?key=${{ secrets.SHOP }}", after: [triage]}
  helper: {kind: agent, model: m, prompt: Help, tools: [look], after: [order]}
  each:
    kind: map
    over: [1, 0]
    after: [helper]
    steps:
      share: {kind: set, value: "${{ 1 / item }}", on_error: {value: 0}}
  route: {kind: switch, cases: {never: "steps.each == []"}}
  unused: {kind: set, value: 1, after: [route.never]}
  total: {kind: set, value: "${{ steps.order.body.total }}", after: [route.else]}
outputs: {total: "${{ steps.total }}"}
"""


@mendflow.tool(effect="read")
def look(id: int) -> dict:
    return {"found": id}


PROVIDED = {
    "tools": [look],
    "secrets": {"SHOP": "hush-hush"},
}


@pytest.fixture
def server():
    with MockServer() as server:
        server.on("GET", "/orders", {"amount": 4})
        yield server


@pytest.fixture
async def ran(server):
    script = [StepError("unavailable", "down"), "refund", Say(calls=[("look", {"id": 1})]), "done"]
    inputs = {"url": server.url, "ticket": "my private words"}
    return await run_yaml(DESK, inputs, chat=ScriptedChat(*script, price=0.001), **PROVIDED)


def test_a_run_is_one_tree_in_the_genai_conventions(ran, server):
    admitted = ran.events[0].model_copy(update={"trace_id": TRACE, "parent_span_id": "ab" * 8})
    spans = spans_of(RunState.of([admitted, *ran.events[1:]]), content=True)
    names = {span.span_id: span.name for span in spans}
    named = {span.name: span for span in spans}

    assert len(names) == len(spans)
    assert (spans[0].trace_id, spans[0].parent_id, spans[0].status) == (TRACE, "ab" * 8, "error")
    assert {
        ("invoke_workflow test", "llm triage"),
        ("llm triage", "chat anthropic/big"),
        ("llm triage", "chat gpt-4o-mini"),
        ("invoke_agent helper", "chat m"),
        ("invoke_agent helper", "execute_tool look"),
        ("map each", "set share"),
    } <= {(names[span.parent_id], span.name) for span in spans[1:]}
    assert named["chat anthropic/big"].attributes["error.type"] == "unavailable"
    assert named["chat anthropic/big"].attributes["gen_ai.provider.name"] == "anthropic"
    assert named["chat gpt-4o-mini"].attributes["gen_ai.output.messages"] == [
        {"role": "assistant", "parts": [{"type": "text", "content": "refund"}]}
    ]
    assert named["GET"].attributes["http.response.status_code"] == 200
    assert named["GET"].span_id in server.sent()[0].headers["traceparent"]
    assert "hush-hush" not in repr(spans)


def spent(state, attribute):
    return sum(span.attributes.get(attribute, 0) for span in spans_of(state, content=False))


async def test_spend_is_counted_once_and_not_again_when_answers_are_reused(ran):
    usage = ran.result.usage
    assert spent(ran.state, "gen_ai.usage.input_tokens") == usage.input_tokens > 0
    assert spent(ran.state, "mendflow.cost.usd") == pytest.approx(usage.usd)

    mended = DESK.replace("body.total", "body.amount")
    healed = await finish_on(mended, ran, chat=ScriptedChat("unused"), **PROVIDED)
    assert healed.outputs == {"total": 4}
    assert spent(healed.state, "gen_ai.usage.input_tokens") == 0


def test_without_content_no_value_is_in_any_span(ran):
    for content in (True, False):
        text = repr(spans_of(ran.state, content=content))
        assert [word in text for word in ("private", "amount", "/orders")] == [content] * 3


async def test_a_large_value_is_cut_and_reads_back_as_abridged():
    steps = "steps: {long: {kind: llm, model: m, prompt: \"${{ 'word ' * 50000 }}\"}}"
    spans = spans_of((await run_yaml(steps, chat=ScriptedChat("ok"))).state, content=True)
    [node] = traces_of_spans(spans)[0].nodes

    assert len(spans[1].model_dump_json()) < 3 * VALUE_CHARACTERS
    assert (node.details["abridged"], node.input["prompt"][:9]) == (["input"], "word word")


def test_exported_spans_read_back_as_the_trace_of_the_log(ran, server, monkeypatch):
    server.on("POST", "/v1/traces", Response())
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=desk")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "refunds")
    export = SpanExport.from_environment()
    export.emit(spans_of(ran.state, content=True))
    export.shutdown()

    posts = server.sent("POST", "/v1/traces")
    spans = [span for post in posts for span in read_otlp(post.body, post.headers["content-type"])]
    assert (posts[0].headers["x-team"], spans[0].service) == ("desk", "refunds")
    [trace] = traces_of_spans(spans)
    apart = {"started_at": True, "nodes": {"__all__": {"usage": {"seconds"}}}}
    assert trace.model_dump(exclude=apart) == trace_of(ran.events).model_dump(exclude=apart)


def test_large_spans_go_out_in_requests_that_a_collector_takes(ran, monkeypatch):
    first, *_ = spans_of(ran.state, content=True)
    large = first.model_copy(update={"attributes": {"mendflow.input": "字" * VALUE_CHARACTERS}})
    with MockServer() as collector:
        collector.on("POST", "/v1/traces", {})
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        export = SpanExport.from_environment()
        export.emit([large] * 100)
        export.shutdown()

    posts = collector.sent("POST", "/v1/traces")
    assert sum(len(read_otlp(one.body, one.headers["content-type"])) for one in posts) == 100
    assert max(len(one.body) for one in posts) < 4 * 2**20


def test_spans_without_content_still_say_what_failed(ran):
    [trace] = traces_of_spans(spans_of(ran.state, content=False))

    assert (trace.error.step, trace.error.type) == ("total", "expression")


@pytest.mark.parametrize(
    "variables",
    [{}, {"OTEL_EXPORTER_OTLP_ENDPOINT": "unused", "OTEL_SDK_DISABLED": "TRUE"}],
    ids=["unset", "disabled"],
)
def test_the_sdk_is_not_imported_unless_export_is_asked_for(variables):
    code = (
        "import sys; from mendflow.adapters.otlp import SpanExport; "
        "print(SpanExport.from_environment(), 'opentelemetry.sdk' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)

    assert printed.split() == ["None", "False"]


def test_otlp_json_is_read_whatever_its_charset():
    body = json.dumps(as_otlp(agent_spans())).encode()
    first, *_ = read_otlp(body, "Application/JSON; charset=utf-8")

    assert (first.trace_id, first.parent_id, first.end - first.start) == (TRACE, "1".zfill(16), 0.5)


@pytest.mark.parametrize(
    ("body", "content_type", "message"),
    [
        (b"\xff\xff", "application/x-protobuf", "not an OTLP protobuf message"),
        (b"\n\x04\x12\x02\x12\x00", "application/x-protobuf", "an id of the wrong length"),
        (b"{", "application/json", "not JSON"),
        (b"[]", "application/json", "expected a mapping"),
        (b"", "text/plain", "the Content-Type is 'text/plain'"),
    ],
)
def test_a_bad_export_is_refused(body, content_type, message):
    with pytest.raises(BadInputError, match=message):
        read_otlp(body, content_type)
