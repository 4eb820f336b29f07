"""The conditions of an if-else or a loop, as plain comparisons."""

import json
from dataclasses import replace

from mendflow.formats.dify.scope import Reader
from mendflow.formats.dify.values import Value, atom, expression_of, joined
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import UnsupportedError
from mendflow.model.base import Json

ORDERS = {"=": "==", "≠": "!=", ">": ">", "<": "<", "≥": ">=", "≤": "<="}
TESTS = {
    "empty": "not {}",
    "not empty": "bool({})",
    **dict.fromkeys(("null", "not exists"), "{} is None"),
    **dict.fromkeys(("not null", "exists"), "{} is not None"),
}
_OLD_NAMES = {"is null": "null", "is not null": "not null", "!=": "≠", ">=": "≥", "<=": "≤"}


def all_or_any(tests: list[str], operator: Json) -> str:
    if operator == "or":
        return " or ".join(tests) or "False"
    return " and ".join(f"({t})" if " or " in t and len(tests) > 1 else t for t in tests) or "True"


def test_of(reader: Reader, conditions: Json, operator: Json) -> str:
    return all_or_any([condition(reader, one) for one in records(conditions)], operator)


def condition(reader: Reader, written: dict[str, Json]) -> str:
    value = reader.need(written.get("variable_selector"))
    operator = _operator(written)
    if value.kind == "array[file]" and operator in ("contains", "not contains", "all of"):
        inner = mapping(written.get("sub_variable_condition"))
        tests = [_of_files(reader, value, one) for one in records(inner.get("conditions"))]
        return all_or_any(tests, inner.get("logical_operator"))
    return comparison(reader, value, operator, written.get("value"))


def _operator(written: dict[str, Json]) -> str:
    name = str(written.get("comparison_operator"))
    return _OLD_NAMES.get(name, name)


def _of_files(reader: Reader, files: Value, written: dict[str, Json]) -> str:
    key, operator, expected = str(written.get("key")), _operator(written), written.get("value")
    if key == "extension" and expected:
        expected = "." + str(expected).removeprefix(".")
    test = comparison(reader, Value("file", "file").at(key), operator, expected)
    return f"{'all' if 'not' in operator else 'any'}({test} for file in {files.or_zero()})"


def comparison(reader: Reader, value: Value, operator: str, expected: Json) -> str:
    it = atom(value.source)
    if operator in TESTS:
        return TESTS[operator].format(it)
    is_flag = value.kind in ("boolean", "array[boolean]")
    other = _flag(reader, expected) if is_flag else _operand(reader, expected)
    if operator in ORDERS:
        test = f"{it} {ORDERS[operator]} {other if is_flag else number(reader, expected)}"
        return f"{it} is not None and {test}" if value.nullable and operator != "=" else test
    # Dify finds nothing in an empty text, not even an empty one.
    may_be_empty = other == "''" or other[0] not in "'\""
    guard = f"bool({it}) and " if may_be_empty else ""
    whole = it if may_be_empty else replace(value, kind="string").or_zero()
    match operator:
        case "is":
            return f"{it} == {other}"
        case "is not":
            return f"{it} not in (None, {other})" if value.nullable else f"{it} != {other}"
        case "contains":
            return f"{guard}{other} in {whole}"
        case "not contains":
            return f"{f'not {it} or ' if guard else ''}{other} not in {whole}"
        case "start with" | "end with":
            return f"{guard}{whole}.{operator.split()[0]}swith({other})"
        case "in" if isinstance(expected, list):
            return f"{f'bool({it}) and ' if '' in expected else ''}{it} in {other}"
        case "not in" if isinstance(expected, list):
            return f"{f'not {it} or ' if '' in expected else ''}{it} not in {other}"
        case "all of" if isinstance(expected, list):
            return f"bool({it}) and all(one in {it} for one in {other})"
    raise UnsupportedError(f"Dify has no comparison `{operator}` with the value {expected!r}")


def _operand(reader: Reader, expected: Json) -> str:
    if isinstance(expected, list | bool) or expected is None:
        return repr(expected)
    return atom(expression_of(reader.pieces(expected)))


def _flag(reader: Reader, expected: Json) -> str:
    if isinstance(expected, list):
        return f"[{', '.join(_flag(reader, one) for one in expected)}]"
    match joined(reader.pieces(expected, lambda value: value)):
        case [Value() as value]:
            return f"bool({value.source})"
    return repr(str(expected).lower() in ("true", "1"))


def number(reader: Reader, written: Json) -> str:
    """Dify keeps a number to compare with as text, in which there may be variables."""
    match joined(reader.pieces(written)):
        case [Value(kind="number") as value]:
            return atom(value.source)
        case [str(text)]:
            try:
                parsed = json.loads(json.dumps(float(text), allow_nan=False))
            except ValueError:
                return f"float({text!r})"
            return repr(int(text) if text.strip().lstrip("+-").isdecimal() else parsed)
        case pieces:
            return f"float({expression_of(pieces)})"
