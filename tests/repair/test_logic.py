"""Each test breaks a healthy workflow, and holds the patch to cases that the repair never saw."""

import pytest

from mendflow.model.repair import RepairBudget
from tests.repair.repairing import repaired
from tests.support.running import run_yaml, workflow_of

CHECKOUT = """
goal: Orders of at least 50 ship free, as do a gold member's. Tax is 19%.
inputs:
  price: {type: number}
  qty: {type: integer}
  tier: {type: string}
steps:
  net: {kind: set, value: "${{ inputs.price * inputs.qty }}"}
  route:
    kind: switch
    cases:
      free: steps.net >= 50 or inputs.tier.strip().lower() == 'gold'
  waived: {kind: set, after: [route.free], value: 0}
  charged: {kind: set, after: [route.else], value: 4.95}
  shipping:
    kind: set
    after: {any: [waived, charged]}
    value: ${{ first(steps.waived, steps.charged) }}
outputs:
  shipping: ${{ steps.shipping }}
  total: ${{ round(steps.net * 1.19 + steps.shipping, 2) }}
"""
BASKETS = [
    {"price": price, "qty": qty, "tier": tier}
    for price, qty, tier in [
        (25, 2, "basic"), (12.5, 3, "basic"), (9.99, 2, "gold"), (80, 1, "basic"), (7, 4, "Gold "),
        (16, 3, "silver"), (30, 3, "silver"), (3.2, 5, "GOLD"), (50, 1, "silver"), (11, 2, "basic"),
        (49.9, 1, "basic"), (10, 5, "silver"), (2, 7, " gold"), (120, 2, "gold"),
    ]
]  # fmt: skip
PYTHON = """
inputs: {scores: {type: array}}
steps:
  stats:
    kind: python
    with: {scores: "${{ inputs.scores }}"}
    code: |
      def main(scores):
          total = 0
          for position in range(len(scores)):  # every score counts
              total += scores[position]
          best = max(scores)
          return {"mean": round(total / len(scores), 2), "best": best}
outputs: {stats: "${{ steps.stats }}"}
"""
JAVASCRIPT = """
inputs: {scores: {type: array}}
steps:
  stats:
    kind: javascript
    with: {scores: "${{ inputs.scores }}"}
    code: |
      function main(args) {
        let total = 0;
        for (let i = 0; i < args.scores.length; i++) total += args.scores[i];
        return total * 2;
      }
  line:
    kind: template
    with: {sum: "${{ steps.stats }}", count: "${{ len(inputs.scores) }}"}
    template: "{{ sum }} points from {{ count }} games"
outputs: {stats: "${{ steps.stats }}", line: "${{ steps.line }}"}
"""
LOOP = """
inputs: {scores: {type: array}}
steps:
  walk:
    kind: loop
    state: {at: 0, sum: 0}
    steps:
      score: {kind: set, value: "${{ inputs.scores[state.at] }}"}
    next:
      at: ${{ state.at + 1 }}
      sum: ${{ state.sum + steps.score }}
    until: state.at >= len(inputs.scores)
    max: 20
  doubled:
    kind: map
    over: ${{ inputs.scores }}
    steps:
      twice: {kind: set, value: "${{ item * 2 }}"}
outputs: {sum: "${{ steps.walk.sum }}", doubled: "${{ steps.doubled }}"}
"""
SCORES = [
    {"scores": s}
    for s in ([13, 5, 9], [40, 2], [7, 7, 1, 30], [11], [8, 60, 3], [4, 9, 9, 2, 17], [90, 1])
]
PROFILE = """
goal: Greet a user, by nickname if there is one, and apply any coupon.
inputs: {user: {type: object}}
steps: {}
outputs:
  name: ${{ inputs.user.nick or inputs.user.name }}
  due: ${{ inputs.user.cart - inputs.user.get('coupon', 0) }}
"""
USERS = [
    {
        "user": {"name": f"User {n}", "nick": f"u {n}" if n % 3 else None, "cart": 20 + n}
        | ({"coupon": n} if n % 2 else {})
    }
    for n in range(1, 13)
]
SLIPS = {
    "a boundary": (CHECKOUT, BASKETS, ">= 50", "> 50"),
    "a flipped comparison": (CHECKOUT, BASKETS, ">= 50", "< 50"),
    "a threshold that the goal gives": (CHECKOUT, BASKETS, ">= 50", ">= 75"),
    "and for or": (CHECKOUT, BASKETS, "50 or", "50 and"),
    "a misspelt text": (CHECKOUT, BASKETS, "== 'gold'", "== 'glod'"),
    "text in another form": (CHECKOUT, BASKETS, ".strip().lower()", ""),
    "a rate": (CHECKOUT, BASKETS, "* 1.19", "* 1.07"),
    "a constant that only the data gives": (CHECKOUT, BASKETS, "4.95", "3.5"),
    "a factor left out": (CHECKOUT, BASKETS, " * inputs.qty", ""),
    "the wrong value": (CHECKOUT, BASKETS, "round(steps.net", "round(inputs.price"),
    "the wrong edge": (CHECKOUT, BASKETS, "[route.else]", "[route.free]"),
    "a join that needs both": (CHECKOUT, BASKETS, "{any: [waived, charged]}", "[waived, charged]"),
    "a range in Python": (PYTHON, SCORES, "range(len(scores))", "range(len(scores) - 1)"),
    "a function in Python": (PYTHON, SCORES, "max(", "min("),
    "an assignment in Python": (PYTHON, SCORES, "total +=", "total ="),
    "a start in JavaScript": (JAVASCRIPT, SCORES, "i = 0", "i = 1"),
    "a variable in a template": (JAVASCRIPT, SCORES, "{{ count }}", "{{ sum }}"),
    "too few rounds": (LOOP, SCORES, "max: 20", "max: 2"),
    "a round too many": (LOOP, SCORES, "at >= len", "at > len"),
    "state that stands still": (LOOP, SCORES, "      at: ${{ state.at + 1 }}\n", ""),
    "state that is overwritten": (LOOP, SCORES, "state.sum + steps.score", "steps.score"),
    "an operator in a map": (LOOP, SCORES, "item * 2", "item + 2"),
    "an optional key": (PROFILE, USERS, ".get('coupon', 0)", ".coupon"),
    "a null": (PROFILE, USERS, " or inputs.user.name", ""),
}  # fmt: skip


async def labelled(healthy, inputs):
    return [(one, (await run_yaml(healthy, one)).outputs) for one in inputs]


@pytest.mark.parametrize("slip", SLIPS)
async def test_a_slip_is_repaired_so_that_unseen_cases_pass(slip):
    healthy, inputs, right, wrong = SLIPS[slip]
    assert healthy.count(right) == 1
    cases = await labelled(healthy, inputs)
    seen = len(cases) * 3 // 4
    done = await repaired(healthy.replace(right, wrong), cases[:seen])

    for unseen, expected in cases[seen:]:
        assert await done.outputs(**unseen) == expected
    assert len(done.added) == 1


async def test_two_faults_are_repaired_one_after_another():
    broken = CHECKOUT.replace("50 or", "50 and").replace("* 1.19", "* 1.9")
    done = await repaired(broken, await labelled(CHECKOUT, BASKETS))

    assert done.verdict == "verified"
    assert workflow_of(done.text) == workflow_of(CHECKOUT)


async def test_a_bound_that_the_cases_do_not_fix_is_unproven():
    text = """
    inputs: {age: {type: integer}}
    steps: {}
    outputs: {allowed: "${{ inputs.age >= 900 }}"}
    """
    ages = (2, 5, 11, 60, 75, 80)
    done = await repaired(text, [({"age": age}, {"allowed": age >= 18}) for age in ages])

    assert done.verdict == "unproven"


async def test_one_case_is_not_enough_to_fit_a_constant_to():
    cases = await labelled(CHECKOUT.replace("4.95", "3.37"), BASKETS[:2])
    done = await repaired(CHECKOUT, cases, budget=RepairBudget(faults=1))

    assert done.verdict != "verified"


async def test_cases_beyond_those_searched_are_proof_that_the_patch_never_saw():
    baskets = [{"price": 3 + n, "qty": 2, "tier": "basic"} for n in range(30)]
    done = await repaired(CHECKOUT.replace("* 1.19", "* 1.9"), await labelled(CHECKOUT, baskets))

    assert done.verdict == "verified"
    assert {case.after for case in done.report.cases if case.unseen} == {"passed"}


async def test_the_part_of_the_last_version_that_broke_it_is_undone():
    previous = PYTHON.replace("max(scores)", "sorted(scores)[len(scores) // 2] ** 2 % 7")
    current = PYTHON.replace("outputs: {", "outputs: {count: '${{ len(inputs.scores) }}', ")
    cases = await labelled(previous, SCORES)
    done = await repaired(current, cases, previous=workflow_of(previous))

    assert await done.outputs(scores=[3]) == {"count": 1, "stats": {"mean": 3, "best": 2}}


async def test_garbled_text_gets_a_step_that_cleans_it(server):
    names = ["Zoë", "José", "Müller", "Åsa"]
    server.on("GET", "/", lambda r: {"name": names[int(r.query["n"])].encode().decode("cp1252")})
    text = f"""
    inputs: {{n: {{type: integer}}}}
    steps:
      user: {{kind: http, url: "{server.url}/?n=${{{{ inputs.n }}}}"}}
    outputs: {{name: "${{{{ steps.user.body.name }}}}"}}
    """
    done = await repaired(text, [({"n": n}, {"name": names[n]}) for n in range(3)])

    assert await done.outputs(n=3) == {"name": "Åsa"}
