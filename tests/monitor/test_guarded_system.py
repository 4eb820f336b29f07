"""A monitor with tokens, webhooks and alerts, which is also killed."""

import base64
import hmac
import json
import re
import shutil
import signal
import time
from pathlib import Path

import httpx2 as httpx
import pytest

from mendflow.adapters.bus import channels
from mendflow.model.allocation import Capacity, Heartbeat
from mendflow_services.monitor.api.app import create_api
from tests.support.cluster import PATIENCE, Cluster, eventually
from tests.support.mocks import MockServer, Response

ROOT = Path(__file__).parents[2]
ECHO = """
name: echo
inputs: {word: {type: string}}
steps:
  a: {kind: wait, seconds: 0.2}
  b: {kind: set, after: a, value: "${{ inputs.word }}"}
"""
SPENDER = """
name: spender
budget: {steps: 1}
steps: {a: {kind: set, value: 1}, b: {kind: set, after: a, value: 2}}
"""
ENV = {
    "MENDFLOW_TOKEN": "made-up-to-act",
    "MENDFLOW_READ_TOKEN": "made-up-to-read",
    "MENDFLOW_ALLOWED_HOSTS": "flows.example",
    "MENDFLOW_SECRET_SHOP": "made-up-key",
    "MENDFLOW_ALERT_SECRET": "whsec_" + base64.b64encode(b"made-up-alert-key").decode(),
    "NO_PROXY": "127.0.0.1",
}
ACT = {"authorization": "Bearer made-up-to-act"}
READ = {"authorization": "Bearer made-up-to-read"}
TASK = {"id": "t", "workflow": "echo", "inputs": {"word": "hi"}}
ROUTES = [
    (method.upper(), re.sub(r"\{\w+\}", "1", path))
    for path, methods in create_api().openapi()["paths"].items()
    for method in methods
    if path != "/healthz"
]


@pytest.fixture(scope="module")
def receiver():
    with MockServer() as server:
        yield server.on("POST", "/alerts/made-up-path-key")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, receiver):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "mendflow.toml").write_text('[webhooks.shop]\nworkflow = "echo"\nsecret = "SHOP"\n')
    env = ENV | {"MENDFLOW_ALERT_URL": f"{receiver.url}/alerts/made-up-path-key"}
    with Cluster(folder, env=env) as cluster:
        cluster.start("planner", "executor", "monitor")
        cluster.deploy(ECHO)
        cluster.deploy(SPENDER)
        yield cluster
        assert "made-up" not in cluster.log
        assert "Traceback" not in cluster.log


@pytest.fixture
def http(cluster):
    url = f"http://127.0.0.1:{cluster.http_port}"
    with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
        yield client


def signature(key, id, timestamp, body):
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()


def alerts(receiver, kind):
    return [one for one in receiver.sent() if one.json["kind"] == kind]


def restart_monitor(cluster, meanwhile):
    cluster.kill(*cluster.alive("monitor"))
    meanwhile()
    cluster.start("monitor")


def test_all_but_the_health_check_need_a_token(http):
    assert http.get("/healthz").status_code == 200
    for method, path in [*ROUTES, ("GET", "/"), ("GET", "/openapi.json"), ("GET", "/nowhere")]:
        for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": b"Bearer \xff"}):
            assert http.request(method, path, headers=headers).status_code == 401, path
    assert http.post("/v1/tasks?wait=true", json=TASK, headers=ACT).json()["status"] == "succeeded"


def test_a_read_only_token_cannot_act(http):
    for method, path in ROUTES:
        if method != "GET" and path != "/v1/sql":
            expected = 401 if "webhooks" in path else 403
            assert http.request(method, path, headers=READ).status_code == expected, path
    assert http.post("/v1/sql", json={"query": "SELECT 1 AS n"}, headers=READ).json() == [{"n": 1}]
    assert http.get("/v1/workflows", headers=READ).json()["echo"]["live"] == 1


def test_a_browser_trades_the_token_for_a_cookie(cluster, http):
    page = http.get('/v1/workflows?q="><b>', headers={"accept": "text/html"})
    assert (page.status_code, 'action="/login"' in page.text, "<b>" in page.text) == (
        401,
        True,
        False,
    )
    assert http.post("/login", data={"token": "wrong"}).status_code == 401
    for wanted, reached in {
        "/runs?x=1": "/runs?x=1",
        "//elsewhere.example": "/",
        "/\\x": "/",
    }.items():
        answer = http.post("/login", data={"token": "made-up-to-read", "next": wanted})
        assert answer.headers["location"] == reached
    assert "HttpOnly" in answer.headers["set-cookie"]
    assert "made-up" not in answer.headers["set-cookie"]
    assert http.get("/v1/workflows").status_code == 200
    assert http.post("/v1/tasks", json=TASK).status_code == 403

    http.post("/login", data={"token": "made-up-to-act"})
    assert http.post("/v1/tasks", json=TASK).status_code == 202
    foreign = {"origin": "https://elsewhere.example"}
    assert http.post("/v1/tasks", json=TASK, headers=foreign).status_code == 403
    ((name, cookie),) = http.cookies.items()
    http.post("/logout")
    assert http.get("/v1/workflows").status_code == 401
    assert http.get("/v1/workflows", headers={"cookie": f"{name}=9{cookie}"}).status_code == 401


def test_a_proxys_name_works_once_it_is_allowed(http):
    proxied = {"host": "flows.example", "origin": "https://flows.example"}
    assert http.post("/v1/tasks", json=TASK, headers=ACT | proxied).status_code == 202
    assert http.get("/v1/workflows", headers=ACT | {"host": "other.example"}).status_code == 403


def test_a_signed_webhook_starts_one_run_however_often_it_is_sent(cluster, http):
    def send(
        body=b'{"word": "hooked"}', id="d1", age=0, key=b"made-up-key", signed=None, to="shop"
    ):
        at = int(time.time()) - age
        proof = f"v1,old {signature(key, id, at, signed or body)}"
        headers = {"webhook-id": id, "webhook-timestamp": str(at), "webhook-signature": proof}
        return http.post(f"/v1/webhooks/{to}", content=body, headers=headers)

    refused = [send(key=b"other"), send(age=900), send(age=-900), send(signed=b"{}"), send(to="x")]
    assert [one.status_code for one in refused] == [401] * 5
    assert [send(body).status_code for body in (b"{}", b"[]", b"{")] == [422] * 3
    ids = [one.json()["id"] for one in (send(), send(), send(id="d2"))]
    for id in ids:
        cluster.client.wait("echo", id, timeout=PATIENCE)
    runs = cluster.client.sql("SELECT id FROM runs WHERE (inputs ->> 'word') = 'hooked'")
    assert sorted(one["id"] for one in runs) == sorted(ids[1:])


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"MENDFLOW_HOST": "0.0.0.0", "MENDFLOW_TOKEN": "", "MENDFLOW_READ_TOKEN": ""}, "a token"),
        ({"MENDFLOW_PORT": "0"}, "another process has it open"),
    ],
)
def test_a_monitor_that_would_be_unsafe_does_not_start(cluster, env, cause):
    assert cluster.spawn("monitor", env=env).wait(PATIENCE) == 2
    assert cause in cluster.log


def test_an_alert_is_signed_and_outlasts_a_refusal_and_a_crash(cluster, receiver):
    receiver.on("POST", "/alerts/*", Response(status=503))
    result = cluster.client.run("spender", timeout=PATIENCE)
    eventually(lambda: len(alerts(receiver, "budget")) >= 2)
    cluster.kill(*cluster.alive("monitor"))
    receiver.on("POST", "/alerts/*")
    refusals = len(alerts(receiver, "budget"))
    cluster.start("monitor")
    sent = eventually(lambda: alerts(receiver, "budget")[refusals:])
    assert len({one.headers["webhook-id"] for one in alerts(receiver, "budget")}) == 1
    alert, headers = sent[0], sent[0].headers
    assert alert.json["data"]["runs"] == [result.run]
    assert headers["webhook-signature"] == signature(
        b"made-up-alert-key", headers["webhook-id"], headers["webhook-timestamp"], alert.body
    )


def test_a_killed_executor_is_reported_and_one_that_stops_is_not(cluster, receiver):
    stopping, killed = cluster.spawn("executor"), cluster.spawn("executor")

    def ids():
        return {one["pid"]: one["id"] for one in cluster.client.status()["services"]}

    known = eventually(lambda: (found := ids()).keys() >= {stopping.pid, killed.pid} and found)
    cluster.kill(stopping, signal.SIGTERM)
    cluster.kill(killed)

    def lost():
        return {one.json["data"]["executor"] for one in alerts(receiver, "executor_lost")}

    eventually(lambda: known[killed.pid] in lost())
    assert known[stopping.pid] not in lost()
    assert not ids().keys() & {stopping.pid, killed.pid}


def test_an_executor_with_stuck_runs_is_reported(cluster):
    stuck = Capacity(slots=1, capabilities=[], stalled=["echo.stuck.1"], draining=True)
    beat = Heartbeat(service="executor", id="stuck", pid=0, host="h", every=1, capacity=stuck)

    async def report(bus):
        reports = await bus.client.subscribe(channels.LOST.subject)
        await bus.send(channels.HEARTBEAT, beat.model_copy(update={"leaving": True}), service="x")
        while (lost := json.loads((await reports.next_msg(PATIENCE)).data))["executor"] != "stuck":
            pass
        await reports.unsubscribe()
        return lost

    assert cluster.on_bus(report)["stalled"] == ["echo.stuck.1"]


def test_killing_the_monitor_loses_no_run_and_counts_none_twice(cluster):
    client, ids = cluster.client, []

    def submit():
        ids.extend(client.submit("echo", {"word": "many"}) for _ in range(40))

    for _ in range(2):
        submit()
        client.sql("SELECT 1")
        submit()
        restart_monitor(cluster, submit)
    for id in ids:
        client.wait("echo", id, timeout=PATIENCE)
    query = """
        SELECT id, runs.status, count(*) AS spans FROM runs JOIN spans USING (run)
        WHERE (inputs ->> 'word') = 'many' GROUP BY ALL ORDER BY id"""
    expected = [{"id": id, "status": "succeeded", "spans": 3} for id in sorted(ids)]
    assert client.sql(query) == expected

    everything = client.sql("FROM runs ORDER BY run")
    restart_monitor(cluster, lambda: shutil.rmtree(cluster.folder / "data"))
    assert client.sql(query) == expected
    assert client.sql("FROM runs ORDER BY run") == everything


def test_the_grafana_dashboard_reads_only_metrics_that_exist(http):
    board = json.loads((ROOT / "infra/grafana-dashboard.json").read_text())
    expressions = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
    used = {name.removesuffix("_bucket") for name in re.findall(r"mendflow_\w+", str(expressions))}
    offered = set(re.findall(r"# TYPE (\w+)", http.get("/metrics", headers=READ).text))
    assert used
    assert used <= offered


def test_the_manual_lists_every_route():
    manual = (ROOT / "docs/http-api.md").read_text()
    paths = create_api().openapi()["paths"]
    routes = [f"`{method.upper()} {path}`" for path in paths for method in paths[path]]
    assert [route for route in routes if route not in manual] == []
