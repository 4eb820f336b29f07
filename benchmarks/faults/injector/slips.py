"""The slips that people make in an expression or in code, each a change to one piece of text."""

import ast
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

from benchmarks.faults.injector.names import other_name

_BOUNDARY: dict[type, Any] = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_REVERSED: dict[type, Any] = {
    ast.Lt: ast.Gt,
    ast.LtE: ast.GtE,
    ast.Gt: ast.Lt,
    ast.GtE: ast.LtE,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
_OPERATORS: dict[type, Any] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.FloorDiv,
    ast.FloorDiv: ast.Div,
}
_FUNCTIONS = {"min": "max", "max": "min", "any": "all", "all": "any", "ceil": "floor", "sum": "max"}
_UNIT_FACTORS = (60, 100, 1000, 1024, 3600)
_CLEANING = ("strip", "lower", "upper", "casefold")
_NOT_FIELDS = ("steps", "errors", "secrets")


class Slip(NamedTuple):
    kind: str
    before: str
    after: str
    source: str
    """The whole text, with the slip in it."""


Change = tuple[str, ast.AST]
Alternatives = Callable[[str], list[str]]


def slips_in(source: str, siblings: Alternatives, lookalikes: Alternatives) -> Iterator[Slip]:
    tree = ast.parse(source)
    methods = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    formats = [node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr)]
    passed_over = methods | {id(inner) for node in formats for inner in ast.walk(node)}
    for node in ast.walk(tree):
        if not isinstance(node, ast.expr | ast.stmt) or id(node) in passed_over:
            continue
        changes = [*_logic(node), *_arithmetic(node), *_guards(node), *_collections(node)]
        for kind, new in [*changes, *_reads(node, siblings, lookalikes)]:
            yield Slip(kind, ast.unparse(node), ast.unparse(new), spliced(source, node, new))


def _with(node: ast.AST, **fields: Any) -> ast.AST:
    new = copy(node)
    vars(new).update(fields)
    return new


def _logic(node: ast.AST) -> Iterator[Change]:
    match node:
        case ast.Compare(ops=[*others, last], left=left, comparators=right):
            for kind, table in (("boundary", _BOUNDARY), ("comparison", _REVERSED)):
                if type(last) in table:
                    yield kind, _with(node, ops=[*others, table[type(last)]()])
            match right:
                case [ast.Constant(value=str(word))] if word.swapcase() != word:
                    spelt = word.capitalize() if word.islower() else word.lower()
                    yield "literal", ast.Compare(left, [last], [ast.Constant(spelt)])
                case [ast.List(elts=[*kept, _])] if kept:
                    yield "literal", ast.Compare(left, [last], [ast.List(kept)])
        case ast.BoolOp(op=op, values=values) if not _is_default(node):
            yield "connective", _with(node, op=ast.Or() if isinstance(op, ast.And) else ast.And())
            yield (
                "dropped_clause",
                values[0] if len(values) == 2 else _with(node, values=values[1:]),
            )
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield "negation", operand


def _arithmetic(node: ast.AST) -> Iterator[Change]:
    match node:
        case ast.BinOp(op=ast.Div() | ast.Mult(), right=ast.Constant(value=factor), left=left) if (
            factor in _UNIT_FACTORS and isinstance(left, ast.Attribute | ast.Subscript | ast.Name)
        ):
            yield "unit", left
        case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
            yield "operator", _with(node, op=_OPERATORS[type(op)]())
            if isinstance(op, ast.Sub | ast.Div):
                yield "operands", _with(node, left=right, right=left)
            if isinstance(op, ast.Add) and ast.unparse(left).startswith("state."):
                yield "overwritten", right
            elif isinstance(op, ast.Add | ast.Sub):
                yield "dropped_term", left
        case ast.AugAssign(op=ast.Add(), target=target, value=value):
            yield "operator", ast.Assign([target], value, lineno=0)
        case ast.Constant(value=int(number) | float(number)) if not isinstance(number, bool):
            if isinstance(number, int) and number < 10:
                yield "constant", ast.Constant(number + 1)
            else:
                yield "constant", ast.Constant(round(number * 10, 6))
                yield "constant", ast.Constant(type(number)(round(number * 1.5, 4)))
        case ast.Call(func=ast.Name(id=name)) if name in _FUNCTIONS:
            yield "function", _with(node, func=ast.Name(_FUNCTIONS[name]))
        case ast.Call(func=ast.Name(id="int" | "float" | "from_json"), args=[inner]):
            is_read = isinstance(inner, ast.Attribute | ast.Subscript)
            yield "conversion" if is_read else "function", inner
        case ast.Call(func=ast.Name(id="abs"), args=[inner]):
            yield "function", inner


def _guards(node: ast.AST) -> Iterator[Change]:
    match node:
        case ast.Call(func=ast.Attribute(attr="get", value=owner), args=[key, *_]):
            yield "default", ast.Subscript(owner, key)
        case ast.Call(func=ast.Attribute(attr=method, value=owner), args=[]) if method in _CLEANING:
            yield "cleaning", owner
        case ast.BoolOp(values=[value, _]) if _is_default(node):
            yield "default", value
        case ast.IfExp(test=ast.Attribute() | ast.Name() as test, body=body) if ast.unparse(
            test
        ) in ast.unparse(body):
            yield "guard", body
        case ast.If(test=ast.UnaryOp(op=ast.Not()), body=[ast.Return() | ast.Continue()]):
            yield "guard", ast.Pass()
        case ast.Call(func=ast.Name(id="first"), args=[*kept, ast.Attribute()]):
            yield "merge", _with(node, args=kept) if len(kept) > 1 else kept[0]
        case ast.Call(func=ast.Name(id="first"), args=[value, ast.Constant()]):
            yield "default", value


def _collections(node: ast.AST) -> Iterator[Change]:
    match node:
        case ast.Subscript(slice=ast.Constant(value=0)):
            yield "index", _with(node, slice=ast.Constant(-1))
        case ast.Subscript(slice=ast.UnaryOp()):
            yield "index", _with(node, slice=ast.Constant(0))
        case ast.Subscript(slice=ast.Slice(), value=whole):
            yield "slice", whole
        case ast.Dict(keys=[None, None], values=values):
            yield "merge_order", _with(node, values=values[::-1])
        case ast.ListComp(generators=[loop]) | ast.GeneratorExp(generators=[loop]) if loop.ifs:
            yield "filter", _with(node, generators=[_with(loop, ifs=[])])
        case ast.Call(keywords=[*kept, ast.keyword(arg="reverse")]):
            yield "order", _with(node, keywords=kept)


def _reads(node: ast.AST, siblings: Alternatives, lookalikes: Alternatives) -> Iterator[Change]:
    match node:
        case ast.Attribute(value=ast.Name(id="steps"), attr=name):
            for other in lookalikes(name):
                yield "wrong_step", _with(node, attr=other)
        case ast.Attribute(value=owner, attr="body"):
            yield "missing_level", owner
        case ast.Attribute(value=owner, attr=key) if ast.unparse(owner) not in _NOT_FIELDS:
            for other in siblings(key):
                yield "wrong_field", _with(node, attr=other)
            if ast.unparse(owner) not in ("inputs", "state"):
                yield "misnamed_field", _with(node, attr=other_name(key))
        case ast.Subscript(slice=ast.Constant(value=str(key)), ctx=ast.Load()):
            for other in siblings(key):
                yield "wrong_field", _with(node, slice=ast.Constant(other))
            yield "misnamed_field", _with(node, slice=ast.Constant(other_name(key)))


def _is_default(node: ast.AST) -> bool:
    match node:
        case ast.BoolOp(op=ast.Or(), values=[_, ast.Constant() | ast.List() | ast.Dict()]):
            return True
    return False


def spliced(source: str, node: ast.expr | ast.stmt, new: ast.AST) -> str:
    """Only the node's own text changes, with brackets if the new one needs them."""
    lines = source.encode().splitlines(keepends=True)
    start = len(b"".join(lines[: node.lineno - 1])) + node.col_offset
    end = len(b"".join(lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
    head, tail = source.encode()[:start].decode(), source.encode()[end:].decode()
    text = ast.unparse(new)
    if isinstance(node, ast.stmt | ast.GeneratorExp):
        return head + text + tail
    plain, bracketed = head + text + tail, f"{head}({text}){tail}"
    return plain if ast.dump(ast.parse(plain)) == ast.dump(ast.parse(bracketed)) else bracketed
