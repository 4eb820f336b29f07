import asyncio
import gzip
import socket
import threading
import time
from email.utils import formatdate

import pytest

from mendflow.adapters.http_client import AiohttpClient
from mendflow.engine.ports import HttpRequest
from mendflow.engine.retry_after import retry_after
from mendflow.model import limits
from mendflow.model.failures import StepError
from tests.calls.stepping import run_step
from tests.support.mocks import MockServer, Response, refusing_url

AGAIN = {"attempts": 3, "backoff": 0}


@pytest.fixture
async def client():
    client = AiohttpClient()
    await client.prepare()
    yield client
    await client.aclose()


@pytest.fixture
def call(client, server):
    async def call(url="/", *, inputs=None, secrets=None, **fields):
        url = server.url + url if url.startswith("/") else url
        step = {"kind": "http", "url": url, **fields}
        return await run_step(step, inputs, secrets=secrets, http=client)

    return call


@pytest.mark.parametrize(
    ("response", "body"),
    [
        (Response({"a": "你好"}), {"a": "你好"}),
        (Response(None), None),
        (Response(body='\ufeff{"a": 1}'), {"a": 1}),
        (Response(body="42"), "42"),
        (Response(body="{oops", headers={"content-type": "application/json"}), "{oops"),
        (Response(body="[NaN]"), "[NaN]"),
        (Response(status=204), ""),
        (Response(body="你好".encode("gbk"), headers={"content-type": "a/b; charset=GBK"}), "你好"),
        (Response(body="你好", headers={"content-type": "a/b; charset=nonsense"}), "你好"),
        (Response(body=gzip.compress(b"[1]"), headers={"content-encoding": "gzip"}), [1]),
    ],
)
async def test_the_body_is_decoded_and_parsed_if_it_is_json(server, call, response, body):
    server.on("GET", "/", response)
    value = (await call()).value
    assert value["body"] == body
    assert value["status"] == response.status
    assert "content-type" in value["headers"]


async def test_a_step_can_ask_for_the_text_of_any_answer(server, call):
    server.on("GET", "/", Response(body='{"a":1}', status=404))
    value = (await call(parse=False, any_status=True)).value
    assert (value["status"], value["body"]) == (404, '{"a":1}')


@pytest.mark.parametrize("value", [None, 0, False, "", "007", {"a": ['"\\\n', "你", 8]}])
async def test_json_keeps_its_type(server, call, value):
    await call(method="post", json="${{ inputs.x }}", inputs={"x": value})
    (request,) = server.requests
    assert (request.json, type(request.json)) == (value, type(value))
    assert request.headers["content-type"] == "application/json"


async def test_fields_go_as_text_with_lists_repeated_and_nulls_left_out(server, call):
    fields = {"a": "x&y=1 +", "b": [1, False], "c": None, "d": {"k": 0}}
    await call("/?z=1", method="POST", query=fields, form=fields, headers=fields)
    (request,) = server.requests
    assert request.form == {"a": "x&y=1 +", "b": ["1", "false"], "d": '{"k": 0}'}
    assert request.query == {"z": "1"} | request.form
    assert (request.headers["b"], request.headers.get("c")) == ("1, false", None)


async def test_data_stays_in_its_segment(server, call):
    await call("/é 5%/${{ inputs.x }}/end?q=${{ inputs.x }}#top", inputs={"x": "../a?b#%41"})
    data = "..%2Fa%3Fb%23%2541"
    assert server.requests[0].target.replace("%2E", ".") == f"/%C3%A9%205%25/{data}/end?q={data}"


@pytest.mark.parametrize(
    "fields",
    [
        {"headers": {"X": "${{ 'a\\r\\nY: b' }}"}},
        {"headers": "${{ {'a b': 1} }}"},
        {"method": "${{ 'GET /x' }}"},
        {"url": "${{ 'file:///nothing' }}"},
        {"url": "${{ 'http://127.0.0.1:port/' }}"},
    ],
)
async def test_a_malformed_request_is_not_sent(server, call, fields):
    assert (await call(**fields)).failure.type == "bad_request"
    assert server.requests == []


async def test_only_effects_carry_a_key_and_it_is_the_same_on_every_attempt(server, call):
    server.on("POST", "/", Response(status=503), {})
    await call(method="POST", retry=AGAIN)
    await call(method="POST", headers={"idempotency-key": "mine"})
    await call()
    first, second, own, read = (one.headers.get("idempotency-key") for one in server.requests)
    assert first
    assert (second, own, read) == (first, "mine", None)
    assert all(one.headers["traceparent"].startswith("00-") for one in server.requests)


@pytest.mark.parametrize(
    ("response", "requests", "outcome"),
    [
        (Response(status=404), 1, "none"),
        (Response(status=408), 1, "none"),
        (Response(status=429), 3, "none"),
        (Response({"error": {"code": "insufficient_quota"}}, 429), 1, "none"),
        (Response(status=429, headers={"Retry-After": "86400"}), 1, "none"),
        (Response(status=500), 3, "failed"),
    ],
)
async def test_only_curable_statuses_are_retried(server, call, response, requests, outcome):
    server.on("POST", "/", response)
    failure = (await call(method="POST", retry=AGAIN)).failure
    assert (failure.type, failure.outcome) == ("http", outcome)
    assert failure.details["status"] == response.status
    assert len(server.requests) == requests


def test_retry_after_is_read_in_each_spelling():
    assert retry_after({"retry-after": "3"}) == 3
    assert retry_after({"retry-after": "3", "retry-after-ms": "250"}) == 0.25
    date = formatdate(time.time() + 3600, usegmt=True)
    assert retry_after({"retry-after": date}) == pytest.approx(3600, abs=60)
    assert [retry_after({"retry-after": text}) for text in ("soon", "nan", "")] == [None] * 3


async def test_no_piece_of_an_echoed_secret_is_logged(server, call):
    secret = "hunter2/ä+ZZZZ"
    echo = lambda r: Response(status=401, body=f"{r.target} {r.query['k']} " * 500)  # noqa: E731
    server.on("GET", "/", echo)
    ran = await call(query={"k": "${{ secrets.K }}"}, secrets={"K": secret})
    assert server.requests[0].query == {"k": secret}
    assert len(ran.failure.details["body"]) <= 4000
    assert "hun" not in "".join(event.model_dump_json() for event in ran.events)


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
async def test_one_attempt_is_one_request(server, call, method):
    server.on("*", "/", {}, Response(hang_up=True))
    await call(method=method, effect="read")
    assert (await call(method=method, effect="read")).failure.type == "connection"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "response",
    [Response(hang_up=True), Response(body=[b"{"], headers={"content-length": "9"})],
)
async def test_a_write_without_a_whole_answer_is_never_sent_again(server, call, response):
    server.on("POST", "/", response)
    assert (await call(method="POST", retry=AGAIN)).failure.type == "outcome_unknown"
    assert len(server.requests) == 1


async def test_a_write_that_could_not_connect_was_not_sent(call):
    with refusing_url() as url:
        failure = (await call(url, method="POST")).failure
    assert (failure.type, failure.outcome, failure.retryable) == ("connection", "none", True)


async def test_a_connect_that_times_out_was_not_sent(client):
    # It accepts the connection, and never answers the TLS handshake.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}/"
        with pytest.raises(StepError) as caught:
            await client.send(HttpRequest("POST", url, {}, b"", 2, "write"))
    assert (caught.value.failure.type, caught.value.failure.outcome) == ("timeout", "none")


async def test_a_trickling_answer_times_out_and_its_connection_closes(server, call):
    server.on("GET", "/", Response(body=[b": wait\n"] * 10_000, gap=0.02))
    assert (await call(timeout=1)).failure.type == "timeout"
    assert await asyncio.to_thread(server.abandoned.wait, 30)


async def test_writes_get_a_fresh_connection_and_nobody_gets_cookies(server, call):
    server.on("*", "/", Response({}, headers={"Set-Cookie": "user=1"}))
    for method in ("GET", "GET", "POST", "POST"):
        await call(server.url.replace("127.0.0.1", "localhost"), method=method)
    assert len({request.client_port for request in server.requests[1:]}) == 3
    assert not any("cookie" in request.headers for request in server.requests)


@pytest.mark.parametrize("compress", [False, True])
async def test_an_answer_over_the_limit_fails_once(server, call, compress):
    body = b"0" * (limits.VALUE_BYTES + 1)
    zipped = Response(body=gzip.compress(body, 1), headers={"content-encoding": "gzip"})
    server.on("GET", "/", zipped if compress else Response(body=body))
    failure = (await call(retry=AGAIN)).failure
    assert failure.type == "value_limit"
    assert f"{limits.VALUE_BYTES:,}" in failure.message
    assert len(server.requests) == 1


async def test_a_redirect_takes_credentials_to_no_other_server(server, call):
    with MockServer() as other:
        other.on("GET", "/end", "there")
        server.on("GET", "/", Response(status=301, headers={"Location": "/next"}))
        server.on("GET", "/next", Response(status=302, headers={"Location": f"{other.url}/end"}))
        ran = await call(headers={"Authorization": "Bearer k", "X-Shop-Key": "k"})
    assert ran.value["body"] == "there"
    assert server.requests[1].headers["x-shop-key"] == "k"
    assert not {"authorization", "x-shop-key"} & other.requests[0].headers.keys()


@pytest.mark.parametrize("location", ["/", "file:///nothing"])
async def test_a_redirect_that_leads_nowhere_fails(server, call, location):
    server.on("GET", "/", Response(status=302, headers={"Location": location}))
    assert (await call()).failure.details == {"status": 302, "location": location}


@pytest.mark.parametrize("status", [301, 307, 308])
async def test_a_redirect_does_not_resend_a_write(server, call, status):
    server.on("POST", "/", Response(status=status, headers={"Location": "/new"}))
    assert "/new" in (await call(method="POST", json=1, retry=AGAIN)).failure.message
    assert len(server.requests) == 1


@pytest.mark.parametrize(("receipt", "status"), [(200, 200), (500, 303)])
async def test_a_write_succeeds_whatever_becomes_of_its_receipt(server, call, receipt, status):
    server.on("POST", "/", Response(status=303, headers={"Location": "/receipt"}))
    server.on("GET", "/receipt", Response(status=receipt))
    assert (await call(method="POST", json=1, retry=AGAIN)).value["status"] == status
    assert [request.method for request in server.requests] == ["POST", "GET"]


@pytest.mark.parametrize(("no_proxy", "body"), [("", "proxy"), ("127.0.0.1", "direct")])
async def test_proxy_variables_are_honoured(server, call, monkeypatch, no_proxy, body):
    server.on("GET", "/", "direct")
    with MockServer() as proxy:
        proxy.on("GET", f"{server.url}/", "proxy")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", no_proxy)
        assert (await call()).value["body"] == body


async def test_more_than_a_hundred_requests_are_in_flight_at_once(server, client):
    everyone = threading.Barrier(150, timeout=60)
    server.on("GET", "/", lambda request: everyone.wait())
    request = HttpRequest("GET", server.url, {}, None, 90, "read")
    responses = await asyncio.gather(*(client.send(request) for _ in range(150)))
    assert {int(response.text) for response in responses} == set(range(150))
