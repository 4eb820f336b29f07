"""The views, the report card and the HTTP API of one system on real processes."""

import gzip
import json
import subprocess
import sys

import duckdb
import httpx2 as httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from mendflow import BadInputError
from mendflow.model import limits
from mendflow_services.monitor.api.traces import INFLATED_BYTES
from tests.support.cluster import PATIENCE, Cluster, clean_environment, eventually
from tests.support.mocks import MockServer, Response

HALVE = """
name: halve
inputs: {n: {type: integer}, note: {type: string, default: ""}}
steps: {half: {kind: set, value: "${{ 10 / inputs.n }}"}}
outputs: {half: "${{ steps.half }}"}
"""
GATE = """
name: gate
steps: {ok: {kind: approval, ask: "May I?", expires: 3600}}
outputs: {note: "${{ steps.ok.note }}"}
"""
SORT = """
name: sort
heal: "off"
inputs: {model: {type: string, default: openai/priced}, n: {type: integer}}
steps:
  ask:
    kind: llm
    model: ${{ inputs.model }}
    prompt: Sort it.
    params: {temperature: 0}
    stream: true
    retry: {attempts: 2, backoff: 0}
    checks: [output != 'dunno']
  use: {kind: tool, use: divide, with: {n: "${{ inputs.n }}"}, after: ask}
"""
TOOLS = """
@mendflow.tool(effect="read")
def divide(n: int) -> float:
    return 1 / n
"""
APPLICATION = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("bot")
usage = {"gen_ai.request.model": "theirs", "gen_ai.usage.input_tokens": 12}
with tracer.start_as_current_span("answer"), tracer.start_as_current_span("chat", attributes=usage):
    pass
provider.shutdown()
"""
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def model():
    with MockServer() as server:
        yield server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("system")
    prices = '[models."openai/priced"]\ninput_price = 1000\noutput_price = 2000\n'
    (folder / "mendflow.toml").write_text(prices)
    with Cluster(folder, env=model.env) as cluster:
        cluster.start("planner", "executor", "monitor", "diagnoser", "optimizer", tools=TOOLS)
        for text in (HALVE, GATE, SORT):
            cluster.deploy(text)
        yield cluster
        assert "Traceback" not in cluster.log


@pytest.fixture
def http(cluster):
    url = f"http://127.0.0.1:{cluster.http_port}"
    with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
        yield client


def task(id, workflow="halve", **inputs):
    return {"id": id, "workflow": workflow, "inputs": inputs}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def events_of(response):
    lines = [line.partition(": ") for line in response.iter_lines()]
    names = [value for field, _, value in lines if field == "event"]
    data = [json.loads(value) for field, _, value in lines if field == "data"]
    return list(zip(names, data, strict=True))


def test_a_result_is_in_the_views_as_soon_as_it_is_known(cluster):
    for n in range(1, 6):
        result = cluster.client.run("halve", {"n": n}, timeout=PATIENCE)
        (run,) = cluster.client.sql(f"FROM runs WHERE run = '{result.run}'")
        assert (run["status"], run["outputs"]) == ("succeeded", {"half": 10 / n})
    root, step = cluster.client.sql(
        f"FROM spans WHERE trace_id = '{result.trace_id}' ORDER BY parent_id NULLS FIRST"
    )
    assert step["parent_id"] == root["span_id"]
    assert step["attributes"]["mendflow.step"] == "half"


def test_a_waiting_run_shows_its_approval_until_it_is_decided(cluster, http):
    sent = http.post("/v1/tasks", json=task("g", "gate"))
    assert sent.status_code == 202
    eventually(lambda: cluster.client.sql("FROM runs WHERE id = 'g' AND status = 'waiting'"))
    assert http.get(sent.headers["location"]).status_code == 202
    assert cluster.client.sql("SELECT id, path, ask FROM approvals") == [
        {"id": "g", "path": "ok", "ask": "May I?"}
    ]
    http.post("/v1/tasks/gate/g/approve", json={"data": {"note": "do"}}).raise_for_status()
    assert http.post("/v1/tasks?wait=true", json=task("g", "gate")).json()["outputs"] == {
        "note": "do"
    }
    assert cluster.client.sql("FROM approvals") == []
    http.post("/v1/tasks/gate/g/feedback", json={"data": {"note": "no"}}).raise_for_status()
    assert cluster.client.sql("SELECT status, feedback FROM runs WHERE id = 'g'") == [
        {"status": "succeeded", "feedback": {"note": "no"}}
    ]


def test_the_report_card_sums_up_the_recorded_runs(cluster, model):
    assert cluster.client.report("sort")["online"]["runs"] == 0
    model.chat("dunno", "left", Response(status=500), "right")
    for n in (1, 2, 0):
        cluster.client.run("sort", {"n": n}, timeout=PATIENCE)
    card = cluster.json("report", "sort")
    online, (asked,), (tool,) = card["online"], card["models"], card["tools"]
    assert (online["runs"], online["succeeded"], online["tokens"]) == (3, 2, 4 * 15)
    assert online["usd"] == pytest.approx(4 * 0.02) == asked["usd"]
    assert online["usd_per_success"] == pytest.approx(2 * 0.02)
    assert (asked["calls"], asked["failures"], asked["decoding"]) == (5, 2, {"temperature": 0})
    assert (tool["tool"], tool["calls"], tool["failures"]) == ("divide", 3, 1)
    assert [(one["step"], one["refusals"]) for one in card["verifiers"]] == [("ask", 1)]
    assert (card["trace"]["retries"], card["graph"]["realized"]["depth"]) == (2, 2)
    assert [(one["step"], one["runs"]) for one in card["failures"]] == [("use", 1)]

    cluster.client.run("sort", {"n": 1, "model": "openai/unheard-of"}, timeout=PATIENCE)
    assert cluster.client.report("sort")["online"]["usd_per_success"] is None
    assert "75 tokens, price unknown" in cluster.cli("report", "sort").stdout
    with pytest.raises(BadInputError, match="no version 9"):
        cluster.client.report("sort", 9)


def test_steps_and_tokens_stream_as_events(cluster, http, model):
    cluster.deploy(SORT.replace("name: sort", "name: talk"))
    model.chat("one two three")
    path = "/v1/tasks/talk/s/events"
    with http.stream("GET", path) as response:
        http.post("/v1/tasks", json=task("s", "talk", n=1)).raise_for_status()
        events = events_of(response)
    assert "".join(data["text"] for name, data in events if name == "token") == "one two three"
    assert [data["path"] for name, data in events if name == "step.succeeded"] == ["ask", "use"]
    assert (events[0][0], events[-1][0]) == ("run.admitted", "run.finished")
    last = http.get(path).text.rpartition("\nid: ")[2].strip()
    assert events_of(http.get(path, headers={"last-event-id": last})) == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (json.dumps(task("b", "nowhere")), "no workflow 'nowhere'"),
        (json.dumps(task("b")), "'n' is missing"),
        (json.dumps(task("b", n="one")), "'n' is wrong"),
        (json.dumps(task("b", n=1) | {"version": 99}), "no version 99"),
        (json.dumps(task("b", n=1) | {"expected": {"whole": 1}}), "not declared"),
        (json.dumps(task("b", n=float("nan"))), "NaN"),
        (json.dumps(task("b b", n=1)), "id:"),
        ("[]", "the body"),
        ("{", "JSON"),
    ],
)
def test_a_bad_task_is_refused_with_its_cause(http, body, cause):
    for path in ("/v1/tasks", "/v1/tasks?wait=true"):
        answer = http.post(path, content=body, headers=JSON)
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text
    assert http.get("/v1/tasks/halve/b").status_code == 404


def test_a_task_continues_its_senders_trace_and_runs_once(cluster, http):
    parent = {"traceparent": f"00-{'c' * 32}-{'d' * 16}-01"}
    first = http.post("/v1/tasks?wait=true", json=task("once", n=2), headers=parent).json()
    again = http.post("/v1/tasks?wait=true", json=task("once", n="other")).json()
    assert first == again == http.get("/v1/tasks/halve/once").json()
    assert first["trace_id"] == "c" * 32


def test_a_wait_that_runs_out_says_where_to_ask(http):
    answer = http.post("/v1/tasks?wait=true&timeout=0.1", json=task("slow", "gate"))
    assert (answer.status_code, answer.headers["location"]) == (202, "/v1/tasks/gate/slow")
    http.post("/v1/tasks/gate/slow/cancel").raise_for_status()
    assert http.post("/v1/tasks?wait=1", json=task("slow", "gate")).json()["status"] == "cancelled"


def test_versions_are_managed_over_http(http):
    source = "mendflow: 1\n" + HALVE.replace("name: halve", "name: twice")
    deployed = [
        http.post("/v1/workflows", json={"source": source + tail}) for tail in ("", "goal: x")
    ]
    assert [one.json()["version"] for one in deployed] == [1, 2]
    assert http.post("/v1/workflows/twice/rollback").json()["version"] == 1
    assert http.post("/v1/workflows/twice/versions/2/promote").json()["version"] == 2
    assert [one["live"] for one in http.get("/v1/workflows/twice/versions").json()] == [False, True]
    assert http.get("/v1/workflows/twice/versions/1").json()["source"] == source
    assert http.get("/v1/workflows/twice/report").json()["version"] == 2
    assert http.post("/v1/workflows", json={"source": "mendflow: 1"}).status_code == 422


def test_an_incident_is_in_the_view_the_api_and_the_metrics(cluster, http):
    cluster.deploy(HALVE.replace("name: halve", "name: broken"))
    cluster.client.run("broken", {"n": 0}, timeout=PATIENCE)
    (listed,) = eventually(lambda: http.get("/v1/incidents?workflow=broken").json())
    (row,) = cluster.client.sql("FROM incidents WHERE workflow = 'broken'")
    assert (row["id"], row["cause"]) == (listed["id"], listed["diagnosis"]["cause"])
    assert http.get(f"/v1/incidents/{row['id']}").json()["incident"]["workflow"] == "broken"
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = {
        (one.name, one.labels.get("status")): one.value
        for family in families
        for one in family.samples
        if one.labels.get("workflow") == "broken"
    }
    assert (
        samples["mendflow_runs_total", "failed"] == samples["mendflow_open_incidents", "open"] == 1
    )


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_an_application_with_the_stock_exporter_shows_up(cluster, compression):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{cluster.http_port}",
        "OTEL_EXPORTER_OTLP_COMPRESSION": compression,
        "OTEL_SERVICE_NAME": compression,
        "NO_PROXY": "127.0.0.1",
    }
    subprocess.run([sys.executable, "-c", APPLICATION], env=clean_environment() | env, check=True)
    root, chat = cluster.client.sql(f"FROM spans WHERE service = '{compression}' ORDER BY name")
    assert (root["name"], chat["parent_id"]) == ("answer", root["span_id"])
    calls = cluster.client.sql(
        f"SELECT model, tokens, usd FROM llm_calls WHERE service = '{compression}'"
    )
    assert calls == [{"model": "theirs", "tokens": 12, "usd": None}]


def test_our_own_spans_are_not_counted_again_when_they_come_back(cluster, http):
    result = cluster.client.run("halve", {"n": 1}, timeout=PATIENCE)
    query = f"FROM spans WHERE trace_id = '{result.trace_id}' ORDER BY span_id"
    own = cluster.client.sql(query)
    copies = [
        {"traceId": one["trace_id"], "spanId": one["span_id"], "attributes": one["attributes"]}
        for one in own
    ]
    theirs = copies[0] | {"spanId": "f" * 16}
    assert http.post("/v1/traces", json=export(*copies, theirs)).json() == {}
    assert [one["span_id"] for one in cluster.client.sql(query)] == [
        *(one["span_id"] for one in own),
        "f" * 16,
    ]


def test_spans_and_values_larger_than_a_message_arrive_whole(cluster, http):
    sizes = [1_500_000, *[100_000] * 20]
    spans = [
        {"traceId": "e" * 32, "spanId": f"{number:016x}", "attributes": {"text": "x" * size}}
        for number, size in enumerate(sizes, 1)
    ]
    http.post("/v1/traces", json=export(*spans)).raise_for_status()
    query = f"SELECT length(attributes ->> 'text') AS n FROM spans WHERE trace_id = '{'e' * 32}'"
    assert sorted(row["n"] for row in cluster.client.sql(query)) == sorted(sizes)
    result = cluster.client.run("halve", {"n": 1, "note": "y" * 1_500_000}, timeout=PATIENCE)
    (run,) = cluster.client.sql(f"SELECT inputs FROM runs WHERE run = '{result.run}'")
    assert len(run["inputs"]["note"]) == 1_500_000


def test_bad_exports_and_large_bodies_are_refused(http):
    def status(body, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return http.post("/v1/traces", content=body, headers=JSON | named).status_code

    assert status(b"{") == status(b"{}", content_encoding="gzip") == 400
    assert status(b"\xff", content_type="application/x-protobuf") == 400
    assert status(b"{}", content_type="text/plain") == status(b"{}", content_encoding="br") == 415
    assert status(gzip.compress(bytes(INFLATED_BYTES + 1), 1), content_encoding="gzip") == 413
    assert status(bytes(limits.VALUE_BYTES + 1)) == 413
    assert status(bytes(limits.MIB) for _ in range(17)) == 413


def test_other_pages_cannot_drive_an_instance_without_a_token(cluster, http):
    own = f"http://127.0.0.1:{cluster.http_port}"
    for headers in (
        {"origin": "https://elsewhere.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"},
        {"host": "elsewhere.example", "origin": "http://elsewhere.example"},
    ):
        assert http.post("/v1/tasks", json=task("x", n=1), headers=headers).status_code == 403
    assert http.get("/v1/status", headers={"host": "elsewhere.example"}).status_code == 403
    assert http.get("/v1/tasks/halve/x").status_code == 404
    assert http.post("/v1/tasks", json=task("y", n=1), headers={"origin": own}).status_code == 202
    link = {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate", "host": "localhost"}
    assert "default-src 'none'" in http.get("/", headers=link).headers["content-security-policy"]
    assert http.get("/v1/workflows", headers=link).status_code == 200


def test_sql_on_the_command_line_and_over_http(cluster, http):
    query = "SELECT '=1' AS word, range AS n FROM range(2)"
    rows = [{"word": "=1", "n": 0}, {"word": "=1", "n": 1}]
    assert cluster.json("sql", query) == http.post("/v1/sql", json={"query": query}).json() == rows
    assert cluster.cli("sql", query, "--csv").stdout.split() == [
        '"word","n"',
        '"\'=1",0',
        '"\'=1",1',
    ]
    assert cluster.json("sql", "FROM range(500000)", "--parquet", "out.parquet")["rows"] == 500_000
    with duckdb.connect() as reader:
        total = reader.sql(f"SELECT sum(range) FROM '{cluster.folder}/out.parquet'").fetchall()
    assert total == [(sum(range(500_000)),)]
    refused = cluster.cli("sql", "DROP VIEW runs")
    assert (refused.returncode, "read-only" in refused.stderr) == (2, True)
    with pytest.raises(BadInputError, match="add a LIMIT"):
        cluster.client.sql("FROM range(100001)")


def test_an_erased_task_leaves_the_views_and_the_file(cluster):
    def is_on_disk():
        files = (cluster.folder / "data").glob("analytics.duckdb*")
        return any(b"Zq7-private" in path.read_bytes() for path in files)

    cluster.client.run("halve", {"n": 1, "note": "Zq7-private"}, id="gone", timeout=PATIENCE)
    (before,) = cluster.client.sql("SELECT count(*) AS n FROM runs")
    assert is_on_disk()
    cluster.client.erase("halve", "gone")
    assert cluster.client.sql("FROM spans WHERE attributes LIKE '%Zq7%'") == []
    assert cluster.client.sql("SELECT count(*) + 1 AS n FROM runs") == [before]
    assert not is_on_disk()
    cluster.client.run("halve", {"n": 5}, id="gone", timeout=PATIENCE)
    again = cluster.client.sql("SELECT outputs FROM runs WHERE id = 'gone'")
    assert again == [{"outputs": {"half": 2}}]
