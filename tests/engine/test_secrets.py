import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.engine.context import Host
from mendflow.engine.secrets import Secrets
from tests.support.mocks import Response
from tests.support.running import finish_on, resume, signal

CORE = "Zq8xK2vLm9"
SECRET = f'{CORE}/a+b c&"é' + "7" * 90
SECRETS = {"SHOP": SECRET}
PASS_ON = """
inputs: {note: {type: string, default: ""}}
steps:
  token: {kind: set, value: {header: "Bearer ${{ secrets.SHOP }}", note: "${{ inputs.note }}"}}
  echo: {kind: tool, use: look, with: {x: "${{ steps.token }}"}}
  pay: {kind: tool, use: send, with: {x: "${{ steps.echo }}"}}
outputs: {paid: "${{ steps.pay }}"}
"""


def stored(ran):
    return "".join(event.model_dump_json() for event in ran.events)


@pytest.mark.parametrize("status", [200, 401])
async def test_a_secret_that_a_server_echoes_is_in_no_event(run, server, status):
    secret = SECRET.replace("é", "e")

    def echo(request):
        spellings = [quote(secret), quote_plus(secret), json.dumps(secret)]
        return Response([request.target, request.headers, *spellings], status)

    server.on("GET", "/*", echo)
    text = f"""
        steps:
          a:
            kind: http
            url: {server.url}/${{{{ secrets.SHOP }}}}
            query: {{key: "${{{{ secrets.SHOP }}}}"}}
            headers: {{Authorization: "Bearer ${{{{ secrets.SHOP }}}}"}}
        outputs: {{a: "${{{{ steps.a }}}}"}}
        """
    ran = await run(text, secrets={"SHOP": secret})
    assert server.requests[0].query == {"key": secret}
    assert CORE not in stored(ran)
    assert "Bearer ***" in stored(ran)


@pytest.mark.parametrize(
    "step",
    [
        "{kind: set, value: '${{ int(secrets.SHOP) }}'}",
        "{kind: set, value: '${{ {secrets.SHOP: 1}.other }}'}",
        "{kind: set, value: '${{ dict()[secrets.SHOP] }}'}",
        "{kind: set, value: '${{ str([secrets.SHOP]) }}', checks: [not output]}",
        "{kind: map, over: '${{ secrets.SHOP }}'}",
        "{kind: loop, state: {s: '${{ secrets.SHOP }}'}, until: false, max: 1}",
        "{kind: approval, ask: 'Use ${{ secrets.SHOP }}?'}",
        "{kind: wait, until: '${{ secrets.SHOP }}'}",
        "{kind: call, workflow: child, with: {n: '${{ secrets.SHOP }}'}}",
        "{kind: http, url: '${{ secrets.SHOP }}'}",
    ],
)
async def test_no_error_shows_a_secret_or_the_start_of_one(run, step):
    child = "inputs: {n: {type: integer}}\nsteps: {a: {kind: set, value: 1}}"
    ran = await run(f"steps: {{a: {step}}}", secrets=SECRETS, called={"child": child})
    assert ran.error.step == "a"
    assert CORE not in stored(ran)


async def test_a_secret_passes_unchanged_through_a_resume_and_a_fork(run, world):
    provided = {"tools": world.tools, "secrets": SECRETS}
    ran = await run(PASS_ON, {"note": "***"}, secrets=SECRETS)
    resumed = await resume(ran, ran.upto("step.succeeded", "echo"), **provided)
    healed = await finish_on(PASS_ON, ran, **provided)
    assert world.made("send") == [{"header": f"Bearer {SECRET}", "note": "***"}] * 2
    for one in (ran, resumed, healed):
        assert one.outputs == {"paid": {"header": "Bearer ***", "note": "***"}}
        assert CORE not in stored(one)


async def test_a_secret_that_arrives_as_data_is_not_stored(run):
    async def answer(wait):
        return signal("event", wait.path, SECRET)

    text = "inputs: {a: {type: string}}\nsteps: {news: {kind: wait, event: news}}"
    ran = await run(text, {"a": SECRET}, secrets=SECRETS, host=Host(announce=answer))
    assert ran.steps["news"].value == "***"
    assert CORE not in stored(ran)


async def test_a_missing_secret_is_named(run):
    ran = await run(PASS_ON)
    assert ran.error.type == "missing_secret"
    assert "MENDFLOW_SECRET_SHOP" in ran.error.message


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_masked_inside_basic_authentication(user):
    header = base64.b64encode(f"{user}:{CORE}".encode()).decode()
    masked, redactions = Secrets({"A": CORE}).redact(header)
    assert len(masked.replace("***", "")) <= len(header) - len(CORE)
    assert Secrets({"A": CORE}).restore(masked, redactions) == header


texts = st.lists(st.sampled_from(["***", "*", "one/1", "one%2F1", "two", "x"]), max_size=4).map(
    "".join
)


@given(st.dictionaries(texts, texts | st.lists(texts) | st.dictionaries(texts, texts), max_size=5))
def test_masking_can_be_undone_whatever_the_data_pretends_to_be(value):
    secrets = Secrets({"ONE": "one/1", "TWO": "two"})
    masked, redactions = secrets.redact(value)
    assert "one" not in repr(masked)
    assert "two" not in repr(masked)
    assert secrets.restore(masked, redactions) == value
