"""The planner as a library: small libraries, goals in words, and cases."""

import json
from functools import partial
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mendflow
from benchmarks.planning import generated, mishaps, turning_bad
from mendflow.engine.trial import run_trial
from mendflow.formats.cases import Case
from mendflow.local import new_task, result_of, run_task
from mendflow.model.library import FULL_LIFE, Life
from mendflow.model.plans import PlanBudget
from mendflow.planning import agent_of_tool, agent_of_workflow, life, plan
from mendflow.planning.bench import UNKNOWN, Bench
from mendflow.planning.catalogue import Entry
from tests.support.mocks import ScriptedChat
from tests.support.running import runtime_with, workflow_of

read = mendflow.tool(effect="read")
# Counted in trials, so that a slow machine finds what a fast one does.
BUDGET = PlanBudget(seconds=600, probes=3000)


@read
def orders_of(customer: str) -> list[int]:
    """List a customer's orders."""
    return [len(customer), 2 * len(customer)]


@read
def order_total(order: int) -> float:
    """Look up the total of an order."""
    return order * 10.0


@read
def add_up(amounts: list[float]) -> float:
    """Add amounts up."""
    return sum(amounts)


@read
def discount_of(customer: str) -> float:
    """Look up a customer's discount."""
    return len(customer) / 100


@read
def apply_discount(total: float, discount: float) -> float:
    """Apply a discount to a total."""
    return round(total * (1 - discount), 2)


@read
def scale(total: float, factor: float) -> float:
    """Multiply a total by a factor."""
    return total * factor


@mendflow.tool(effect="write")
def charge(total: float) -> str:
    """Charge the total to the card."""
    raise AssertionError("planning made an effect")


SHOP = [orders_of, order_total, add_up, discount_of, apply_discount, scale, charge]
DUE = (
    "List the customer's orders, look up the total of each, add them up, "
    "and apply the customer's discount."
)
CASES = [({"customer": "Ada"}, {"due": 87.3}), ({"customer": "Grace"}, {"due": 142.5})]


async def planned(goal, cases, tools=SHOP, then=None, **options):
    async with runtime_with(tools=tools) as runtime:
        agents, trials = (
            map(agent_of_tool, runtime.tools.values()),
            partial(run_trial, runtime=runtime),
        )
        given = [Case(inputs, expected, "a case") for inputs, expected in cases]
        made = await plan(goal, agents, trials, cases=given, **{"budget": BUDGET} | options)
        if then is None:
            return made
        return made, result_of(
            await run_task(made.workflow, new_task(made.workflow, then), runtime)
        )


async def test_a_plan_maps_over_a_list_and_joins_independent_parts():
    made, result = await planned(DUE, CASES, then={"customer": "Barbara"})
    assert (made.verdict, result.outputs) == ("verified", {"due": 195.3})
    steps = made.workflow.steps
    assert [step.kind for step in steps.values()].count("map") == 1
    assert all(step.after is None for step in steps.values())


async def test_a_value_in_the_goal_becomes_an_argument():
    cases = [({"order": 2}, {"result": 60.0})]
    goal = "Look up the total of the order, then multiply it by a factor of 3."
    made, result = await planned(goal, cases, then={"order": 5})
    assert (made.uses, result.outputs) == (["order_total", "scale"], {"result": 150.0})


async def test_an_effect_is_planned_but_never_made():
    goal = "Look up the total of the order, then charge the total to the card."
    made = await planned(goal, [({"order": 2}, {"total": 20.0})])
    assert (made.uses, made.effects, made.verdict) == (
        ["order_total", "charge"],
        ["charge"],
        "unproven",
    )


async def test_an_unreachable_goal_names_the_missing_piece():
    made = await planned(DUE, CASES, [one for one in SHOP if one is not discount_of])
    assert made.verdict == "unrepaired"
    assert "discount" in made.reason


async def test_a_model_splits_a_goal_whose_words_lead_nowhere():
    def step(agent, **arguments):
        listed = [{"name": name, "value": value} for name, value in arguments.items()]
        return {"does": "", "agent": agent, "arguments": listed}

    chat = ScriptedChat(json.dumps({"steps": [step("order_total"), step("scale", factor="4")]}))
    goal = "Wie viel kostet das 4 Mal?"
    made, result = await planned(
        goal, [({"order": 2}, None)], then={"order": 1}, chat=chat, model="m"
    )
    assert (made.uses, list(result.outputs.values())) == (["order_total", "scale"], [40.0])


async def attempted(problem_and_shelf, **options):
    async with runtime_with() as runtime:
        return await generated.attempt(*problem_and_shelf, runtime, budget=BUDGET, **options)


@pytest.mark.parametrize("hypothesis", mishaps.KINDS)
async def test_each_hypothesis_solves_a_problem_that_the_others_cannot(hypothesis):
    problem = mishaps.generate(hypothesis, 50, 1)
    alone = await attempted(problem, hypotheses={hypothesis})
    others = await attempted(problem, hypotheses=mishaps.KINDS.keys() - {hypothesis})
    assert (alone.rank, alone.plan.hypotheses, others.rank) == (1, [hypothesis], None)


@pytest.mark.parametrize("style", generated.STYLES)
@pytest.mark.parametrize("band", ["linear 7-12", "nested 3-4"])
async def test_generated_problems_are_solved_for_unseen_cases(style, band):
    assert (await attempted(generated.generate(style, band, 50, 0))).rank == 1


@given(st.lists(st.sampled_from(sorted(life.WEIGHTS)), max_size=60))
def test_a_life_stays_in_bounds_and_rests_only_at_zero(outcomes):
    now = Life()
    for at, outcome in enumerate(outcomes):
        now = life.after(now, {outcome: 1}, at, rest_seconds=5)
        assert 0 <= now.value <= FULL_LIFE
        assert (now.rests_until is not None) == (now.value == 0)


def test_choices_follow_life_times_compatibility():
    random, options = Random(0), {"well": (90, 1), "ailing": (10, 1), "unfit": (100, 0)}
    picks = [life.pick(options, random) for _ in range(1000)]
    assert (860 < picks.count("well") < 940, picks.count("unfit")) == (True, 0)


def test_traffic_leaves_a_failing_agent_and_returns_by_itself():
    before, during, after = turning_bad.shares(0, by_life=True).values()
    assert (before > 0.4, during < 0.05, after > 0.3) == (True, True, True)


@pytest.mark.parametrize(("usd", "requests"), [(None, 3), (0.5, 1)])
async def test_the_model_is_asked_no_more_once_the_money_is_spent(usd, requests):
    def vaguer(request):
        part = {"does": f"Xyzzy{'y' * len(chat.requests)}", "agent": "", "arguments": []}
        return json.dumps({"steps": [part]})

    chat = ScriptedChat(vaguer, vaguer, vaguer, price=1.0)
    budget = BUDGET.model_copy(update={"usd": usd})
    made = await planned("Plugh.", [], chat=chat, model="m", budget=budget)
    assert len(chat.requests) == requests
    assert made.usage.usd == made.usage.tokens > 0


@pytest.mark.parametrize(("usd", "tried"), [(None, 3), (0.5, 1)])
async def test_agents_that_ask_a_model_are_tried_no_more_once_the_money_is_spent(usd, tried):
    text = """
    inputs: {text: {type: string}}
    steps:
      say: {kind: llm, model: m, prompt: "${{ inputs.text }}"}
    outputs: {said: "${{ steps.say }}"}
    """
    agent = Entry(agent_of_workflow(workflow_of(text, "say"), {}, {}))
    chat = ScriptedChat("a", "b", "c", price=1.0)
    async with runtime_with(called={"say": text}, chat=chat) as runtime:
        bench = Bench([], partial(run_trial, runtime=runtime), PlanBudget(usd=usd))
        answers = [await bench.ask(agent, [{"text": word}]) for word in ("x", "y", "z")]
    assert len(chat.requests) == 3 - answers.count([UNKNOWN]) == tried
