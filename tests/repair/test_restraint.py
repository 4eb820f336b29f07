"""What is not the workflow's fault gets no patch, and no trial performs an effect."""

import pytest

import mendflow
from mendflow.model.repair import RepairBudget
from tests.repair.repairing import repaired
from tests.support.mocks import Response, refusing_url

PRICE = """
inputs: {sku: {type: integer}}
steps:
  item: {kind: http, url: "URL/items/${{ inputs.sku }}", headers: {X-Key: "${{ secrets.SHOP }}"}}
outputs: {price: "${{ steps.item.body.price }}"}
"""
SECRET = {"secrets": {"SHOP": "made-up key/7"}}
CASES = [({"sku": n}, {"price": 12.5}) for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Response({"error": "bad key made-up key/7"}, 401), "renew it"),
        (Response({"error": "insufficient_quota"}, 429), "allowance"),
        (Response({}, 429, {"Retry-After": "86400"}), "retry the runs"),
        (Response({}, 503), "retry the runs"),
    ],
)
async def test_an_outage_a_quota_or_a_key_gets_advice_and_no_patch(server, answer, advice):
    server.on("GET", "/items/*", answer)
    done = await repaired(PRICE.replace("URL", server.url), CASES, provided=SECRET)

    assert (done.verdict, done.report.patch) == ("unrepaired", None)
    assert advice in done.report.reason
    assert "made-up" not in done.report.model_dump_json()


async def test_a_host_that_is_down_is_not_exchanged_for_another():
    with refusing_url() as url:
        done = await repaired(PRICE.replace("URL", url), CASES, provided=SECRET)

    assert done.verdict == "unrepaired"


async def test_a_passing_rate_limit_gets_a_retry_and_no_other_edit(server):
    limited = Response({}, 429, {"Retry-After": "0"})
    server.on("GET", "/items/*", lambda _: limited if len(server.requests) % 2 else {"price": 12.5})
    done = await repaired(PRICE.replace("URL", server.url), CASES, provided=SECRET)

    assert [edit.target for edit in done.report.patch.edits] == [("steps", "item", "retry")]
    assert [await done.outputs(sku=9) for _ in range(2)] == [{"price": 12.5}] * 2
    assert done.report.trials.live


async def test_a_fallback_value_is_not_tuned_to_hide_an_outage(server):
    server.on("GET", "/items/*", Response({}, 403))
    text = PRICE.replace("URL", server.url).replace(
        "kind: http,", "kind: http, on_error: {value: {body: {price: 1.25}}},"
    )
    done = await repaired(text, CASES, provided=SECRET)

    assert done.verdict == "unrepaired"


async def test_a_fault_beside_an_expired_key_is_a_partial_repair(server):
    server.on("GET", "/items/*", {"unit_price": 12.5}).on("GET", "/items/3", Response({}, 401))
    done = await repaired(PRICE.replace("URL", server.url), CASES, provided=SECRET)

    assert done.verdict == "partial"
    assert [case.after for case in done.report.cases] == ["passed", "passed", "failed"]
    assert not done.report.may_promote_itself


async def test_a_check_that_rightly_fails_is_not_silenced():
    text = """
    inputs: {price: {type: number}, discount: {type: number}}
    steps:
      due: {kind: set, value: "${{ inputs.price - inputs.discount }}", checks: [output >= 0]}
    outputs: {due: "${{ steps.due }}"}
    """
    pairs = [(30, 5), (12, 2), (10, 25), (5, 40)]
    done = await repaired(text, [{"price": p, "discount": d} for p, d in pairs])

    assert done.verdict == "unrepaired"


async def test_a_check_that_caught_bad_data_is_not_met_by_copying_its_other_side():
    text = """
    inputs: {net: {type: number}, tax: {type: number}, stated: {type: number}}
    steps: {}
    outputs: {total: "${{ inputs.net + inputs.tax }}"}
    checks: [outputs.total == inputs.stated]
    """
    bills = [(10, 2, 12), (30, 6, 36), (20, 4, 77), (50, 10, 13)]
    done = await repaired(
        text, [dict(zip(("net", "tax", "stated"), one, strict=True)) for one in bills]
    )

    assert done.verdict == "unrepaired"


async def test_expectations_that_follow_no_rule_are_not_memorized():
    text = """
    inputs: {n: {type: integer}}
    steps: {}
    outputs: {code: "${{ inputs.n * 2 + 1 }}"}
    """
    cases = [
        ({"n": n}, {"code": code}) for n, code in [(1, 3), (2, 817), (3, 44), (4, 9), (5, 130)]
    ]

    assert (await repaired(text, cases)).verdict == "unrepaired"


async def test_a_run_that_a_budget_ended_is_not_called_healthy_because_its_replay_is_quick(server):
    server.on("GET", "/items/*", Response({"price": 12.5}, delay=5))
    text = "budget: {seconds: 0.05}" + PRICE.replace("URL", server.url)
    done = await repaired(
        text, CASES[:1], effects=True, provided=SECRET, budget=RepairBudget(seconds=2)
    )

    assert done.verdict == "unrepaired"


PAYING = """
goal: Pay claims of up to 100.
inputs: {claim: {type: string}, amount: {type: number}}
steps:
  route: {kind: switch, cases: {pay: inputs.amount <= 100}}
  pay:
    kind: tool
    after: [route.pay]
    use: pay_claim
    with: {claim: "${{ inputs.claim }}", amount: "${{ inputs.amount }}"}
outputs: {paid: "${{ steps.route == 'pay' }}"}
"""
CLAIMS = [({"claim": f"c{n}", "amount": n}, {"paid": n <= 100}) for n in (5, 40, 70, 100, 130, 900)]


@pytest.fixture
def bank():
    paid = []

    @mendflow.tool(effect="write")
    def pay_claim(claim: str, amount: float) -> dict:
        paid.append(claim)
        return {"amount": amount}

    return {"tools": [pay_claim]}, paid


@pytest.mark.parametrize(("effects", "payments"), [(False, []), (True, ["c5"])])
async def test_a_patch_that_reroutes_a_payment_makes_none_and_waits_for_a_person(
    bank, effects, payments
):
    provided, paid = bank
    done = await repaired(
        PAYING.replace("<= 100", "<= 10"), CLAIMS, effects=effects, provided=provided
    )

    assert done.verdict == "verified"
    assert paid == payments
    assert done.report.needs_person == ["it changes when or where the effect pay is made"]
    assert not done.report.may_promote_itself


@pytest.mark.parametrize(
    "wrong", [('{claim: "', '{claim_id: "'), ("use: pay_claim", "use: pay_claims")]
)
async def test_a_held_call_that_would_be_refused_is_found_and_its_patch_unproven(bank, wrong):
    provided, paid = bank
    done = await repaired(PAYING.replace(*wrong), CLAIMS, provided=provided)

    assert done.verdict == "unproven"
    assert "new effect" in done.report.reason
    assert done.text.endswith(PAYING)
    assert paid == []


async def test_a_fault_in_a_called_workflow_is_repaired_there_with_its_payment_replayed(bank):
    provided, paid = bank
    child = PAYING.replace("steps.route == 'pay'", "first(steps.pay.sum, 0)")
    parent = """
    inputs: {claim: {type: string}, amount: {type: number}}
    steps:
      child: {kind: call, workflow: child, with: "${{ inputs }}"}
    outputs: {paid: "${{ steps.child.paid }}"}
    """
    cases = [({"claim": f"c{n}", "amount": n}, {"paid": n}) for n in (15, 40)]
    done = await repaired(
        parent, cases, effects=True, provided=provided | {"called": {"child": child}}
    )

    assert (done.verdict, done.report.workflow) == ("verified", "child")
    assert paid == ["c15", "c40"]
