from mendflow.model.failures import StepError
from tests.optimization.desk import INPUTS, SORT, is_long, optimized, team_in


def small_fails_on_long(answer):
    def mind(model, messages):
        prompt = messages[-1]["content"]
        return answer if model == "small" and is_long(prompt) else team_in(prompt)

    return mind


def needs_examples(model, messages):
    shown = {one["content"] for one in messages if one["role"] == "assistant"}
    team = team_in(messages[-1]["content"])
    return team if team in shown or model == "large" else "no idea"


async def test_a_cheaper_model_takes_over_where_it_does_as_well():
    result = await optimized(SORT, models=["small"])
    assert (result.kinds, result.steps["sort"].model) == (["model"], "small")
    assert result.found.after.usd.mean < result.found.before.usd.mean / 10


async def test_a_model_that_is_not_permitted_is_never_asked():
    result = await optimized(SORT.replace("large", "small"), needs_examples)
    assert {request.model for request in result.chat.requests} == {"small"}


async def test_demonstrations_come_from_training_cases_even_if_no_run_passes():
    result = await optimized(SORT.replace("large", "small"), needs_examples)
    found = result.found
    assert (result.kinds, found.before.quality.mean, found.after.quality.mean) == (
        ["demonstrations"],
        0,
        1,
    )
    assert found.gain.quality.low > 0.5
    shown = {one["content"] for one in result.steps["sort"].messages[:-1] if one["role"] == "user"}
    final = [r for r in result.chat.requests if {m["content"] for m in r.messages} >= shown]
    assert len(shown) == 3
    assert not shown & {request.messages[-1]["content"] for request in final}


async def test_a_cheap_model_that_fails_alone_is_taught_by_the_dear_one():
    result = await optimized(SORT, needs_examples, models=["small"])
    assert (result.kinds, result.found.after.quality.mean) == (["model", "demonstrations"], 1)


async def test_a_marker_in_a_demonstration_stays_text():
    text = SORT.replace("large", "small").replace("Team for:", "Team ${{ '${{' }} 1 / 0 }} for:")
    result = await optimized(text, needs_examples)
    assert result.found.after.quality.mean == 1


async def test_gepa_rewrites_instructions_with_the_named_model():
    def mind(model, messages):
        if model == "large":
            return "```\nName the team alone.\n```"
        team = team_in(messages[-1]["content"])
        return team if messages[0]["content"] == "Name the team alone." else f"I think {team}."

    result = await optimized(
        SORT.replace("large", "small"), mind, model="large", only=["instructions"]
    )
    assert result.steps["sort"].system == "Name the team alone."
    lesson = next(r for r in result.chat.requests if r.model == "large").messages[-1]["content"]
    assert "but should be" in lesson


async def test_a_cascade_escalates_when_the_cheap_answer_says_so():
    mind = small_fails_on_long("unsure")
    result = await optimized(SORT, mind, models=["small"], only=["cascade"])
    assert result.steps["sort_needed"].cases == {"hard": "steps.sort_first == 'unsure'"}
    assert result.found.after.quality.mean == 1
    assert result.found.after.usd.mean < 0.6 * result.found.before.usd.mean


async def test_a_cascade_escalates_when_a_check_turns_the_cheap_answer_down():
    text = SORT.replace(
        "model: large,", "model: large, retry: {attempts: 1}, checks: [\"output != '?'\"],"
    )
    result = await optimized(text, small_fails_on_long("?"), models=["small"], only=["cascade"])
    step = result.steps["sort"]
    assert (step.model, step.fallbacks, result.found.after.quality.mean) == ("small", ["large"], 1)
    assert result.card.trace.fallbacks > 0


async def test_a_router_sends_only_the_hard_inputs_to_the_dear_model():
    result = await optimized(SORT, small_fails_on_long("billing"), models=["small"])
    assert result.kinds == ["route"]
    assert "len(as_text(inputs.text)) >" in result.steps["sort"].model
    assert {one.model for one in result.card.models} == {"small", "large"}


async def test_an_optional_step_is_skipped_for_the_inputs_that_do_not_need_it():
    def mind(model, messages):
        prompt = messages[-1]["content"]
        return "unknown" if prompt.startswith("Team") and is_long(prompt) else team_in(prompt)

    text = (
        INPUTS
        + """steps:
  sort: {kind: llm, model: large, prompt: "Team for: ${{ inputs.text }}"}
  check: {kind: llm, model: large, prompt: "Is ${{ steps.sort }} right for ${{ inputs.text }}"}
outputs: {team: "${{ steps.check }}"}
"""
    )
    result = await optimized(text, mind, only=["skip"])
    assert (result.kinds, result.found.after.quality.mean) == (["skip"], 1)
    assert 1 < result.found.after.model_calls < 1.5
    assert result.card.graph.realized.shapes == 2


async def test_quality_may_be_traded_for_cost_only_as_far_as_the_objective_says():
    mind, only = small_fails_on_long("unsure"), {"models": ["small"], "only": ["model"]}
    strict = await optimized(SORT, mind, objective={"aim": "cost", "within": 0.01}, **only)
    loose = await optimized(SORT, mind, objective={"aim": "cost", "within": 0.6}, **only)
    assert (strict.kinds, loose.kinds) == ([], ["model"])


async def test_a_model_that_refuses_is_passed_over_whatever_its_words():
    def mind(model, messages):
        if model == "small":
            raise StepError("model_rejected", "the parameter `seed` is unknown")
        return team_in(messages[-1]["content"])

    assert (await optimized(SORT, mind, models=["small"])).found.outcome == "unchanged"
