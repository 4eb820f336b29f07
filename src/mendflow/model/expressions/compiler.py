"""Turns a tree into closures, once, refusing whatever is not part of the language.

Python's `eval` is never used: an expression can do only what a function in this package does.
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mendflow.model.expressions import calls, limits, literals, loops, paths
from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.explain import PYTHON_ERRORS, failed, source_of
from mendflow.model.expressions.names import Reference
from mendflow.model.expressions.operators import BINARY, UNARY
from mendflow.model.expressions.syntax import nested_too_deeply
from mendflow.model.expressions.work import Node, Scope


class Compiler:
    def __init__(self) -> None:
        self.references: dict[Reference, None] = {}
        # The slot of each comprehension or lambda variable that is visible here.
        self.variables: dict[str, int] = {}
        # The work of the nodes compiled so far. A loop pays for its body's in each round.
        self.work = 0
        self._slots = 0
        self._read_slots: list[int] = []
        self._depth = 0

    def compile(self, node: ast.expr) -> Node:
        if type(node) not in _RULES:
            raise unsupported(node)
        self._depth += 1
        if self._depth > limits.SOURCE_DEPTH:
            raise nested_too_deeply()
        self.work += 1
        slots, reads = self._slots, len(self._read_slots)
        compiled = _RULES[type(node)](self, node)
        self._depth -= 1
        is_invariant = self.variables and min(self._read_slots[reads:], default=slots) >= slots
        if is_invariant and isinstance(node, _WORTH_KEEPING):
            return _once(compiled, self.new_slot())
        return compiled

    def new_slot(self) -> int:
        self._slots += 1
        return self._slots - 1

    def read_slot(self, name: str) -> int:
        self._read_slots.append(self.variables[name])
        return self.variables[name]

    @contextmanager
    def inner_scope(self) -> Iterator[None]:
        variables, work = self.variables, self.work
        self.variables = dict(variables)
        yield
        self.variables, self.work = variables, work

    def take_work(self) -> int:
        work, self.work = self.work, 0
        return work


def _once(compiled: Node, slot: int) -> Node:
    """Keeps `[x / sum(xs) for x in xs]` linear: what reads no loop variable cannot change."""

    def evaluate(scope: Scope) -> Any:
        if slot not in scope.slots:
            scope.slots[slot] = compiled(scope)
        return scope.slots[slot]

    return evaluate


def unsupported(node: ast.AST) -> Fault:
    fix = "use a `python` step"
    if isinstance(node, ast.Lambda):
        fix = "a lambda can only be a `key=`, or the first argument of `map` or `filter`"
    elif isinstance(node, ast.NamedExpr):
        fix = "name the value in a `set` step"
    return Fault("syntax", f"`{source_of(node)}` is not allowed in an expression; {fix}")


def _binary(compiler: Compiler, node: ast.BinOp) -> Node:
    if type(node.op) not in BINARY:
        raise unsupported(node)
    operate = BINARY[type(node.op)]
    left, right = compiler.compile(node.left), compiler.compile(node.right)
    compiler.work += 1

    def evaluate(scope: Scope) -> Any:
        a, b = left(scope), right(scope)
        try:
            return operate(scope, a, b)
        except PYTHON_ERRORS as error:
            raise failed(error, node, (a, b)) from None

    return evaluate


def _unary(compiler: Compiler, node: ast.UnaryOp) -> Node:
    operate, operand = UNARY[type(node.op)], compiler.compile(node.operand)

    def evaluate(scope: Scope) -> Any:
        value = operand(scope)
        try:
            return operate(value)
        except TypeError as error:
            raise failed(error, node, (value,)) from None

    return evaluate


def _comparison(compiler: Compiler, node: ast.Compare) -> Node:
    operands = [node.left, *node.comparators]
    for op, *pair in zip(node.ops, operands, node.comparators, strict=False):
        if isinstance(op, ast.Is | ast.IsNot) and not any(map(_is_singleton, pair)):
            raise Fault("syntax", "`is` compares only with None, True or False; write `==`")
    first, *others = map(compiler.compile, operands)
    links = [(BINARY[type(op)], other) for op, other in zip(node.ops, others, strict=True)]
    compiler.work += 2 * len(links)

    def evaluate(scope: Scope) -> bool:
        a = first(scope)
        for compare, other in links:
            b = other(scope)
            try:
                if not compare(scope, a, b):
                    return False
            except PYTHON_ERRORS as error:
                raise failed(error, node, (a, b)) from None
            a = b
        return True

    return evaluate


def _is_singleton(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value=None | True | False) | ast.Name(id="null" | "true" | "false"):
            return True
    return False


def _boolean(compiler: Compiler, node: ast.BoolOp) -> Node:
    *leading, last = map(compiler.compile, node.values)
    stops_at_false = isinstance(node.op, ast.And)

    def evaluate(scope: Scope) -> Any:
        for operand in leading:
            value = operand(scope)
            if (not value) is stops_at_false:
                return value
        return last(scope)

    return evaluate


def _conditional(compiler: Compiler, node: ast.IfExp) -> Node:
    body, test, otherwise = map(compiler.compile, (node.body, node.test, node.orelse))
    return lambda scope: body(scope) if test(scope) else otherwise(scope)


_WORTH_KEEPING = (ast.Call, ast.BinOp, ast.Set, ast.ListComp, ast.SetComp, ast.DictComp)

_RULES: dict[type[ast.expr], Callable[[Compiler, Any], Node]] = {
    ast.Attribute: paths.compile_read,
    ast.BinOp: _binary,
    ast.BoolOp: _boolean,
    ast.Call: calls.compile_call,
    ast.Compare: _comparison,
    ast.Constant: literals.compile_constant,
    ast.Dict: literals.compile_dict,
    ast.DictComp: loops.compile_comprehension,
    ast.FormattedValue: literals.compile_field,
    ast.GeneratorExp: loops.compile_comprehension,
    ast.IfExp: _conditional,
    ast.JoinedStr: literals.compile_f_string,
    ast.List: literals.compile_sequence,
    ast.ListComp: loops.compile_comprehension,
    ast.Name: paths.compile_read,
    ast.Set: literals.compile_sequence,
    ast.SetComp: loops.compile_comprehension,
    ast.Subscript: paths.compile_read,
    ast.Tuple: literals.compile_sequence,
    ast.UnaryOp: _unary,
}
