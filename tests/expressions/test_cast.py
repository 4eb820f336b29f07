import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mendflow.model.expressions import ExpressionError, compile_expression


def cast(value, shape):
    return compile_expression("cast(inputs[0], inputs[1])").evaluate({"inputs": [value, shape]})


@pytest.mark.parametrize(
    ("value", "shape", "wanted"),
    [
        (3.0, "string", "3"),
        ({"b": [1, True], "a": "é"}, "string", '{"a":"é","b":[1,true]}'),
        (None, "string", None),
        (-3.9, "integer", -3),
        ("12", "integer", 12),
        ("1.5", "integer", None),
        (True, "integer", None),
        ("1.5e1", "number", 15),
        ("1e999", "number", None),
        ("True", "boolean", True),
        (1, "boolean", None),
        ('["1", "x", null]', ["integer"], [1, None]),
        ("no list", ["string"], []),
        ("[1]", {}, None),
        ({"more": 1}, {"a": {"b": "string"}, "c": []}, {"more": 1, "a": {"b": None}, "c": None}),
    ],
)
def test_values_take_the_shape(value, shape, wanted):
    assert cast(value, shape) == wanted


def test_an_unknown_shape_is_an_error():
    with pytest.raises(ExpressionError, match="does not know this shape"):
        cast(1, "int")


def nested(leaves, longest):
    def holders(inner):
        return st.lists(inner, max_size=longest) | st.dictionaries(st.sampled_from("ab"), inner)

    return st.recursive(leaves, holders, max_leaves=6)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    nested(st.none() | st.booleans() | st.integers() | st.text("1.e[]t"), 3),
    nested(st.sampled_from(["string", "integer", "number", "boolean"]), 1),
)
def test_casting_again_changes_nothing(value, shape):
    once = cast(value, shape)
    assert cast(once, shape) == once
