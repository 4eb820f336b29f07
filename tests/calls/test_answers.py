import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.engine.steps.answers import as_object_schema, parse_answer, split_reasoning
from mendflow.model.failures import StepError
from mendflow.model.schemas import violations

OBJECT = {"type": "object", "required": ["a"]}
NUMBERS = {"type": "array", "items": {"type": "number"}}
LABEL = {"enum": ["refund", "other"]}
DRESSINGS = [
    "{}",
    "```json\n{}\n```",
    "```\r\n{}\r\n```",
    "```json {}```",
    "Here's the answer [1]:\n{}\nAnything else?",
    "With {{braces}} before it: {}",
    '<think>maybe [0.2, 0.8] or {{"a": 0}}</think>{}',
    'maybe {{"a": 0}}</think>\n```json\n{}\n```',
    '<think>an open {{"a": "</think>{}',
]

awkward = st.lists(
    st.sampled_from(["```", "\n", "</think>", "<think>", '"', "\\", "{", "}", "[", "]", "你", " "])
).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | awkward,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward, inner, max_size=3),
    max_leaves=8,
)


def read(text, schema):
    return parse_answer(split_reasoning(text, expect_json=True).answer, schema)


@given(values, st.sampled_from(DRESSINGS), st.sampled_from([None, 2]))
def test_an_object_comes_out_unchanged_however_it_is_dressed(value, dressing, indent):
    text = dressing.format(json.dumps({"a": value}, indent=indent))
    assert read(text, OBJECT) == {"a": value}


@given(values, st.data())
def test_no_part_of_a_cut_object_is_accepted(value, data):
    whole = json.dumps({"a": {"a": value}, "b": [{"a": 2}]})
    with pytest.raises(StepError, match="no complete JSON"):
        parse_answer("Sure: " + whole[: data.draw(st.integers(1, len(whole) - 1))], OBJECT)


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        ("[1, 2]", NUMBERS, [1, 2]),
        ('{"value": [1, 2]}', NUMBERS, [1, 2]),
        ("They are [1, 2].", NUMBERS, [1, 2]),
        ('"refund"', LABEL, "refund"),
        ("refund\n", LABEL, "refund"),
        ('{"value": "refund"}', LABEL, "refund"),
        ("```json\nfalse\n```", {"type": "boolean"}, False),
        ("null", {"type": ["string", "null"]}, None),
        ('{"value": 1}', {"type": "object"}, {"value": 1}),
        ('Not {"a": 0} but\n```json\n{"a": 1}\n```', OBJECT, {"a": 1}),
    ],
)
def test_values_of_any_type_are_read(text, schema, value):
    assert read(text, schema) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"b": {"a": 1}}', "a is required"),
        ('[{"a": 1}]', "must be of type"),
        ('{"a": 1} or {"a": 2}', "several different"),
        ('{"a": NaN}', "no complete JSON"),
        ("{'b': {\"a\": 1}}", "no complete JSON"),
        ("I cannot say.", "no complete JSON"),
    ],
)
def test_a_doubtful_answer_is_refused_and_may_be_retried(text, cause):
    with pytest.raises(StepError, match=cause) as caught:
        read(text, OBJECT)
    assert (caught.value.failure.type, caught.value.failure.retryable) == ("schema", True)


def test_reasoning_is_set_apart():
    assert split_reasoning("<think>hm</think>\nYes.", expect_json=False) == ("Yes.", "hm")
    assert split_reasoning('<think>{"a": 0}', expect_json=True) == (None, '{"a": 0}')


def test_a_plain_answer_may_talk_about_the_tags():
    text = "Models put it between <think> and </think>."
    assert split_reasoning(text, expect_json=False) == (text, None)


def test_a_wrapped_schema_keeps_its_references():
    tree = {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/leaf"}]}}
    wrapped = as_object_schema(tree | {"$defs": {"leaf": {"type": "integer"}}})
    assert violations(wrapped, {"value": [1, [2]]}) == []
    assert violations(wrapped, {"value": [1, ["x"]]})


@pytest.mark.parametrize(
    "piece", ["{", "[", '{"', '\\"', "`", " ", "[ ", "{x}", "</think>", "```\n"]
)
def test_a_long_degenerate_reply_is_refused(piece):
    with pytest.raises(StepError):
        read("so {" + piece * 100_000, OBJECT)
