import json

import mendflow
from tests.optimization.desk import INPUTS, SORT, knowing, optimized, team_in

WASTEFUL = (
    INPUTS
    + """steps:
  mood: {kind: llm, model: large, prompt: "Mood of: ${{ inputs.text }}"}
  notes: {kind: llm, model: large, prompt: "Notes on: ${{ inputs.text }}"}
  sort:
    kind: llm
    model: large
    prompt: "Team for: ${{ inputs.text }}\\nNotes: ${{ steps.notes }}"
  confirm: {kind: llm, model: large, prompt: "Confirm ${{ steps.sort }}"}
outputs: {team: "${{ steps.confirm }}"}
"""
)


async def test_what_does_not_earn_its_cost_is_pruned_and_the_report_says_what_each_step_added():
    result = await optimized(WASTEFUL)
    assert list(result.steps) == ["sort"]
    assert result.steps["sort"].prompt == "Team for: ${{ inputs.text }}"
    found = result.found
    assert (found.after.quality.mean, found.after.model_calls, found.before.model_calls) == (
        1,
        1,
        4,
    )
    assert found.gain.usd.high < 0
    adds = {one.step: one.adds.quality.mean for one in found.credit}
    assert adds == {"mood": 0, "notes": 0, "sort": 1, "confirm": 0}
    assert all(one.adds.tokens.mean > 0 for one in found.credit)
    assert all(one.adds.tokens.mean < 0 for one in found.ablations)
    assert len(found.ablations) == len(found.changes) == result.card.graph.edits == 3


async def test_a_lean_workflow_is_left_alone():
    result = await optimized(SORT)
    assert (result.found.outcome, result.found.patch) == ("unchanged", None)
    assert result.found.reason == "Nothing beats the original."


async def test_an_output_that_nothing_scores_stays_as_it_is():
    text = WASTEFUL.replace("outputs: {", 'outputs: {mood: "${{ steps.mood }}", ')

    def mind(model, messages):
        return model if messages[-1]["content"].startswith("Mood") else knowing(model, messages)

    result = await optimized(text, mind, models=["small"])
    assert (result.steps["mood"].model, result.steps["sort"].model) == ("large", "small")
    assert any("`mood`, which nothing scores" in note for note in result.found.notes)


async def test_with_no_measure_of_quality_only_changes_that_alter_no_output_are_made():
    result = await optimized(WASTEFUL, expects=False)
    assert "sort" in result.steps
    assert "mood" not in result.steps
    assert result.found.quality_from == []


async def test_a_repeated_step_is_merged_and_a_needless_wait_is_lifted():
    text = (
        INPUTS
        + """steps:
  sort: {kind: llm, model: large, prompt: "Team for: ${{ inputs.text }}"}
  again: {kind: llm, model: large, prompt: "Team for: ${{ inputs.text }}"}
  mood: {kind: llm, model: small, after: [again], prompt: "Mood of: ${{ inputs.text }}"}
outputs: {team: "${{ steps.sort }}", copy: "${{ steps['again'] }}", mood: "${{ steps.mood }}"}
"""
    )
    result = await optimized(text, only=["merge", "parallelize"])
    assert (list(result.steps), result.steps["mood"].after) == (["sort", "mood"], None)
    assert (result.found.before.calls_in_a_row, result.found.after.calls_in_a_row) == (2, 1)


async def test_two_questions_about_one_long_text_become_one_request():
    def mind(model, messages):
        prompt = messages[-1]["content"]
        if prompt.startswith("Text 1"):
            return json.dumps({"sort": team_in(prompt), "mood": "calm"})
        return team_in(prompt) if prompt.startswith("Team") else "calm"

    text = (
        INPUTS
        + """steps:
  sort: {kind: llm, model: large, prompt: "Team for: ${{ inputs.text * 20 }}"}
  mood: {kind: llm, model: large, prompt: "Mood of: ${{ inputs.text * 20 }}"}
outputs: {team: "${{ steps.sort }}", mood: "${{ steps.mood }}"}
"""
    )
    result = await optimized(text, mind, only=["merge"])
    assert list(result.steps) == ["sort_mood"]
    assert result.found.after.quality.mean == 1


async def test_a_vote_is_added_where_single_answers_are_unreliable():
    asked = set()

    def mind(model, messages):
        prompt = messages[-1]["content"]
        is_first = prompt not in asked
        asked.add(prompt)
        return "unknown" if is_first and "refund" in prompt else team_in(prompt)

    result = await optimized(SORT, mind, only=["vote"])
    assert (result.kinds, result.found.after.quality.mean) == (["vote"], 1)


async def test_a_review_is_added_where_a_second_look_corrects_the_first():
    def mind(model, messages):
        team = team_in(messages[0]["content"])
        return "unknown" if len(messages) == 1 and team == "billing" else team

    result = await optimized(SORT, mind, only=["review"])
    assert (result.kinds, result.found.after.quality.mean) == (["review"], 1)


async def test_effects_approvals_and_checks_stay_in_their_order_and_nothing_is_performed():
    made = []

    @mendflow.tool(effect="write")
    def file_ticket(team: str, note: str) -> str:
        made.append(team)
        return "filed"

    text = (
        INPUTS
        + """steps:
  safe: {kind: llm, model: large, prompt: "Safe? ${{ inputs.text }}", checks: ["len(output) > 0"]}
  mood: {kind: llm, model: large, after: [safe], prompt: "Mood of: ${{ inputs.text }}"}
  note: {kind: llm, model: large, prompt: "Note on: ${{ inputs.text }}"}
  sort: {kind: llm, model: large, after: [mood], prompt: "Team for: ${{ inputs.text }}"}
  confirm: {kind: llm, model: large, prompt: "Confirm ${{ steps.sort }}"}
  ask: {kind: approval, after: [confirm], ask: "File it?"}
  file:
    kind: tool
    use: file_ticket
    after: [ask]
    with: {team: "${{ steps.sort }}", note: "${{ steps.note }}"}
outputs: {team: "${{ steps.confirm }}"}
"""
    )
    result = await optimized(text, tools=[file_ticket])
    steps = result.steps
    assert list(steps) == ["safe", "note", "sort", "ask", "file"]
    assert [steps[name].after for name in ("sort", "ask", "file")] == [["safe"], ["sort"], ["ask"]]
    assert steps["safe"].checks == ["len(output) > 0"]
    assert made == []


async def test_steps_inside_a_map_and_a_branch_are_pruned_without_opening_the_branch():
    text = (
        INPUTS
        + """steps:
  size: {kind: switch, cases: {long: "len(inputs.text) > 60"}}
  each:
    kind: map
    over: ["${{ inputs.text }}"]
    steps:
      sort: {kind: llm, model: large, prompt: "Team for: ${{ item }}"}
      confirm: {kind: llm, model: large, prompt: "Confirm ${{ steps.sort }}"}
    output: "${{ steps.confirm }}"
  second: {kind: llm, model: large, after: [size.long], prompt: "Confirm ${{ steps.each[0] }}"}
outputs: {team: "${{ steps.each[0] }}", for_long: "${{ steps.second }}"}
"""
    )
    result = await optimized(text)
    assert result.found.after.model_calls == 1
    assert result.steps["second_passed"].after == ["size.long"]


async def test_a_guard_that_no_case_trips_is_left_alone_but_a_review_before_a_switch_is_not():
    def mind(model, messages):
        return "yes" if messages[-1]["content"].startswith("Safe") else knowing(model, messages)

    text = (
        INPUTS
        + """steps:
  safe: {kind: llm, model: large, prompt: "Safe? ${{ inputs.text }}"}
  sort: {kind: llm, model: large, prompt: "Team for: ${{ inputs.text }}"}
  confirm: {kind: llm, model: large, prompt: "Confirm ${{ steps.sort }}"}
  way: {kind: switch, cases: {refuse: "steps.safe == 'no' or steps.confirm == 'legal'"}}
  refusal: {kind: set, after: [way.refuse], value: refused}
outputs: {team: "${{ first(steps.refusal, steps.confirm) }}"}
"""
    )
    result = await optimized(text, mind, models=["small"])
    models = {name: step.model for name, step in result.steps.items() if step.kind == "llm"}
    assert models == {"safe": "large", "sort": "small"}
