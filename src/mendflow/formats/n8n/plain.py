"""The expressions that only read a field need no JavaScript; and any plain one can go back."""

import ast
import json
import re
from collections.abc import Callable, Mapping
from functools import partial

from mendflow.formats.platforms import key_of

_NAMED = r"""\$\(\s*(?P<quote>['"])(?P<name>[^'"\\]+)(?P=quote)\s*\)"""
_START = re.compile(
    rf"(?:\$json|\$input\.item\.json|{_NAMED}\.(?P<which>item|first\(\))\.json)(?![\w$])"
)
_KEY = re.compile(r"""\??\.([A-Za-z_]\w*)|(?:\?\.)?\[\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*\]""")
_SECRET = re.compile(r"\$(?:env|vars)\.([A-Za-z]\w*)")

# From a node's name, and whether the paired item is meant: an expression for that item.
ItemOf = Callable[[str, bool], str | None]


def plain_expression(source: str, item_of: ItemOf) -> str | None:
    """As in n8n, it gives null for a field that is missing."""
    source = source.strip()
    if secret := _SECRET.fullmatch(source):
        return f"secrets.{secret[1]}"
    if not (start := _START.match(source)):
        return None
    keys, end = [], start.end()
    while found := _KEY.match(source, end):
        keys.append(found[found.lastindex or 0])
        end = found.end()
    if end < len(source) or "length" in keys or any(key.isdecimal() for key in keys):
        return None
    item = item_of(start["name"], start["which"] == "item") if start["name"] else "item"
    if item is None:
        return None
    expression = key_of(item, "json")
    for depth, key in enumerate(keys):
        expression = (
            f"({expression} or {{}}).get({key!r})" if depth else f"{expression}.get({key!r})"
        )
    return expression


_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.And: "&&",
    ast.Or: "||",
    ast.Eq: "===",
    ast.NotEq: "!==",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "==",
    ast.IsNot: "!=",
    ast.Not: "!",
    ast.USub: "-",
}
_FUNCTIONS = {
    "str": "String({})",
    "float": "Number({})",
    "int": "Math.trunc({})",
    "abs": "Math.abs({})",
    "len": "{}.length",
    "to_json": "JSON.stringify({})",
    "from_json": "JSON.parse({})",
    "as_text": 'String({} ?? "")',
}
_METHODS = {"strip": "trim", "lower": "toLowerCase", "upper": "toUpperCase", "split": "split"}
_METHODS |= {"replace": "replaceAll", "startswith": "startsWith", "endswith": "endsWith"}


def as_javascript(node: ast.expr, known: Mapping[str, str]) -> str:
    """`known` has the JavaScript for some expressions. Raises ValueError if there is none."""

    atom, member = partial(_atom, known), partial(_member, known)
    if (written := ast.unparse(node)) in known:
        return known[written]
    match node:
        case ast.Constant(value=value):
            return json.dumps(value, ensure_ascii=False)
        case ast.Call(
            func=ast.Attribute(value=holder, attr="get"), args=[ast.Constant(str(key)), *rest]
        ):
            return " ?? ".join([member(holder, key), *map(atom, rest)])
        case ast.Attribute(value=holder, attr=key) | ast.Subscript(holder, ast.Constant(str(key))):
            return member(holder, key)
        case ast.Subscript(value=holder, slice=ast.Constant(int()) | ast.UnaryOp() as index):
            return f"{atom(holder)}.at({as_javascript(index, known)})"
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name].format(atom(argument))
        case ast.Call(func=ast.Attribute(value=holder, attr=name), args=given) if name in _METHODS:
            return f"{atom(holder)}.{_METHODS[name]}({', '.join(map(atom, given))})"
        case ast.IfExp(test=test, body=body, orelse=otherwise):
            return f"{atom(test)} ? {atom(body)} : {atom(otherwise)}"
        case ast.Compare(left=ast.Constant(str(key)), ops=[ast.In()], comparators=[holder]):
            return f"{member(holder, key)} !== undefined"
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)] + atom(operand)
        case ast.BoolOp(op=sign, values=operands):
            return f" {_OPERATORS[type(sign)]} ".join(map(atom, operands))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if (
            type(sign) in _OPERATORS
        ):
            return f"{atom(left)} {_OPERATORS[type(sign)]} {atom(right)}"
    raise ValueError(f"`{written[:60]}` has no counterpart in n8n's expressions")


def _atom(known: Mapping[str, str], inner: ast.expr) -> str:
    source = as_javascript(inner, known)
    is_whole = re.fullmatch(r"""(?:[\w$.]|\?\.|\([^()]*\)|\[[^\[\]]*\]|"[^"]*")+""", source)
    return source if is_whole else f"({source})"


def _member(known: Mapping[str, str], holder: ast.expr, key: str) -> str:
    is_name = key.isidentifier() and key.isascii()
    match holder:
        case ast.BoolOp(op=ast.Or(), values=[optional, ast.Dict(keys=[])]):
            return _atom(known, optional) + "?." + (key if is_name else f"[{json.dumps(key)}]")
    return _atom(known, holder) + (
        f".{key}" if is_name else f"[{json.dumps(key, ensure_ascii=False)}]"
    )
