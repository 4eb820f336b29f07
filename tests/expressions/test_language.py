import ast
import copy
import json
import os
import subprocess
import sys

import pytest

from mendflow.model.expressions import (
    ExpressionError,
    Namespace,
    Reference,
    Skipped,
    compile_expression,
)

SECRET = "sk-live-0123456789abcdef"


class Steps(Namespace):
    def __init__(self, **values):
        self.values = values

    def lookup(self, name):
        if name not in self.values:
            raise Skipped(name)
        if isinstance(self.values[name], Exception):
            raise self.values[name]
        return self.values[name]


INPUTS = {"items": [3, 1, 2], "name": "Ada", "from": "x", "none": None, "by": {"a": 2, "b": 5}}
NAMES = {
    "inputs": INPUTS,
    "steps": Steps(order={"body": {"total": 12.5, "__typename": "Order"}}, token=SECRET),
    "secrets": Steps(KEY=SECRET, LONG=SECRET * 20),
}


def evaluate(source, names=NAMES):
    return compile_expression(source).evaluate(names)


def refusal(source):
    with pytest.raises(ExpressionError) as raised:
        evaluate(source)
    return raised.value


EXAMPLES = {
    "inputs.items": [3, 1, 2],
    "inputs.by.items()": [["a", 2], ["b", 5]],
    "inputs['from']": "x",
    "inputs.get('absent', 4)": 4,
    "steps['order'].body.__typename": "Order",
    "[true, false, null, inputs.none is null]": [True, False, None, True],
    "0 < steps.order.body.total <= 100": True,
    "inputs.name\n  .upper()\n  + '!'  # loudly": "ADA!",
    "[*inputs.items, *'a']": [3, 1, 2, "a"],
    "{**inputs.by, 1: (2,), None: range(2)}": {"a": 2, "b": 5, "1": [2], "null": [0, 1]},
    "(x for x in inputs.items)": [3, 1, 2],
    "[(x + n for x in [1]) for n in [1, 2]]": [[2], [3]],
    "[steps for steps in inputs.items]": [3, 1, 2],
    "[max for max in inputs.items]": [3, 1, 2],
    "max(inputs.by, key=inputs.by.get)": "b",
    "sorted(['b', 'A'], key=str.lower, reverse=True)": ["b", "A"],
    "map(int, filter(None, '1,,2'.split(',')))": [1, 2],
    "inputs.by.keys() - {'a'}": ["b"],
    "inputs.by.keys() == {'b', 'a'}": True,
    "{'b', 2, None, 'a', 1.5}": [None, 1.5, 2, "a", "b"],
    "any(1 / x for x in [1, 0])": True,
    "isinstance(1.5, int | float) and isinstance({1}, set)": True,
    "min([float('inf'), 2])": 2,
    "f'{inputs.name!r:>7}|{steps.order.body.total:.2f}'": "  'Ada'|12.50",
    "'{} {n:{w}}'.format('a', n=1, w=3)": "a   1",
    "'%(a)03d%%' % inputs.by": "002%",
    "to_json({'é': (1, None)})": '{"é": [1, null]}',
    "from_json('{\"a\": [1.5]}').a": [1.5],
    "[floor(-1.5), ceil(1.2)]": [-2, 2],
    r"'\d'": "\\d",
    "first(steps.skipped.x, steps.order.body.total, 1 / 0)": 12.5,
    "first(inputs.none, 1)": None,
    "first(steps.skipped)": None,
    "first(sum(steps.skipped for _ in [1]), 7)": 7,
}


@pytest.mark.parametrize(("source", "expected"), EXAMPLES.items(), ids=list(EXAMPLES))
def test_an_expression_gives_its_json_value_and_changes_nothing(source, expected):
    before = copy.deepcopy(INPUTS)
    assert repr(evaluate(source)) == repr(expected)
    assert before == INPUTS


@pytest.mark.parametrize(
    ("source", "problem", "advice"),
    [
        ("", "syntax", "empty"),
        ("inputs.from", "syntax", "['from']"),
        ("a && b", "syntax", "`and`"),
        ("a ? b : c", "syntax", "if condition else"),
        ("1)\n+ (2", "syntax", "not a valid"),
        ("a\0", "syntax", ""),
        ("steps", "syntax", "steps.<name>"),
        ("steps[inputs.name]", "syntax", "written out"),
        ("secrets.get('A')", "syntax", "secrets.<name>"),
        ("[errors for errors in errors]", "syntax", "errors.<name>"),
        ("().__class__", "syntax", "['__class__']"),
        ("__import__('os')", "name", "no function"),
        ("lenn(a)", "name", "did you mean 'len'?"),
        ("a.append(1)", "name", "items + [item]"),
        ("json.loads(a)", "name", "from_json"),
        ("len", "name", "is a function"),
        ("lambda: 1", "syntax", "key="),
        ("[f(1) for f in a]", "syntax", "cannot be called"),
        ("(a := 1)", "syntax", "`set` step"),
        ("[1 for a.b in c]", "syntax", "plain name"),
        ("b'a'", "syntax", "not a JSON value"),
        ("a is 1", "syntax", "`==`"),
        ("first(*a)", "syntax", "one by one"),
    ],
)
def test_what_is_not_in_the_language_is_refused_when_compiled(source, problem, advice):
    with pytest.raises(ExpressionError) as raised:
        compile_expression(source)
    assert raised.value.details["problem"] == problem
    assert advice in raised.value.message


@pytest.mark.parametrize(
    ("source", "details", "advice"),
    [
        (
            "steps.order.body.totl + 1",
            {"problem": "missing_key", "of": "steps.order.body", "key": "totl"},
            "(it has 'total', '__typename'); did you mean 'total'?",
        ),
        ("inputs.by[inputs.name]", {"problem": "missing_key", "key": "Ada"}, ".get('Ada')"),
        ("first(inputs.absent, 1)", {"problem": "missing_key"}, "absent"),
        ("inputs.items[3]", {"problem": "index", "of": "inputs.items", "key": 3}, "length is 3"),
        ("inputs.none.a", {"problem": "type", "of": "inputs.none", "key": "a"}, "is None"),
        ("inputs.items.length", {"problem": "type"}, "len(inputs.items)"),
        ("inputs.name + 1", {"problem": "type", "types": ["str", "int"]}, "`int()`"),
        ("inputs.name < 1", {"problem": "type", "types": ["str", "int"]}, "`int()`"),
        ("inputs.items.upper()", {"problem": "type", "types": ["list"]}, "upper"),
        ("[a for a, b in inputs.by]", {"problem": "type"}, ".items()"),
        ("int(inputs.name)", {"problem": "value"}, "'Ada'"),
        ("max([])", {"problem": "value"}, "default="),
        ("1 % 0", {"problem": "zero_division"}, "divisor"),
        ("input.name", {"problem": "name"}, "did you mean 'inputs'?"),
        ("[1e308 * 10]", {"problem": "value"}, "infinity"),
        ("from_json('[1e999]')", {"problem": "value"}, "from_json"),
        ("(-8) ** 0.5", {"problem": "value"}, "**"),
        ("{1: 0, '1': 0}", {"problem": "value"}, "two keys"),
        ("'{0.__class__}'.format(1)", {"problem": "value"}, "f-string"),
    ],
)
def test_a_failure_names_the_expression_the_cause_and_the_fix(source, details, advice):
    error = refusal(source)
    assert error.source == error.details["expression"] == source
    assert details.items() <= error.details.items()
    assert f"`{source}`" in error.message
    assert advice in error.message


@pytest.mark.parametrize(
    "source",
    [
        "int(secrets.LONG)",
        "float(secrets.KEY[:12])",
        "int(secrets.KEY.upper())",
        "[int(item) for item in [secrets.KEY[:12]]]",
        "inputs[secrets.KEY[:12]]",
        "inputs[steps.token[:12]]",
        "[inputs[k] for k in [secrets.KEY[:12]]]",
        "inputs[secrets.LONG]",
        "[].index(secrets.KEY[:12])",
        "from_json(secrets.KEY[:12])",
        "format(1, secrets.KEY[:12])",
    ],
)
def test_an_error_shows_no_piece_of_a_secret(source):
    error = refusal(source)
    assert "sk-live" not in (error.message + json.dumps(error.details)).lower()


@pytest.mark.parametrize("error", [Skipped("x"), KeyError("x"), TypeError(), StopIteration()])
@pytest.mark.parametrize(
    "source", ["steps.x.y", "any(steps.x for _ in [1])", "sorted([1], key=lambda _: steps.x)"]
)
def test_a_namespaces_exception_passes_through(source, error):
    with pytest.raises(type(error)) as raised:
        evaluate(source, {"steps": Steps(x=error)})
    assert raised.value is error


def test_first_catches_only_skips():
    with pytest.raises(KeyError):
        evaluate("first(steps.x, 1)", {"steps": Steps(x=KeyError())})


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ("steps.order.body['total']", [("steps", "order", "body", "total")]),
        ("inputs.rows[-1].name.upper()", [("inputs", "rows", -1, "name")]),
        ("inputs.items[index].id", [("inputs", "items"), ("index",)]),
        ("[item.a + n for item in item.rows]", [("item", "rows"), ("n",)]),
        ("sorted(a, key=lambda x: x.b + y) + x", [("a",), ("y",), ("x",)]),
        ("f'{a.b:{w}}' if isinstance(a.b, str) else null", [("a", "b"), ("w",)]),
    ],
)
def test_references_are_the_longest_constant_paths_of_free_names(source, paths):
    expected = tuple(Reference(root, tuple(keys)) for root, *keys in paths)
    assert compile_expression(source).references == expected


def test_the_trees_positions_are_those_of_the_source():
    expression = compile_expression("  a.b +\n    c.d ")
    operands = expression.tree.left, expression.tree.right
    assert [ast.get_source_segment(expression.source, node) for node in operands] == ["a.b", "c.d"]


def test_sets_do_not_depend_on_the_hash_seed():
    source = "[set('hello') | {1}, str({'b', 'a', 'c'}), dict(x=1, y=2, z=3).keys() ^ 'z']"
    program = (
        "from mendflow.model.expressions import compile_expression\n"
        f"print(compile_expression({source!r}).evaluate({{}}))"
    )
    for seed in "12":
        printed = subprocess.check_output(
            [sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": seed}, text=True
        )
        assert ast.literal_eval(printed) == [[1, *"ehlo"], "{'a', 'b', 'c'}", ["x", "y"]]
