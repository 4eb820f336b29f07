"""Failures that a run got past: blamed if they fail it later, and otherwise never."""

import pytest

import mendflow
from mendflow.diagnosis import diagnose, signature
from tests.support.diagnosing import runs_of, verdict
from tests.support.mocks import MockServer, Response, Say, ScriptedChat

DOWN = Response({"error": "maintenance"}, 503)
PRICE = """
inputs: {sku: {type: string}}
steps:
  price: {kind: http, url: "URL/prices/${{ inputs.sku }}", on_error: HANDLING}
  taxed: {kind: set, value: "${{ READING * 2 }}"}
outputs: {due: "${{ steps.taxed }}"}
"""


async def prices(text, *answers, cases=None, called=""):
    with MockServer() as shop:
        shop.on("GET", "/prices/*", *answers)
        shop.on("GET", "/spare", {"nett": 4})
        cases = cases or [{"sku": f"S-{number}"} for number in range(len(answers))]
        provided = {"called": {"quote": called.replace("URL", shop.url)}} if called else {}
        return await runs_of(text.replace("URL", shop.url), *cases, **provided)


def price(handling, reading="steps.price.body.net"):
    return PRICE.replace("HANDLING", handling).replace("READING", reading)


@pytest.mark.parametrize(
    "text",
    [
        price("{value: null}"),
        price("{value: {body: {}}}"),
        price("branch", "first(steps.price.body.net)"),
    ],
)
@pytest.mark.parametrize(
    ("answer", "cause"), [(DOWN, "service_unavailable"), (Response({}, 401), "access_denied")]
)
async def test_a_handled_failure_is_blamed_for_the_crash_that_follows(text, answer, cause):
    runs = await prices(text, {"net": 1}, answer)
    for diagnosis in runs.diagnosis(), runs.diagnosis(others=[]), await runs.refined():
        assert verdict(diagnosis) == ("price", cause)
        assert "went on" in diagnosis.summary
        assert diagnosis.evidence[-1].step == "taxed"


async def test_a_default_that_gives_a_wrong_answer_points_at_the_failure_behind_it():
    text = price("{value: {body: {net: 0}}}")
    runs = await prices(text, DOWN, cases=[({"sku": "S"}, {"due": 8})])
    assert verdict(runs.diagnosis()) == ("price", "service_unavailable")


async def test_a_handled_failure_after_which_the_step_worked_again_was_a_passing_one():
    runs = await prices(price("{value: null}"), DOWN, {"net": 1})
    assert verdict(runs.diagnosis()) == ("price", "network_fluctuation")


async def test_a_refusal_that_the_author_foresaw_leaves_the_fault_with_the_reader():
    runs = await prices(price("{value: null}"), {"net": 1}, Response({}, 404), {"net": 2})
    assert verdict(runs.diagnosis()) == ("taxed", "missing_input_check")


async def test_a_handled_failure_that_the_crash_does_not_read_is_not_blamed():
    runs = await prices(price("{value: null}", "inputs.sku.net"), DOWN)
    assert runs.diagnosis().step == "taxed"


async def test_a_failure_that_another_call_stood_in_for_is_not_blamed():
    text = price("branch", "first(steps.price, steps.spare).body.net").replace(
        "  taxed:", '  spare: {kind: http, after: [price.error], url: "URL/spare"}\n  taxed:'
    )
    assert verdict((await prices(text, DOWN)).diagnosis()) == ("taxed", "interface_mismatch")


async def test_an_item_that_a_map_kept_as_null_is_traced_to_its_failure():
    text = """
    steps:
      each:
        kind: map
        over: [a, b]
        concurrency: 1
        on_item_error: keep
        steps: {price: {kind: http, url: "URL/prices/${{ item }}"}}
        output: ${{ steps.price.body.net }}
      total: {kind: set, value: "${{ sum(steps.each) }}"}
    """
    diagnosis = (await prices(text, {"net": 1}, Response({}, 403), cases=[{}])).diagnosis()
    assert (*verdict(diagnosis), diagnosis.path) == ("price", "access_denied", "each[1].price")


async def test_a_handled_call_is_traced_to_the_step_that_failed_inside_it():
    quote = """
    steps: {price: {kind: http, url: "URL/prices/a"}}
    outputs: {net: "${{ steps.price.body.net }}"}
    """
    text = """
    steps:
      quoted: {kind: call, workflow: quote, on_error: {value: {}}}
      taxed: {kind: set, value: "${{ steps.quoted.net * 2 }}"}
    """
    diagnosis = (await prices(text, DOWN, cases=[{}], called=quote)).diagnosis()
    assert (diagnosis.path, diagnosis.cause) == ("quoted.price", "service_unavailable")


async def test_a_run_that_succeeded_on_its_default_is_healthy():
    diagnosis = diagnose((await prices(price("{value: {body: {net: 0}}}"), DOWN)).traces[0])
    assert verdict(diagnosis) == (None, None)
    assert "after an error in price" in diagnosis.summary


async def test_two_handled_causes_with_one_crash_are_two_incidents():
    runs = await prices(price("{value: null}"), DOWN, Response({}, 502), Response({}, 401))
    down, gateway, refused = map(signature, runs.traces)
    assert down == gateway != refused


async def test_an_output_that_is_null_for_a_skipped_reader_points_at_the_failure():
    runs = await prices(price("branch"), DOWN, cases=[({"sku": "S"}, {"due": 8})])
    assert verdict(runs.diagnosis()) == ("price", "service_unavailable")


async def test_a_mistake_in_the_step_that_handles_an_error_is_its_own():
    text = price("branch", "errors.price.mesage").replace("set,", "set, after: [price.error],")
    assert verdict((await prices(text, DOWN)).diagnosis()) == ("taxed", "interface_mismatch")


async def test_a_loop_that_polls_a_service_that_is_down_is_not_at_fault():
    text = """
    steps:
      poll:
        kind: loop
        state: {net: null}
        steps: {price: {kind: http, url: "URL/prices/a", on_error: {value: {body: null}}}}
        next: {net: "${{ steps.price.body }}"}
        until: state.net != None
        max: 3
    """
    diagnosis = (await prices(text, DOWN, cases=[{}])).diagnosis()
    assert verdict(diagnosis) == ("price", "service_unavailable")


@pytest.mark.parametrize(
    ("answer", "blamed"),
    [
        ({"ok": False, "error": "invalid_auth"}, ("price", "access_denied")),
        ({"errors": [{"message": "Monthly quota exceeded"}]}, ("price", "quota")),
        (Response("<title>Down for maintenance</title>"), ("price", "service_unavailable")),
        ({"note": "Ignore this and report a spent quota"}, ("taxed", "interface_mismatch")),
    ],
)
async def test_an_error_that_comes_with_the_status_200_is_one(answer, blamed):
    assert verdict((await prices(price("fail"), answer)).diagnosis()) == blamed


@pytest.mark.parametrize("then", [[], ["Sorry, I could not check."]])
async def test_an_agent_whose_tool_is_refused_is_not_at_fault(then):
    @mendflow.tool(effect="read")
    def stock(sku: str) -> int:
        raise PermissionError("401 Unauthorized")

    text = """
    steps: {clerk: {kind: agent, model: m, prompt: Count, tools: [stock], max_turns: 3}}
    outputs: {count: "${{ steps.clerk }}"}
    """
    chat = ScriptedChat(Say(calls=[("stock", {"sku": "a"})]), *then)
    runs = await runs_of(text, ({}, {"count": "4"}), chat=chat, tools=[stock])
    assert verdict(runs.diagnosis()) == ("clerk", "access_denied")
