import asyncio
import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mendflow
from mendflow.model.base import BadInputError, MendflowError
from mendflow.model.checkpoint import Checkpoint
from mendflow.model.failures import StepError
from mendflow.optimization.rules import hard_cases_rule
from mendflow.optimization.statistics import difference, estimate, share
from tests.optimization.desk import INPUTS, SORT, TOPICS, Models, knowing, optimized, team_in
from tests.optimization.test_graph_changes import WASTEFUL


async def test_every_call_is_counted_and_unchanged_steps_are_replayed():
    result = await optimized(WASTEFUL, models=["small"])
    spent = result.found.offline
    assert spent.model_calls == len(result.chat.requests)
    assert spent.replayed_calls > spent.model_calls / 2
    assert any(one.status == "dropped" and one.cases <= 8 for one in result.found.candidates)
    assert sum(one.on_front for one in result.found.candidates) >= 1


@pytest.mark.parametrize("calls", [0, 7, 60, 130])
async def test_the_budget_of_calls_is_never_passed(calls):
    result = await optimized(WASTEFUL, models=["small"], budget={"calls": calls})
    assert result.found.offline.model_calls == len(result.chat.requests) <= calls
    assert any("budget" in text for text in (result.found.reason, *result.found.notes))


async def test_the_budget_in_money_is_never_passed_and_needs_prices():
    result = await optimized(WASTEFUL, budget={"usd": 0.005})
    assert 0.002 < result.found.offline.usd <= 0.005
    with pytest.raises(BadInputError, match="price of unlisted is unknown"):
        await optimized(SORT.replace("large", "unlisted"), budget={"usd": 1})


async def test_an_interrupted_search_goes_on_without_asking_anything_twice():
    whole, saved = await optimized(WASTEFUL, models=["small"]), []

    async def save(checkpoint):
        saved.append(checkpoint.model_dump_json())

    def interrupting(model, messages):
        if len(first.requests) == 150:
            search.cancel()
        return knowing(model, messages)

    first, options = Models(interrupting), {"models": ["small"], "concurrency": 1}
    search = asyncio.create_task(optimized(WASTEFUL, chat=first, save=save, **options))
    with pytest.raises(asyncio.CancelledError):
        await search
    resumed = await optimized(
        WASTEFUL, checkpoint=Checkpoint.model_validate_json(saved[-1]), **options
    )
    assert (resumed.text, resumed.found.offline.resumed) == (whole.text, True)
    # Only the trial that was cut short is lost.
    assert len(first.requests) + len(resumed.chat.requests) <= len(whole.chat.requests) + 4


async def test_noise_is_seldom_mistaken_for_a_gain():
    outcomes = []
    for seed in range(8):
        random = Random(seed)
        guess = lambda model, messages: random.choice(list(TOPICS.values()))  # noqa: B023, E731
        outcomes.append((await optimized(SORT, guess, seed=seed, concurrency=1)).found.outcome)
    assert outcomes.count("unchanged") >= 7


async def test_a_gain_that_the_test_cases_do_not_bear_out_changes_nothing():
    def mind(model, messages):
        """The small model knows only the 32 messages that the search asks about first."""
        prompt = messages[-1]["content"]
        if len(met) < 32:
            met.add(prompt)
        return team_in(prompt) if model == "large" or prompt in met else "unknown"

    met = set()
    found = (await optimized(SORT, mind, models=["small"])).found
    assert (found.splits.train + found.splits.validation, found.splits.test_looks) == (32, 1)
    assert (found.outcome, found.patch) == ("unchanged", None)
    assert "lost 100.0 points on the 13 test cases" in found.reason


async def test_a_metric_or_a_judge_can_say_what_is_good():
    def mind(model, messages):
        prompt = messages[-1]["content"]
        if prompt.startswith("Score"):
            return json.dumps({"reason": "It is fine.", "score": 10 * ("team of" in prompt)})
        return f"the {model} team of {team_in(prompt)}"

    def metric(inputs, outputs, expected):
        return expected["team"] in outputs["team"]

    by_metric = await optimized(SORT, mind, models=["small"], metric=metric)
    judged = await optimized(SORT, mind, models=["small"], judge="large", expects=False)
    assert (by_metric.kinds, judged.kinds) == (["model"], ["model"])
    assert judged.found.quality_from == ["judge"]
    assert 0 < judged.found.offline.judge_calls < judged.found.offline.model_calls
    with pytest.raises(BadInputError, match="gave 7; return a number from 0 to 1"):
        await optimized(SORT, metric=lambda *_: 7)


async def test_too_few_cases_and_a_model_that_is_down_are_errors():
    def down(model, messages):
        raise StepError("access_denied", "the key is wrong")

    with pytest.raises(BadInputError, match="give at least 3"):
        await optimized(SORT, count=2)
    with pytest.raises(MendflowError, match="sort: the key is wrong"):
        await optimized(SORT, down)


async def test_the_card_has_robustness_runs_and_the_spread():
    @mendflow.tool(effect="read")
    def topic(text: str) -> dict:
        return {"word": next((word for word in TOPICS if word in text), "")}

    text = (
        INPUTS
        + """steps:
  find: {kind: tool, use: topic, with: {text: "${{ inputs.text }}"}}
  sort: {kind: llm, model: large, prompt: "Team for: ${{ steps.find.word }}"}
outputs: {team: "${{ steps.sort }}"}
"""
    )
    result = await optimized(text, tools=[topic], only=["model"], models=["small"])
    after = {one.stress: one.after and one.after.mean for one in result.found.robustness}
    assert after.pop("paraphrase") is not None
    assert after == {
        "tight_budget": 0,
        "tool_failure": 0,
        "unseen_tools": 1,
        "noisy_retrieval": None,
        "drift": 1,
    }
    assert result.found.spread.after == [1, 1, 1]
    assert [(one.tool, one.calls) for one in result.card.tools] == [("topic", 13)]


@given(st.lists(st.sampled_from([0.0, 0.5, 1.0]), min_size=1, max_size=50))
def test_an_interval_holds_its_mean_and_has_a_width(scores):
    for one in (share(scores), difference([2 * score - 1 for score in scores])):
        assert -1 <= one.low <= one.mean <= one.high <= 1
        assert one.low < one.high


def test_intervals_agree_with_the_tables():
    assert share([1] * 8 + [0] * 2).low == pytest.approx(0.490, abs=0.001)
    assert estimate(range(10)).high == pytest.approx(6.666, abs=0.01)


@given(st.lists(st.tuples(st.integers(0, 50), st.booleans()), min_size=2, max_size=30))
def test_a_learned_rule_covers_every_hard_case(rows):
    hard = {at for at, (_, is_hard) in enumerate(rows) if is_hard}
    if rule := hard_cases_rule([{"size": size} for size, _ in rows], hard):
        assert all(eval(rule, {"size": rows[at][0]}) for at in hard)


def test_a_rule_is_found_where_a_size_parts_the_cases_and_only_there():
    rows = [{"size": size} for size in (1, 2, 3, 4, 30, 40)]
    assert hard_cases_rule(rows, {4, 5}) == "(size or 0) > 17"
    assert hard_cases_rule([{"size": 1}] * 6, {4, 5}) is None
