"""Compiles constants, lists, tuples, sets, dicts and f-strings."""

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mendflow.model.expressions.containers import admit_key, admit_keys, collect, make_set
from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.explain import PYTHON_ERRORS, failed, source_of, type_name
from mendflow.model.expressions.formatting import CONVERSIONS, concatenate, format_value, write
from mendflow.model.expressions.work import Node, Scope, check_bits

if TYPE_CHECKING:
    from mendflow.model.expressions.compiler import Compiler


def compile_constant(compiler: "Compiler", node: ast.Constant) -> Node:
    value = node.value
    if not isinstance(value, str | int | float | None):
        raise Fault("syntax", f"`{source_of(node)}` is not a JSON value; write text or a number")
    if isinstance(value, int):
        check_bits(value.bit_length())
    return lambda scope: value


def compile_items(
    compiler: "Compiler", nodes: list[ast.expr], compile_item: Callable[[ast.expr], Node]
) -> Node:
    """A new list of the values of `nodes`, with any `*starred` ones spread out."""
    parts = [
        (compiler.compile(node.value), node)
        if isinstance(node, ast.Starred)
        else (compile_item(node), None)
        for node in nodes
    ]

    def evaluate(scope: Scope) -> list[Any]:
        items = []
        for part, starred in parts:
            value = part(scope)
            if starred is None:
                items.append(value)
                continue
            try:
                items += collect(scope, value)
            except TypeError as error:
                raise failed(error, starred, (value,)) from None
            scope.reserve_list(len(items))
        return items

    return evaluate


def compile_sequence(compiler: "Compiler", node: ast.List | ast.Tuple | ast.Set) -> Node:
    items = compile_items(compiler, node.elts, compiler.compile)
    compiler.work += 4
    if isinstance(node, ast.List):
        return lambda scope: scope.own(items(scope))
    if isinstance(node, ast.Tuple):
        return lambda scope: tuple(items(scope))
    return lambda scope: set_of(scope, items(scope))


def set_of(scope: Scope, items: list[Any]) -> Any:
    try:
        return make_set(scope, items)
    except TypeError:
        cause = "a set cannot hold a list, a dict or a set; use a list, or `to_json()` of each"
        raise Fault("type", cause, types=sorted(set(map(type_name, items)))) from None


def put(scope: Scope, mapping: dict[Any, Any], key: Any, value: Any) -> None:
    try:
        mapping[key if type(key) is str and len(key) < 64 else admit_key(scope, key)] = value
    except TypeError:
        cause = f"this {type_name(key)} cannot be a key; use text or a number"
        raise Fault("type", cause, types=[type_name(key)]) from None


def spread(scope: Scope, value: Any, node: ast.expr) -> dict[Any, Any]:
    if not isinstance(value, dict):
        cause = f"`**{source_of(node)}` needs a dict, not {type_name(value)}; pass one"
        raise Fault("type", cause, types=[type_name(value)])
    admit_keys(scope, value)
    return value


def compile_dict(compiler: "Compiler", node: ast.Dict) -> Node:
    entries = [
        (compiler.compile(key) if key else None, compiler.compile(value), value)
        for key, value in zip(node.keys, node.values, strict=True)
    ]
    compiler.work += 3

    def evaluate(scope: Scope) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for key, value, value_node in entries:
            if key is None:
                made.update(spread(scope, value(scope), value_node))
            else:
                put(scope, made, key(scope), value(scope))
        return scope.own(made)

    return evaluate


def compile_f_string(compiler: "Compiler", node: ast.JoinedStr) -> Node:
    parts = [compiler.compile(part) for part in node.values]
    compiler.work += 6
    return lambda scope: concatenate(scope, [part(scope) for part in parts])


def compile_field(compiler: "Compiler", node: ast.FormattedValue) -> Node:
    subject = compiler.compile(node.value)
    spec = compiler.compile(node.format_spec) if node.format_spec else None
    convert = CONVERSIONS[chr(node.conversion)] if node.conversion >= 0 else None
    compiler.work += 3

    def evaluate(scope: Scope) -> str:
        value = subject(scope)
        try:
            shown = write(scope, value, convert) if convert else value
            return format_value(scope, shown, spec(scope) if spec else "")
        except PYTHON_ERRORS as error:
            # Python calls `f'{text:.2f}'` a wrong value, but the cure is to change the type.
            cause = TypeError() if isinstance(value, str) else error
            raise failed(cause, ast.JoinedStr([node]), (value,)) from None

    return evaluate
