"""One fault is one incident, in however many ways it fails runs; two faults are two."""

import pytest

from mendflow.diagnosis import signature
from mendflow.model.failures import StepError
from tests.support.diagnosing import runs_of
from tests.support.mocks import MockServer, ScriptedChat

BRANCHES = """
inputs: {rush: {type: boolean}}
steps:
  order: {kind: http, url: "URL/order"}
  route: {kind: switch, cases: {rush: inputs.rush}}
  express: {kind: set, after: [route.rush], value: "${{ steps.order.body.total + 9 }}"}
  post: {kind: set, after: [route.else], value: "${{ steps.order.body.READ + 2 }}"}
"""


def incidents(runs):
    assert {trace.status for trace in runs.traces} == {"failed"}
    return len({signature(trace) for trace in runs.traces})


@pytest.mark.parametrize("body", [{"amount": 5}, {"total": None, "weight": None}])
@pytest.mark.parametrize(("read", "count"), [("total", 1), ("weight", 2)])
async def test_readers_of_one_lost_field_share_an_incident_with_no_passing_run(body, read, count):
    with MockServer() as shop:
        shop.on("GET", "/order", body)
        text = BRANCHES.replace("URL", shop.url).replace("READ", read)
        assert incidents(await runs_of(text, {"rush": True}, {"rush": False})) == count


@pytest.mark.parametrize(("model", "count"), [("small", 1), ("large", 2)])
async def test_steps_that_one_model_refuses_share_an_incident(model, count):
    text = """
    inputs: {rush: {type: boolean}}
    steps:
      route: {kind: switch, cases: {rush: inputs.rush}}
      brief: {kind: llm, after: [route.rush], model: small, prompt: Be brief}
      full: {kind: llm, after: [route.else], model: MODEL, prompt: Take your time}
    """.replace("MODEL", model)
    chat = ScriptedChat(StepError("access_denied", "the key has expired"))
    assert incidents(await runs_of(text, {"rush": True}, {"rush": False}, chat=chat)) == count


async def test_an_output_that_follows_from_a_wrong_one_opens_no_second_incident():
    text = """
    inputs: {n: {type: integer}}
    steps:
      total: {kind: set, value: "${{ inputs.n * 3 }}"}
      large: {kind: set, value: "${{ steps.total > 10 }}"}
    outputs: {large: "${{ steps.large }}", total: "${{ steps.total }}"}
    """
    doubled = [({"n": n}, {"large": False, "total": 2 * n}) for n in (1, 4)]
    assert incidents(await runs_of(text, *doubled)) == 1
    threshold = ({"n": 4}, {"large": False, "total": 12})
    assert incidents(await runs_of(text, *doubled, threshold)) == 2
