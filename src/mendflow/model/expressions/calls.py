"""Compiles calls.

A function is never a value: it is named where it is called, or where another function takes one.
So an expression cannot recurse, and no function can end up in a result.
"""

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mendflow.model.expressions.errors import Fault, Skipped
from mendflow.model.expressions.explain import (
    PYTHON_ERRORS,
    failed,
    source_of,
    type_name,
)
from mendflow.model.expressions.functions import FUNCTION_NAMES, FUNCTIONS, TYPES, Function
from mendflow.model.expressions.literals import compile_items, spread
from mendflow.model.expressions.loops import compile_generator, compile_lambda
from mendflow.model.expressions.methods import METHOD_NAMES, METHODS
from mendflow.model.expressions.work import Node, Scope
from mendflow.model.problems import did_you_mean

if TYPE_CHECKING:
    from mendflow.model.expressions.compiler import Compiler

_CALL_WORK = 9
_TAKE_A_KEY = frozenset({"sorted", "min", "max"})
_TAKE_A_FUNCTION = frozenset({"map", "filter"})
_STOP_EARLY = frozenset({"any", "all", "next"})
_INSTEAD = {
    "append": "write `items + [item]`",
    "extend": "write `items + others`",
    "pop": "read the item, as in `items[-1]`",
    "reverse": "write `reversed(items)`",
    "sort": "write `sorted(items)`",
    "update": "write `{**a, **b}`",
    "dumps": "write `to_json(value)`",
    "loads": "write `from_json(text)`",
    "includes": "write `item in items`",
    "contains": "write `item in items`",
    "trim": "write `.strip()`",
    "type": "write `isinstance(value, str)`",
}


def compile_call(compiler: "Compiler", node: ast.Call) -> Node:
    name = node.func.id if isinstance(node.func, ast.Name) else ""
    if name == "first" and name not in compiler.variables:
        return _compile_first(compiler, node)
    if name == "isinstance" and name not in compiler.variables:
        return _compile_isinstance(compiler, node)
    function, subject = _compile_callee(compiler, node.func)

    def compile_argument(argument: ast.expr) -> Node:
        if argument is node.args[0]:
            if name in _TAKE_A_FUNCTION:
                return _compile_function(compiler, argument)
            if name in _STOP_EARLY and isinstance(argument, ast.GeneratorExp):
                return compile_generator(compiler, argument, lazy=True)
        return compiler.compile(argument)

    positional = compile_items(compiler, node.args, compile_argument)
    keywords = _compile_keywords(compiler, node, name) if node.keywords else None
    compiler.work += _CALL_WORK

    def evaluate(scope: Scope) -> Any:
        values = [subject(scope), *positional(scope)] if subject else positional(scope)
        try:
            if keywords:
                return function(scope, *values, **keywords(scope))
            return function(scope, *values)
        except PYTHON_ERRORS as error:
            raise failed(error, node, values) from None

    return evaluate


def _compile_callee(compiler: "Compiler", node: ast.expr) -> tuple[Function, Node | None]:
    """The function that `node` names, and for a method the value that it is called on."""
    match node:
        case ast.Name(id=name) if name in FUNCTIONS and name not in compiler.variables:
            return FUNCTIONS[name], None
        case ast.Name(id=name) if name not in FUNCTION_NAMES and name not in compiler.variables:
            raise _unknown("function", name, FUNCTION_NAMES)
        case ast.Attribute(attr=name) if name not in METHOD_NAMES:
            raise _unknown("method", name, METHOD_NAMES)
        case ast.Attribute(value=ast.Name(id=of)) if of in TYPES and of not in compiler.variables:
            return _method(node), None
        case ast.Attribute(value=subject):
            return _method(node), compiler.compile(subject)
    cause = f"`{source_of(node)}` cannot be called here; name a built-in function or a method"
    raise Fault("syntax", cause)


def _unknown(what: str, name: str, known: frozenset[str]) -> Fault:
    if name in _INSTEAD:
        fix = _INSTEAD[name]
    elif name in FUNCTION_NAMES:
        fix = f"write `{name}(value)`"
    elif name in METHOD_NAMES:
        fix = f"write `value.{name}()`"
    else:
        fix = did_you_mean(name, sorted(known), "use a `python` step")
    return Fault("name", f"expressions have no {what} `{name}`; {fix}")


def _method(node: ast.Attribute) -> Function:
    by_type = {kind: table[node.attr] for kind, table in METHODS.items() if node.attr in table}

    def call(scope: Scope, subject: Any, /, *values: Any, **named: Any) -> Any:
        if method := by_type.get(type(subject)):
            return method(scope, subject, *values, **named)
        of, kind = source_of(node.value), type_name(subject)
        cause = f"`{source_of(node)}()` does not exist for {kind}; test or convert the value first"
        raise Fault("type", cause, types=[kind], of=of)

    return call


def _compile_function(compiler: "Compiler", node: ast.expr) -> Node:
    """An argument that is itself a function: a lambda, `len`, `str.lower` or `scores.get`."""
    if isinstance(node, ast.Lambda):
        return compile_lambda(compiler, node)
    if isinstance(node, ast.Constant) and node.value is None:
        return lambda scope: None
    function, subject = _compile_callee(compiler, node)
    if isinstance(node, ast.Name) and node.id in _TAKE_A_FUNCTION:
        raise Fault("syntax", f"`{node.id}` cannot be passed to a function; use a lambda")

    def evaluate(scope: Scope) -> Callable[..., Any]:
        bound = [subject(scope)] if subject else []

        def call(*values: Any) -> Any:
            scope.spend(_CALL_WORK + 2)
            try:
                return function(scope, *bound, *values)
            except PYTHON_ERRORS as error:
                raise failed(error, node, values) from None

        return call

    return evaluate


def _compile_keywords(compiler: "Compiler", node: ast.Call, function: str) -> Node:
    parts = [
        (keyword, _compile_function(compiler, keyword.value))
        if keyword.arg == "key" and function in _TAKE_A_KEY
        else (keyword, compiler.compile(keyword.value))
        for keyword in node.keywords
    ]
    compiler.work += 4 * len(parts)

    def evaluate(scope: Scope) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for keyword, part in parts:
            value = part(scope)
            more = {keyword.arg: value} if keyword.arg else spread(scope, value, keyword.value)
            scope.spend(2 * len(more))
            if not named.keys().isdisjoint(more):
                raise TypeError
            named.update(more)
        return named

    return evaluate


def _compile_first(compiler: "Compiler", node: ast.Call) -> Node:
    if node.keywords or any(isinstance(argument, ast.Starred) for argument in node.args):
        raise Fault("syntax", "`first` takes its options one by one; write `first(a, b, default)`")
    options = [compiler.compile(argument) for argument in node.args]
    compiler.work += 8 * len(options)

    def evaluate(scope: Scope) -> Any:
        for option in options:
            try:
                return option(scope)
            except Skipped:
                continue
        return None

    return evaluate


def _compile_isinstance(compiler: "Compiler", node: ast.Call) -> Node:
    if len(node.args) != 2 or node.keywords:
        raise Fault("syntax", "`isinstance` takes two arguments; write `isinstance(value, str)`")
    value, kinds = compiler.compile(node.args[0]), _types(node.args[1])
    return lambda scope: isinstance(value(scope), kinds)


def _types(node: ast.expr) -> tuple[type, ...]:
    match node:
        case ast.Name(id=name) if name in TYPES:
            return (TYPES[name],)
        case ast.Constant(value=None):
            return (type(None),)
        case ast.Tuple(elts=parts):
            return tuple({kind: None for part in parts for kind in _types(part)})
        case ast.BinOp(left, ast.BitOr(), right):
            return _types(ast.Tuple([left, right]))
    raise Fault("name", f"`{source_of(node)}` is not a type; use one of {', '.join(TYPES)}")
