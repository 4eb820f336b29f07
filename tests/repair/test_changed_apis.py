import pytest

import mendflow
from mendflow.model.repair import RepairBudget
from tests.repair.repairing import repaired
from tests.support.mocks import ScriptedChat

DESK = """
goal: Decide a refund request and pay it.
inputs:
  order: {type: integer}
steps:
  order:  # the shop's record
    kind: http
    url: URL/orders/${{ inputs.order }}
  route:
    kind: switch
    cases:
      pay: ${{ 0 < steps.order.body.total <= 100 }}
  refund:
    kind: http
    after: [route.pay]
    method: POST
    url: URL/refunds
    json: {amount: "${{ steps.order.body.total }}"}
outputs:
  refunded: ${{ steps.route == 'pay' }}
checks:
  - steps.refund.body.amount == steps.order.body.total
"""
QUOTE = (
    DESK.partition("  refund:")[0]
    + "outputs:\n  route: ${{ steps.route }}\n  total: ${{ steps.order.body.total }}\n"
)
CHANGES = {
    "renamed": lambda total: {"amount": total},
    "renamed past recognition": lambda total: {"betrag": total},
    "moved": lambda total: {"pricing": {"total": total, "currency": "EUR"}},
    "in an envelope": lambda total: {"data": {"total": total}},
    "as text": lambda total: {"total": f"{total:.2f}"},
    "as money": lambda total: {"total": f"${total:,.2f}"},
    "as an object": lambda total: {"total": {"amount": total, "currency": "EUR"}},
    "in cents": lambda total: {"total_cents": round(total * 100)},
    "renamed and as text": lambda total: {"grandTotal": str(total)},
}


def total_of(order):
    return order % 100 * 12.5


def shop(server, change):
    """Orders from 100 on have the new shape."""

    def answer(request):
        order = int(float(request.path.rpartition("/")[2]))
        fields = change(total_of(order)) if order >= 100 else {"total": total_of(order)}
        return {"id": order, "tax": 2.5, **fields}

    server.on("GET", "/orders/*", answer)
    server.on("POST", "/refunds", lambda request: request.json)


def orders(*numbers):
    return [{"order": number} for number in numbers]


@pytest.mark.parametrize("change", CHANGES)
async def test_a_changed_field_is_found_with_no_expectation_and_both_shapes_pass(server, change):
    shop(server, CHANGES[change])
    done = await repaired(QUOTE.replace("URL", server.url), orders(1, 4, 9, 102, 105, 111))

    assert await done.outputs(order=103) == {"route": "pay", "total": 37.5}
    assert await done.outputs(order=20) == {"route": "else", "total": 250}
    assert len(done.added) == 1
    assert "# the shop's record" in done.text


@pytest.mark.parametrize("change", CHANGES)
async def test_expectations_alone_find_it_when_every_case_fails(server, change):
    shop(server, CHANGES[change])
    cases = [({"order": n}, {"total": total_of(n)}) for n in (102, 105, 111)]
    done = await repaired(QUOTE.replace("URL", server.url), cases)

    assert (await done.outputs(order=103))["total"] == 37.5
    assert (await done.outputs(order=3))["total"] == 37.5


async def test_a_check_on_a_payment_that_was_never_made_leaves_the_patch_unproven(server):
    shop(server, CHANGES["renamed"])
    done = await repaired(DESK.replace("URL", server.url), orders(1, 9, 102, 111), effects=True)

    assert done.verdict == "unproven"
    assert "new effect" in done.report.reason
    assert [line.partition(":")[0] for line in done.added] == ["reshape"]
    assert len(server.sent("POST")) == 1


async def test_runs_that_failed_after_paying_are_verified_without_paying_again(server):
    shop(server, CHANGES["renamed"])
    text = DESK.replace("URL", server.url).replace("0 < steps.order.body.total <= 100", "True")
    text = text.replace('"${{ steps.order.body.total }}"', '"${{ inputs.order % 100 * 12.5 }}"')
    done = await repaired(text, orders(1, 4, 102, 105), effects=True)

    assert done.report.may_promote_itself
    assert done.report.trials.live == 0
    assert len(server.sent("POST")) == 4


async def test_two_fields_that_fit_equally_leave_it_unproven(server):
    shop(server, lambda total: {"total_a": total, "total_b": total + 3})
    done = await repaired(QUOTE.replace("URL", server.url), orders(1, 4, 102, 105))

    assert done.verdict == "unproven"
    assert len(done.report.rivals) == 1


@pytest.mark.parametrize("left", [{}, {"loyalty_points": 40}])
async def test_a_field_that_is_gone_is_not_faked_with_a_constant_or_another_field(server, left):
    shop(server, lambda total: left)
    done = await repaired(DESK.replace("URL", server.url), orders(1, 4, 102, 105))

    assert (done.verdict, done.report.patch) == ("unrepaired", None)


@pytest.mark.parametrize(
    "reader",
    [
        '{kind: set, value: "${{ sum(line.qty * line.price for line in steps.cart.body.lines) }}"}',
        """
    kind: python
    with: {cart: "${{ steps.cart.body }}"}
    code: |
      def main(cart):
          return sum(line["qty"] * line["price"] for line in cart["lines"])""",
        """
    kind: javascript
    with: {cart: "${{ steps.cart.body }}"}
    code: |
      function main({cart}) { return cart.lines.reduce((sum, l) => sum + l.qty * l.price, 0) }""",
    ],
)
async def test_several_fields_of_list_items_are_renamed_at_once(server, reader):
    def cart(request):
        n = int(request.query["n"])
        return {"lines": [{"quantity": n, "unitPrice": 2.5}, {"quantity": 1, "unitPrice": n * 7}]}

    server.on("GET", "/cart", cart)
    text = f"""
inputs: {{n: {{type: integer}}}}
steps:
  cart: {{kind: http, url: "{server.url}/cart?n=${{{{ inputs.n }}}}"}}
  total: {reader}
outputs: {{total: "${{{{ steps.total }}}}"}}
"""
    done = await repaired(text, [({"n": n}, {"total": n * 9.5}) for n in (2, 3, 5)])

    assert await done.outputs(n=10) == {"total": 95}


@pytest.mark.parametrize(
    ("test", "old", "new"),
    [
        ("== 'paid'", ["paid", "open"], ["PAID", "OPEN"]),
        ("== 'paid'", ["paid", "open"], ["settled", "open"]),
        ("", [True, False], ["true", "false"]),
        (
            "[0].ok",
            [[{"ok": True}], [{"ok": False}]],
            [{"items": [{"ok": n}]} for n in (True, False)],
        ),
    ],
)
async def test_a_value_in_a_new_spelling_keeps_its_old_one_though_no_case_has_that(
    server, test, old, new
):
    def answer(request):
        n = int(float(request.query["n"]))
        return {"state": (new if n >= 100 else old)[n % 2]}

    server.on("GET", "/", answer)
    text = f"""
    inputs: {{n: {{type: integer}}}}
    steps:
      bill: {{kind: http, url: "{server.url}/?n=${{{{ inputs.n }}}}"}}
      route: {{kind: switch, cases: {{ship: "steps.bill.body.state{test}"}}}}
    outputs: {{route: "${{{{ steps.route }}}}"}}
    """
    routes = ["ship", "else"]
    done = await repaired(text, [({"n": n}, {"route": routes[n % 2]}) for n in range(100, 106)])

    assert [(await done.outputs(n=n))["route"] for n in (0, 1, 110, 111)] == routes * 2


@pytest.mark.parametrize("effects", [False, True])
async def test_a_tool_that_only_reads_is_not_taken_for_an_effect(effects):
    @mendflow.tool(effect="read")
    def get_order(order: int) -> dict:
        return {"amount" if order >= 100 else "total": total_of(order)}

    text = """
    inputs: {order: {type: integer}}
    steps:
      order: {kind: tool, use: get_order, with: {order: "${{ inputs.order }}"}}
    outputs: {total: "${{ steps.order.total }}"}
    """
    provided = {"tools": [get_order]}
    done = await repaired(text, orders(1, 4, 102, 105), effects=effects, provided=provided)

    assert await done.outputs(order=103) == {"total": 37.5}
    assert done.report.may_promote_itself


@pytest.mark.parametrize(
    "signed",
    [
        '\n    headers: {Authorization: "Bearer ${{ secrets.SHOP }}"}',
        '\n    query: {key: "${{ secrets.SHOP }}"}',
        "?key=${{ secrets.SHOP }}",
    ],
)
async def test_a_recorded_read_that_used_a_secret_is_not_made_again(server, signed):
    shop(server, CHANGES["renamed"])
    text = DESK.replace("${{ inputs.order }}", "${{ inputs.order }}" + signed)
    cases = orders(1, 4, 9, 102, 105, 111)
    provided = {"secrets": {"SHOP": "made-up key/7"}}

    done = await repaired(text.replace("URL", server.url), cases, effects=True, provided=provided)

    assert done.report.patch, done.report.reason
    assert len(server.sent("GET")) == len(cases)
    assert [case.after for case in done.report.cases[:3]] == ["passed"] * 3


@pytest.mark.parametrize("beside", [{}, {"unit": "cent"}])
async def test_a_new_unit_is_found_though_some_cases_pass_with_it_by_luck(server, beside):
    shop(server, lambda total: {"total": round(total * 100), **beside})
    text = QUOTE.replace("  total: ${{ steps.order.body.total }}\n", "")
    cases = [
        ({"order": order}, {"route": "pay" if total_of(order) <= 100 else "else"})
        for order in (1, 4, 9, 102, 105, 107, 111, 112)
    ]
    done = await repaired(text.replace("URL", server.url), cases)

    assert await done.outputs(order=108) == await done.outputs(order=8) == {"route": "pay"}
    assert await done.outputs(order=109) == await done.outputs(order=20) == {"route": "else"}


async def test_cents_are_converted_for_every_reader_rather_than_one_limit_raised(server):
    shop(server, lambda total: {"total": round(total * 100)})
    cases = [({"order": order}, {"refunded": order <= 108}) for order in (101, 103, 108, 111)]
    done = await repaired(DESK.replace("URL", server.url), cases)

    assert done.verdict == "unproven"
    assert done.report.patch.summary == "read steps.order.body.total / 100"


async def test_a_renamed_field_far_beyond_its_old_range_is_taken_to_have_another_unit(server):
    shop(server, lambda total: {"amount": round(total * 100)})
    done = await repaired(QUOTE.replace("URL", server.url), orders(1, 4, 9, 102, 105, 111))

    assert done.verdict == "unproven"
    assert done.report.patch.summary.endswith("from body.amount / 100")


@pytest.mark.parametrize(
    ("change", "old_orders"),
    [
        (lambda total: {"total_tax": total / 5}, (1, 4, 9)),
        (lambda total: {"amount": total, "sum": total * 0.9}, (1, 4, 9)),
        (lambda total: {"amount": round(total * 100)}, ()),
        (lambda total: {"total": str(round(total * 100))}, (1, 4, 9)),
    ],
    ids=["another quantity", "two that fit", "perhaps in cents", "as text and in cents"],
)
async def test_a_doubtful_successor_is_not_verified_with_no_expectation(server, change, old_orders):
    shop(server, change)
    # The last order has the new shape, and passes because its total is never read.
    text = DESK.partition("checks:")[0].replace("${{ 0 <", "${{ inputs.order != 150 and 0 <")
    cases = orders(*old_orders, 102, 105, 111, 150)
    budget = RepairBudget(live_calls=0)

    done = await repaired(text.replace("URL", server.url), cases, budget=budget)

    assert done.verdict in ("unproven", "unrepaired")


@pytest.mark.parametrize("change", ["renamed", "moved", "in cents"])
async def test_a_field_that_an_earlier_repair_reshapes_is_found_again(server, change):
    shop(server, CHANGES[change])
    reshape = "{**output, 'body': {**output.body, 'total': float(output.body.total)}}"
    text = QUOTE.replace("  route:\n", f'    reshape: "${{{{ {reshape} }}}}"\n  route:\n')
    done = await repaired(text.replace("URL", server.url), orders(1, 4, 9, 102, 105, 111))

    assert await done.outputs(order=103) == await done.outputs(order=3)
    diagnosis = done.report.diagnosis
    assert (diagnosis.step, diagnosis.cause) == ("order", "interface_mismatch")


async def test_a_model_is_not_blamed_for_another_part_of_the_condition_that_reads_it(server):
    shop(server, CHANGES["as text"])
    text = QUOTE.replace("${{ 0 <", "${{ steps.wish == 'refund' and 0 <").replace(
        "  route:\n", "  wish: {kind: llm, model: openai/any, prompt: What is wanted}\n  route:\n"
    )
    provided = {"chat": ScriptedChat("refund")}
    done = await repaired(text.replace("URL", server.url), orders(102, 105), provided=provided)

    assert done.report.diagnosis.step in ("order", "route")
    assert done.report.diagnosis.cause == "interface_mismatch"
