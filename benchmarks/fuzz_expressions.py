"""Fuzz the expression language with atheris. Arguments go to libFuzzer.

uv run --with atheris python benchmarks/fuzz_expressions.py -max_total_time=60
"""

import json
import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["mendflow"]):
    from mendflow.model import expressions
    from mendflow.model.expressions.functions import FUNCTION_NAMES
    from mendflow.model.expressions.methods import METHOD_NAMES

INPUTS = {"n": 3, "s": "a,B é", "xs": [2, -1.5, None], "d": {"a": [1], "items": "x"}}
PRISTINE = json.dumps(INPUTS)

LEAVES = [
    *(f"inputs.{name}" for name in INPUTS),
    *["0", "1", "-1", "2.5", "1e308", "10**9", "2**70", "None", "True", "x", "[]", "{}", "()"],
    *["''", "'a'", "'%s'", "'%(a)5d'", "'{}'", "'{0!r:{1}}'", "'>9'", "'[1]'", "float('nan')"],
    *["steps.ran", "steps.skipped", "len", "str.lower", "int", "range(3)", "inputs.d.items()"],
]
OPERATORS = [*"+-*/%&|^<>", "//", "**", "<<", ">>", "==", "<=", "in", "and", "or"]
# Each `@` is a hole for another expression.
FORMS = [
    *(f"(@ {operator} @)" for operator in OPERATORS),
    *(f"{name}({holes})" for name in sorted(FUNCTION_NAMES) for holes in ("@", "@, @")),
    *(f"(@).{name}({holes})" for name in sorted(METHOD_NAMES) for holes in ("", "@", "@, @")),
    *["[@, *@]", "(@, @)", "{@, @}", "{@: @, **@}", "{@: @}", "@[@]", "@[@:@:@]", "(@).a", "(-@)"],
    *["[@ for x in @ if @]", "{@: @ for x, y in @}", "{@ for x in @}", "any(@ for x in @)"],
    *["(@ if @ else @)", 'f"{ @!r:{ @}}"', 'f"{ @}"', "sorted(@, key=lambda x: @)", "pow(@, @, @)"],
    *["max(*@, **@)", "map(lambda x: @, @)", "to_json(@, indent=@)", "(@).replace(@, @, @)"],
]


class Steps(expressions.Namespace):
    def lookup(self, name: str) -> object:
        if name != "ran":
            raise expressions.Skipped(name)
        return INPUTS


def grow(data: atheris.FuzzedDataProvider, depth: int) -> str:
    """Raw bytes seldom parse, so most inputs are read as choices in a grammar."""
    if depth == 0 or not data.ConsumeBool():
        return data.PickValueInList(LEAVES)
    start, *rest = data.PickValueInList(FORMS).split("@")
    return start + "".join(grow(data, depth - 1) + piece for piece in rest)


def check(raw: bytes) -> None:
    data = atheris.FuzzedDataProvider(raw)
    mode = data.ConsumeIntInRange(0, 7)
    source = raw[:-1].decode(errors="replace") if mode < 3 else grow(data, depth=4)
    text = [source, f"http://host/${{{{ {source} }}}}/"][mode] if mode < 2 else None
    names = {"inputs": INPUTS, "steps": Steps(), "x": 2}
    with suppress(expressions.ExpressionError, expressions.Skipped):
        if text is None:
            result = expressions.compile_condition(source).evaluate(names)
        else:
            result = expressions.compile_template(text, url=mode == 1).render(names)
        if json.loads(json.dumps(result, allow_nan=False)) != result:
            raise AssertionError(f"{source!r} gave a value that is not JSON")
    if json.dumps(INPUTS) != PRISTINE:
        raise AssertionError(f"{source!r} changed its inputs")


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
