"""Dify's service API on a running system, called by a client package made for Dify."""

import json
from pathlib import Path

import httpx2 as httpx
import pytest
from dify_client import Client, errors, models

from mendflow.formats.traces import read_traces
from mendflow_services.cli.main import main
from tests.support.cluster import PATIENCE, Cluster, eventually
from tests.support.mocks import MockServer, Response

EXAMPLE = Path(__file__).parents[2] / "examples/dify-shipping/app.yml"
SHIPPING_KEY, TOKEN = "app-made-up-1", "made-up-token"
SETTINGS = '[dify_keys]\nshipping-fee = "SHIPPING_APP"\n'
POEM = """
name: poem
inputs:
  lines: {type: number}
  tone: {type: string, default: calm}
  user: {title: sys.user_id, type: string, default: ""}
steps:
  write:
    kind: llm
    model: openai/small
    prompt: ${{ inputs.lines + 1 }} ${{ inputs.tone }} lines for ${{ inputs.user }}
    stream: true
    retry: {attempts: 2, backoff: 0}
outputs: {text: "${{ steps.write }}", tone: "${{ inputs.tone }}"}
"""
SHARES = """
name: shares
inputs: {people: {type: array}}
steps:
  each:
    kind: map
    over: ${{ inputs.people }}
    concurrency: 1
    steps:
      share: {kind: set, value: "${{ 12 / item }}", on_error: {value: 0}}
outputs: {shares: "${{ steps.each }}"}
"""
GATE = """
name: gate
steps: {ok: {kind: approval, ask: "May I?", expires: 3600}}
outputs: {approved: "${{ steps.ok.approved }}"}
"""


@pytest.fixture(scope="module")
def outside():
    with MockServer() as server:
        server.on("GET", "/orders/A-1", {"total": 20})
        yield server.on("GET", "/orders/A-2", {"sum": 20})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, outside):
    folder = tmp_path_factory.mktemp("dify")
    (folder / "mendflow.toml").write_text(SETTINGS)
    (folder / "app.yml").write_text(
        EXAMPLE.read_text().replace("https://shop.example", outside.url)
    )
    assert main(["import", str(folder / "app.yml"), "-o", str(folder / "shipping.yaml")]) == 0
    secrets = {"MENDFLOW_SECRET_SHIPPING_APP": SHIPPING_KEY, "MENDFLOW_TOKEN": TOKEN}
    secrets["MENDFLOW_SECRET_FETCH_ORDER_KEY"] = "made-up-shop-key"
    with Cluster(folder, env=outside.env | secrets) as cluster:
        cluster.start("planner", "executor", "monitor")
        cluster.client.deploy(folder / "shipping.yaml")
        for text in (POEM, SHARES, GATE):
            cluster.deploy(text)
        yield cluster
        assert "Traceback" not in cluster.log
        assert "made-up" not in cluster.log


@pytest.fixture
def base(cluster):
    return f"http://127.0.0.1:{cluster.http_port}/v1"


@pytest.fixture
def run(base):
    def call(inputs, mode="blocking", *, app=None, key=None):
        client = Client(
            api_key=key or (TOKEN if app else SHIPPING_KEY),
            api_base=f"{base}/apps/{app}" if app else base,
        )
        request = models.WorkflowsRunRequest(inputs=inputs, response_mode=mode, user="u-7")
        answer = client.run_workflows(request, timeout=PATIENCE)
        return answer if mode == "blocking" else [one.model_dump() for one in answer]

    return call


@pytest.fixture
def http(base):
    headers = {"authorization": f"Bearer {SHIPPING_KEY}"}
    with httpx.Client(base_url=base, headers=headers, timeout=PATIENCE, trust_env=False) as client:
        yield client


def told(events, name):
    return [one["data"] for one in events if one["event"] == name]


def test_a_caller_keeps_its_key_and_gets_the_outputs(run, http):
    answer = run({"order": "A-1", "not_declared": 1})

    assert (answer.data.status, answer.data.outputs) == ("succeeded", {"fee": 4.95})
    assert answer.data.total_steps == 4
    detail = http.get(f"/workflows/run/{answer.workflow_run_id}").json()
    assert (detail["outputs"], detail["total_steps"]) == ({"fee": 4.95}, 4)
    assert json.loads(detail["inputs"]) == {"order": "A-1"}


def test_the_stream_names_the_nodes_as_dify_does(run):
    events = run({"order": "A-1"}, "streaming")

    assert [one["event"] for one in events] == [
        "workflow_started",
        *["node_started", "node_finished"] * 3,
        *["text_chunk", "node_started", "node_finished", "workflow_finished"],
    ]
    nodes = told(events, "node_finished")
    assert [(one["node_id"], one["node_type"], one["title"]) for one in nodes] == [
        ("1001", "start", "Start"),
        ("1002", "http-request", "Fetch order"),
        ("1003", "code", "Work out fee"),
        ("1004", "end", "End"),
    ]
    assert json.loads(nodes[1]["outputs"]["body"]) == {"total": 20}
    assert nodes[2]["outputs"] == events[-1]["data"]["outputs"] == {"fee": 4.95}


def test_a_failed_node_is_no_http_error_and_its_stream_is_a_dify_log(run, http, tmp_path):
    answer = run({"order": "A-2"})
    assert answer.data.status == "failed"
    assert "KeyError" in answer.data.error

    body = {"inputs": {"order": "A-2"}, "user": "u", "response_mode": "streaming"}
    (tmp_path / "run.txt").write_text(http.post("/workflows/run", json=body).text)
    [trace] = read_traces(tmp_path / "run.txt")
    assert (trace.platform, trace.status, trace.error.step) == ("dify", "failed", "Work out fee")


def test_text_comes_in_chunks_and_inputs_are_read_as_a_form_sends_them(run, outside):
    outside.chat("Slow rain on the roof")

    events = run({"lines": "2", "tone": None}, "streaming", app="poem")

    assert outside.chats[-1]["messages"][-1]["content"] == "3 calm lines for u-7"
    assert "".join(one["text"] for one in told(events, "text_chunk")) == (
        "Slow rain on the roof\ncalm"
    )
    assert events[-1]["data"]["total_tokens"] > 0


def test_another_attempt_is_a_retry(run, outside):
    outside.chat(Response({"error": {"message": "busy"}}, 503), "Late")

    events = run({"lines": 1}, "streaming", app="poem")

    assert [one["title"] for one in told(events, "node_retry")] == ["write"]
    assert events[-1]["data"]["outputs"]["text"] == "Late"


def test_an_iteration_tells_its_rounds_and_an_absorbed_error_makes_success_partial(run):
    events = run({"people": [3, 0]}, "streaming", app="shares")

    assert [one["index"] for one in told(events, "iteration_next")] == [0, 1]
    inner = [one for one in told(events, "node_finished") if one.get("iteration_id") == "each"]
    assert [one["status"] for one in inner] == ["succeeded", "exception"]
    assert told(events, "iteration_completed")[0]["outputs"] == {"output": [4, 0]}
    finished = events[-1]["data"]
    assert (finished["status"], finished["exceptions_count"]) == ("partial-succeeded", 1)


@pytest.mark.parametrize("ending", ["succeeded", "stopped"])
def test_an_approval_pauses_the_run_until_it_is_decided_or_stopped(run, cluster, base, ending):
    *_, asked, paused = run({}, "streaming", app="gate")
    assert (asked["event"], paused["event"]) == ("human_input_required", "workflow_paused")
    task, client = paused["task_id"], Client(api_key=TOKEN, api_base=f"{base}/apps/gate")

    def status():
        return client.request(f"{client.api_base}/workflows/run/{task}", "GET").json()["status"]

    assert status() == "paused"
    if ending == "stopped":
        assert client.stop_workflows(task, models.StopRequest(user="u-7")).result == "success"
    else:
        cluster.client.approve("gate", task, asked["data"]["form_token"])
    eventually(lambda: status() == ending)
    assert client.stop_workflows(task, models.StopRequest(user="u-7")).result == "success"


@pytest.mark.parametrize("mode", ["blocking", "streaming"])
def test_errors_have_difys_codes(run, mode):
    with pytest.raises(errors.DifyInvalidParam, match="'order' is missing"):
        run({}, mode)
    with pytest.raises(errors.DifyInvalidParam, match="'lines' is wrong"):
        run({"lines": "few"}, mode, app="poem")
    with pytest.raises(errors.DifyResourceNotFound, match="not_found"):
        run({}, mode, app="nothing")
    for key in ("app-wrong", TOKEN):
        with pytest.raises(errors.DifyAPIError, match="401, code=unauthorized"):
            run({"order": "A-1"}, mode, key=key)


@pytest.mark.parametrize(
    "body",
    [
        '{"inputs": {}}',
        '{"user": "u"}',
        '{"inputs": {}, "user": "u", "response_mode": "soon"}',
        '{"inputs": {"order": NaN}, "user": "u"}',
        '{"inputs": {"order": "\\ud800"}, "user": "u"}',
        "[",
    ],
)
def test_a_bad_body_is_an_invalid_parameter(http, body):
    answer = http.post("/workflows/run", content=body, headers={"content-type": "application/json"})

    assert (answer.status_code, answer.json()["code"]) == (400, "invalid_param")


def test_an_apps_key_opens_nothing_else(run, http):
    other = run({"people": []}, app="shares").workflow_run_id

    assert http.get(f"/workflows/run/{other}").json()["code"] == "not_found"
    assert http.get(f"/apps/shares/workflows/run/{other}").json()["code"] == "forbidden"
    for path in ("/workflows", "/workflows/run/versions", f"/tasks/shares/{other}"):
        assert http.get(path).status_code == 401
