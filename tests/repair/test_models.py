"""Steps that ask a model, and the model that proposes patches. Every model here is scripted."""

import json
import re

import pytest

import mendflow
from mendflow.model.failures import StepError
from mendflow.model.repair import Experience, RepairBudget
from mendflow.model.settings import ModelSettings
from tests.repair.repairing import repaired
from tests.support.mocks import Say, ScriptedChat

ASK = """
inputs: {text: {type: string}}
steps:
  ask:
    kind: llm
    model: small
    retry: {attempts: 1}
    prompt: "Name the animal. Text: ${{ inputs.text }}"
outputs: {animal: "${{ steps.ask }}"}
"""
ANIMALS = [({"text": f"I saw a {one}"}, {"animal": one}) for one in ("cat", "dog", "owl")]
MODELS = {"large": ModelSettings()}


def prompt_of(request):
    return request.messages[-1]["content"]


def animal(request):
    found = re.search(r"saw a (\w+)", prompt_of(request))
    return found[1] if found else "unknown"


def worker(answer):
    return {"chat": ScriptedChat(answer)}


async def test_a_prompt_is_given_the_input_that_it_lacks():
    done = await repaired(ASK.replace(" ${{ inputs.text }}", ""), ANIMALS, provided=worker(animal))

    assert await done.outputs(text="I saw a fox") == {"animal": "fox"}
    assert all(case.live for case in done.report.cases)
    assert done.report.usage.tokens


async def test_a_step_whose_fields_are_read_is_given_a_schema():
    def answer(request):
        return {"name": animal(request)} if request.schema else f"It is a {animal(request)}."

    done = await repaired(
        ASK.replace("steps.ask }}", "steps.ask.name }}"), ANIMALS, provided=worker(answer)
    )

    assert await done.outputs(text="I saw a fox") == {"animal": "fox"}


@pytest.mark.parametrize(
    ("reader", "wording"),
    [("from_json(steps.ask).name", '```json\n{"name": "%s"}\n```'), ("steps.ask", " %s.\n")],
)
async def test_an_answer_in_a_loose_form_is_tidied_with_no_new_call(reader, wording):
    text = ASK.replace("steps.ask }}", reader + " }}")
    done = await repaired(text, ANIMALS, provided=worker(lambda request: wording % animal(request)))

    assert await done.outputs(text="I saw a fox") == {"animal": "fox"}
    assert not any(case.live for case in done.report.cases)


async def test_a_truncated_answer_raises_the_limit_and_leaves_the_prompt():
    def answer(request):
        return (
            Say("ca", finish_reason="length")
            if request.params["max_tokens"] < 50
            else animal(request)
        )

    text = ASK.replace("model: small", "model: small\n    params: {max_tokens: 2}")
    done = await repaired(text, ANIMALS, provided=worker(answer))

    assert done.verdict == "verified"
    assert done.added == ["params: {max_tokens: 1024}"]


async def test_a_prompt_that_overflows_is_trimmed_saying_what_is_lost():
    def answer(request):
        is_long = len(prompt_of(request)) > 2000
        return (
            StepError("context_overflow", "the prompt is too long") if is_long else animal(request)
        )

    provided = worker(answer)
    cases = [({"text": one["text"] + " and" * 3000}, expected) for one, expected in ANIMALS]
    short = "I saw a fox" + " and" * 200
    done = await repaired(ASK, [*cases, ({"text": short}, {"animal": "fox"})], provided=provided)

    assert await done.outputs(text=short) == {"animal": "fox"}
    assert prompt_of(provided["chat"].requests[-1]).endswith(short)
    assert re.search(r"inputs\.text; the rest is lost", done.report.patch.summary)


@pytest.mark.parametrize(("models", "added"), [(MODELS, ["fallbacks: [large]"]), ({}, None)])
async def test_a_model_that_is_down_falls_back_only_to_a_permitted_one(models, added):
    def answer(request):
        return (
            StepError("model_unavailable", "down") if request.model == "small" else animal(request)
        )

    done = await repaired(ASK, ANIMALS, provided=worker(answer), models=models)

    assert (done.report.patch and done.added) == added


async def test_an_agent_that_repeats_itself_is_not_given_more_turns():
    @mendflow.tool(effect="read")
    def save_note(text: str) -> str:
        return "saved"

    text = ASK.replace("kind: llm", "kind: agent\n    tools: [save_note]\n    max_turns: 3")
    provided = worker(Say(calls=[("save_note", {"text": "x"})])) | {"tools": [save_note]}
    done = await repaired(text, ANIMALS[:2], provided=provided)

    assert done.verdict == "unrepaired"
    assert "no progress" in done.report.reason
    assert done.report.attempts
    assert not any(
        "max_turns" in edit.target for one in done.report.attempts for edit in one.patch.edits
    )


async def test_a_prompt_edit_gets_no_credit_for_a_failure_that_went_by_itself():
    chat = ScriptedChat("moose", "moose", "moose", animal)
    done = await repaired(ASK, ANIMALS, provided={"chat": chat})

    assert done.verdict != "verified"


async def test_a_fault_that_recurs_in_another_workflow_is_diagnosed_better_in_fewer_trials():
    def answer(request):
        return animal(request) if request.model == "large" else "moose"

    other = ASK.replace("ask", "spot").replace("animal", "seen").replace("Name the", "Which is")
    cases = [(inputs, {"seen": expected["animal"]}) for inputs, expected in ANIMALS]
    first = await repaired(ASK, ANIMALS, provided=worker(answer), models=MODELS)
    pool = Experience.model_validate_json(
        Experience().merged(first.report.learned).model_dump_json()
    )
    cold = await repaired(other, cases, provided=worker(answer), models=MODELS)
    warm = await repaired(other, cases, provided=worker(answer), models=MODELS, experience=pool)

    assert cold.added == warm.added == ["model: large"]
    assert warm.verdict == "verified"
    assert warm.report.trials.total < cold.report.trials.total
    assert cold.report.diagnosis.cause != "knowledge_limit"
    assert (warm.report.diagnosis.step, warm.report.diagnosis.cause) == ("spot", "knowledge_limit")
    assert "cat" not in pool.model_dump_json()


INITIALS = """
inputs: {name: {type: string}}
steps:
  key: {kind: set, value: "${{ secrets.SHOP }}"}
  short: {kind: set, value: "${{ inputs.name }}", checks: [len(output) < 4]}
outputs: {short: "${{ steps.short }}"}
"""
NAMES = [
    ({"name": n}, {"short": s})
    for n, s in [("red fox", "r.f"), ("big owl", "b.o"), ("old cat", "o.c")]
]
RIGHT = "${{ '.'.join(word[0] for word in inputs.name.split()) }}"


async def advised(field, content, *, approves=True):
    edit = {
        "operator": "replace",
        "target": ["steps", "short", field],
        "content": json.dumps(content),
    }
    answers = {
        "_Proposals": {
            "fault": "it is not shortened",
            "patches": [{"summary": "shorten it", "edits": [edit]}],
        },
        "_Role": {"role": "Give the initials."},
        "_Judgement": {"why": "reviewed", "serves_role": approves, "addresses_cause": True},
    }
    chat = ScriptedChat(lambda request: answers.get(request.schema.get("title"), ""))
    provided = {"secrets": {"SHOP": "made-up-key"}}
    done = await repaired(
        INITIALS, NAMES, provided=provided, chat=chat, model="m", budget=RepairBudget(faults=1)
    )
    return done, chat


async def test_a_models_patch_is_verified_by_trials_and_its_prompt_holds_no_secret():
    done, chat = await advised("value", RIGHT)

    assert await done.outputs(name="shy elk") == {"short": "s.e"}
    sent = json.dumps([request.messages for request in chat.requests])
    assert "red fox" in sent
    assert "old cat" not in sent
    assert "made-up-key" not in sent


@pytest.mark.parametrize(
    ("field", "content", "approves", "ground"),
    [
        ("checks", [], True, "guard"),
        ("on_error", {"value": "r.f"}, True, "guard"),
        (
            "value",
            "${{ {'red fox': 'r.f', 'big owl': 'b.o', 'old cat': 'o.c'}[inputs.name] }}",
            True,
            "guard",
        ),
        ("value", "${{ steps.nowhere }}", True, "structure"),
        ("value", "${{ inputs.name }}", True, "offset"),
        ("value", "n/a", True, "semantics"),
        ("value", RIGHT, False, "semantics"),
    ],
)
async def test_a_models_patch_is_dropped_before_any_trial(field, content, approves, ground):
    done, _ = await advised(field, content, approves=approves)

    assert done.verdict == "unrepaired"
    [attempt] = [one for one in done.report.attempts if one.tactic == "ask a model"]
    assert (attempt.ground, attempt.trials) == (ground, 0)


async def test_a_model_that_answers_nonsense_changes_nothing():
    chat = ScriptedChat("I would rather not.")
    provided = {"secrets": {"SHOP": "made-up-key"}}
    done = await repaired(
        INITIALS, NAMES, provided=provided, chat=chat, model="m", budget=RepairBudget(faults=1)
    )

    assert done.verdict == "unrepaired"


async def test_a_model_that_strays_from_named_labels_is_held_to_them_by_a_schema():
    def answer(request):
        return {"value": animal(request)} if request.schema else "some creature"

    seen = ("cat", "dog") * 3
    cases = [({"text": f"{n}: I saw a {one}"}, {"animal": one}) for n, one in enumerate(seen)]
    done = await repaired(ASK, cases, provided=worker(answer))

    assert await done.outputs(text="Today I saw a dog") == {"animal": "dog"}
    assert "enum" in done.text


async def test_an_input_is_added_to_a_prompt_without_losing_the_one_that_it_has():
    text = ASK.replace("{text: {type: string}}", "{text: {type: string}, note: {type: string}}")
    cases = [({"text": "Look!", "note": inputs["text"]}, expected) for inputs, expected in ANIMALS]
    done = await repaired(text, cases, provided=worker(animal))

    assert await done.outputs(text="I saw a fox", note="") == {"animal": "fox"}
    assert await done.outputs(text="", note="I saw a hen") == {"animal": "hen"}
