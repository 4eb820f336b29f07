"""Admission, Results and versions, as a plain NATS client and the Python client see them."""

import json
from urllib.parse import quote

import pytest

from mendflow import BadInputError, BlockingClient, Client, MendflowError
from tests.support import plain
from tests.support.cluster import eventually, free_port
from tests.support.mocks import Response

DOUBLE = """
name: double
inputs:
  n: {type: integer}
steps:
  twice: {kind: set, value: "${{ inputs.n * 2 }}"}
outputs:
  n: ${{ steps.twice }}
"""
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE}-00f067aa0ba902b7-01"


@pytest.fixture(scope="module", autouse=True)
def _deployed(system):
    system.deploy(DOUBLE)


def task(id, **fields):
    return {"id": id, "workflow": "double", "inputs": {"n": 2}} | fields


def test_a_plain_task_gets_a_plain_result(system):
    plain.publish(system, task("plain"))
    result = plain.first_result(system, "double", "plain")
    assert result.pop("usage").keys() == {"input_tokens", "output_tokens", "usd", "seconds"}
    assert len(result.pop("trace_id")) == 32
    assert result == {
        "id": "plain",
        "workflow": "double",
        "version": 1,
        "run": "double.plain.1",
        "status": "succeeded",
        "outputs": {"n": 4},
        "error": None,
        "may_heal": False,
        "healed_from": None,
    }


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"not json", "not JSON"),
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[1]", "not a JSON object"),
        ({"workflow": "double"}, "`id` is missing"),
        ({"id": "a.b", "workflow": "double"}, "`id` is not usable"),
        ({"id": "a\n", "workflow": "double"}, "`id` is not usable"),
        ({"id": 7, "workflow": "double"}, "`id` is not usable"),
        ({"id": "a"}, "`workflow` is missing"),
        ({"id": "a", "workflow": ">"}, "`workflow` is not usable"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_message_that_names_no_task_is_rejected_with_the_reason(system, body, reason):
    before = len(plain.stored(system, "mendflow.tasks.rejected"))
    plain.publish(system, body)
    [rejection] = eventually(lambda: plain.stored(system, "mendflow.tasks.rejected")[before:])
    assert reason in json.loads(rejection.data)["reason"]
    assert system.client.run("double", {"n": 1}, timeout=60).status == "succeeded"


@pytest.mark.parametrize(
    ("id", "fields", "kind", "cause"),
    [
        ("nowhere", {"workflow": "nowhere"}, "unknown_workflow", "mendflow deploy"),
        ("version", {"version": 9}, "unknown_workflow", "no version 9"),
        ("missing", {"inputs": {}}, "bad_input", "'n'"),
        ("mistyped", {"inputs": {"n": "2"}}, "bad_input", "integer"),
        ("undeclared", {"inputs": {"n": 2, "m": 3}}, "bad_input", "'m'"),
        ("expects", {"expected": {"x": 1}}, "bad_input", "'x'"),
        ("huge", {"inputs": {"n": 2, "m" * 1_040_000: 3}}, "bad_input", "mmm"),
        ("shapeless", {"inputs": [2]}, "bad_task", "inputs"),
        ("typo", {"input": {}}, "bad_task", "input"),
        ("nan", {"inputs": {"n": float("nan")}}, "bad_task", "NaN"),
    ],
)
def test_a_bad_task_gets_a_rejected_result(system, id, fields, kind, cause):
    sent = task(id, **fields)
    plain.publish(system, sent)
    result = plain.first_result(system, sent["workflow"], id)
    assert (result["status"], result["error"]["type"]) == ("rejected", kind)
    assert cause in result["error"]["message"]


def test_a_duplicate_id_starts_no_second_run(system, shop):
    shop.on("POST", "/pay", Response({}, delay=0.2))
    system.deploy(f"name: pay\nsteps:\n  pay: {{kind: http, method: POST, url: '{shop.url}/pay'}}")
    for _ in range(20):
        plain.publish(system, {"id": "once", "workflow": "pay"})
    plain.first_result(system, "pay", "once")
    plain.publish(system, {"id": "once", "workflow": "pay"})
    plain.publish(system, {"id": "once", "workflow": "pay", "inputs": {"wrong": 1}})
    eventually(lambda: not plain.open_runs(system))
    assert [one["status"] for one in plain.results(system, "pay", "once")] == ["succeeded"]
    assert len(shop.requests) == 1


def test_a_duplicate_never_overtakes_its_original(system):
    async def send(bus):
        for number in range(30):
            for inputs in ({"n": 1}, {"n": "wrong"}, {"n": 3}):
                body = json.dumps(task(f"twin{number}", inputs=inputs)).encode()
                await bus.client.publish("mendflow.tasks.submit", body)

    system.on_bus(send)
    for number in range(30):
        assert plain.first_result(system, "double", f"twin{number}")["outputs"] == {"n": 2}


def test_a_rejected_id_can_be_sent_again(system):
    assert system.client.run("double", {}, id="again", timeout=60).status == "rejected"
    assert system.client.run("double", {"n": 3}, id="again", timeout=60).outputs == {"n": 6}


@pytest.mark.parametrize(
    ("id", "headers", "wrap"),
    [
        ("w3c", {"Traceparent": TRACEPARENT}, lambda one: one),
        ("binary", {"ce-traceparent": TRACEPARENT}, lambda one: one),
        (
            "structured",
            {"Content-Type": "application/cloudevents+json"},
            lambda one: {"specversion": "1.0", "traceparent": TRACEPARENT, "data": one},
        ),
    ],
)
def test_the_senders_trace_is_continued(system, id, headers, wrap):
    plain.publish(system, wrap(task(id)), headers)
    assert plain.first_result(system, "double", id)["trace_id"] == TRACE
    [stored] = plain.stored(system, f"mendflow.results.double.{id}")
    assert stored.headers["traceparent"].startswith(f"00-{TRACE}-")
    assert stored.headers["ce-specversion"] == "1.0"


def test_a_wrong_answer_fails_and_may_heal(system):
    plain.publish(system, task("wrong", expected={"n": 5}))
    result = plain.first_result(system, "double", "wrong")
    assert (result["error"]["type"], result["outputs"]) == ("check", {"n": 4})
    assert result["may_heal"]


def test_versions_count_up_and_can_be_promoted_and_rolled_back(system):
    def text(answer):
        return f"name: v\nsteps:\n  a: {{kind: set, value: 0}}\noutputs: {{a: {answer}}}"

    def answer(**options):
        client = system.client
        return client.wait("v", client.submit("v", **options), timeout=60).outputs["a"]

    assert [system.deploy(text(n)) for n in (1, 2, 2, 3)] == [1, 2, 2, 3]
    assert (answer(), answer(version=1)) == (3, 1)
    assert (system.client.rollback("v"), answer()) == (2, 2)
    assert (system.client.promote("v", 3), answer()) == (3, 3)
    assert [one["live"] for one in system.json("versions", "v")] == [False, False, True]
    with pytest.raises(BadInputError, match="no version 7"):
        system.client.promote("v", 7)


def test_a_call_uses_the_deployed_workflow(system):
    system.deploy("""
        name: caller
        steps:
          child: {kind: call, workflow: double, with: {n: 21}}
        outputs: {n: "${{ steps.child.n }}"}
    """)
    assert system.client.run("caller", timeout=60).outputs == {"n": 42}


def test_values_larger_than_a_message_arrive_whole(system):
    system.deploy("""
        name: large
        inputs: {text: {type: string}}
        steps:
          big: {kind: tool, use: blob, with: {size: 5000000}}
          many:
            kind: map
            over: ${{ list(range(300)) }}
            steps:
              part: {kind: tool, use: blob, with: {size: 10000}}
          nap: {kind: wait, after: [big, many], seconds: 1.5}
        outputs:
          big: ${{ steps.big }}
          sizes: ${{ [len(inputs.text), sum(len(part) for part in steps.many)] }}
    """)
    result = system.client.run("large", {"text": "y" * 2_000_000}, id="t", timeout=120)
    assert result.outputs == {"big": "x" * 5_000_000, "sizes": [2_000_000, 3_000_000]}
    [stand_in] = plain.results(system, "large", "t")
    assert (stand_in["status"], stand_in["outputs"]) == ("succeeded", None)


def test_a_secret_survives_parking_but_is_never_stored(system, shop):
    shop.on(
        "GET", "/echo", lambda request: {"seen": request.headers["x-key"], "at": request.target}
    )
    system.deploy(f"""
        name: secretive
        steps:
          first:
            kind: http
            url: {shop.url}/echo?key=${{{{ secrets.SHOP }}}}
            headers: {{X-Key: "${{{{ secrets.SHOP }}}}"}}
          nap: {{kind: wait, after: [first], seconds: 1.5}}
          second:
            kind: http
            after: [nap]
            url: {shop.url}/echo
            headers: {{X-Key: "${{{{ steps.first.body.seen }}}}"}}
        outputs: {{seen: "${{{{ steps.second.body.seen }}}}"}}
    """)
    assert system.client.run("secretive", id="t", timeout=60).outputs == {"seen": "***"}
    secret = system.env["MENDFLOW_SECRET_SHOP"]
    assert [one.headers["x-key"] for one in shop.requests] == [secret, secret]
    everything = plain.everything_stored(system) + system.log.encode()
    assert b"run.parked" in everything
    assert secret.encode() not in everything
    assert quote(secret, safe="").encode() not in everything


def test_erasing_a_task_leaves_nothing_of_it(system):
    system.deploy("""
        name: personal
        inputs: {text: {type: string}}
        steps:
          ask: {kind: approval, ask: "${{ inputs.text[:20] }}"}
        outputs: {text: "${{ inputs.text }}"}
    """)
    client = system.client
    client.submit("personal", {"text": "forget-me-" * 150_000}, id="gone")
    plain.await_event(system, "personal", "gone", "run.parked")
    with pytest.raises(BadInputError, match="has not ended"):
        client.erase("personal", "gone")
    client.approve("personal", "gone", "ask")
    client.wait("personal", "gone", timeout=60)
    assert b"forget-me" in plain.everything_stored(system)

    client.erase("personal", "gone")
    eventually(lambda: not plain.open_runs(system))
    assert b"forget-me" not in plain.everything_stored(system)
    assert client.result("personal", "gone") is None


async def test_the_async_client_subscribes_to_results(system):
    async with Client(system.url) as client:
        results = await client.results("double")
        ids = {await client.submit("double", {"n": n}) for n in range(5)}
        assert {(await anext(results)).id for _ in ids} == ids


def test_the_commands_report_by_exit_status(system):
    def submit(*arguments):
        return system.cli("submit", "double", "--wait", "--json", *arguments)

    done = submit("--input", '{"n": 4}', "--id", "cli")
    assert (done.returncode, json.loads(done.stdout)["outputs"]) == (0, {"n": 8})
    assert system.json("result", "double", "cli") == json.loads(done.stdout)
    assert submit("--input", '{"n": 4}', "--expected", '{"n": 9}').returncode == 1
    assert submit("--input", "{}").returncode == 2
    unreadable = submit("--input", "{n: 4}")
    assert (unreadable.returncode, unreadable.stdout) == (2, "")
    assert "--input" in unreadable.stderr


def test_a_client_with_no_broker_says_what_to_start_and_shows_no_password():
    url = f"nats://me:hunter2@127.0.0.1:{free_port()}"
    with pytest.raises(MendflowError, match="mendflow up") as refusal, BlockingClient(url):
        pass
    assert "hunter2" not in str(refusal.value)
