"""Compiles what binds variables and runs many times: comprehensions and lambdas."""

import ast
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.explain import source_of, type_name
from mendflow.model.expressions.literals import put, set_of
from mendflow.model.expressions.work import Node, Scope, too_much_work

if TYPE_CHECKING:
    from mendflow.model.expressions.compiler import Compiler

Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Bind: TypeAlias = Callable[[Scope, Any], None]


class _Clause(NamedTuple):
    node: ast.comprehension
    iterable: Node
    bind: Bind
    test: Node | None
    work: int


def compile_comprehension(compiler: "Compiler", node: Comprehension) -> Node:
    """A generator that is not a function's argument is a list, so none outlives its variables."""
    generate = compile_generator(compiler, node, lazy=False)
    if isinstance(node, ast.SetComp):
        return lambda scope: set_of(scope, list(generate(scope)))
    if not isinstance(node, ast.DictComp):
        return lambda scope: scope.own(list(generate(scope)))

    def evaluate(scope: Scope) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for key, value in generate(scope):
            put(scope, made, key, value)
        return scope.own(made)

    return evaluate


def compile_generator(compiler: "Compiler", node: Comprehension, *, lazy: bool) -> Node:
    compiler.work += 10
    clauses = []
    with compiler.inner_scope():
        for clause in node.generators:
            if clause.is_async:
                raise Fault("syntax", "`async for` is not allowed in an expression; write `for`")
            iterable = compiler.compile(clause.iter)
            setup = compiler.take_work()
            bind = _compile_target(compiler, clause.target)
            test = None
            if clause.ifs:
                tests = clause.ifs
                test = compiler.compile(ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0])
            clauses.append((setup, _Clause(clause, iterable, bind, test, compiler.take_work())))
        element = compiler.compile(
            ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
        )
        body_work = compiler.take_work() + len(clauses)
    # What it takes to start a clause is paid by the loop around it.
    body, is_innermost = element, True
    for setup, compiled in reversed(clauses):
        body = _loop(compiled, body, body_work, is_innermost=is_innermost, lazy=lazy)
        body_work, is_innermost = setup + 8, False
    compiler.work = clauses[0][0]
    return body


def _loop(clause: _Clause, body: Node, body_work: int, *, is_innermost: bool, lazy: bool) -> Node:
    node, iterable, bind, test, work = clause
    least = work if test else work + body_work

    def generate(scope: Scope, items: Any) -> Iterator[Any]:
        for item in items:
            scope.work -= least
            if scope.work < 0:
                raise too_much_work()
            bind(scope, item)
            if test:
                if not test(scope):
                    continue
                scope.work -= body_work
            if is_innermost:
                yield body(scope)
            else:
                yield from body(scope)

    def start(scope: Scope) -> Iterator[Any]:
        items = iterable(scope)
        if not hasattr(items, "__len__"):
            cause = f"`{source_of(node.iter)}` is {type_name(items)}, which has no items"
            raise Fault("type", f"{cause}; loop over a list", types=[type_name(items)])
        if not lazy and len(items) * least > scope.work:
            raise too_much_work()
        return generate(scope, items)

    return start


def _compile_target(compiler: "Compiler", target: ast.expr) -> Bind:
    compiler.work += 2
    if isinstance(target, ast.Name):
        slot = compiler.variables[target.id] = compiler.new_slot()

        def assign(scope: Scope, value: Any) -> None:
            scope.slots[slot] = value

        return assign
    if not isinstance(target, ast.Tuple | ast.List):
        raise Fault("syntax", f"`{source_of(target)}` cannot be a loop variable; use a plain name")
    binds = [_compile_target(compiler, part) for part in target.elts]
    compiler.work += 3

    def unpack(scope: Scope, value: Any) -> None:
        if not hasattr(value, "__len__") or len(value) != len(binds):
            cause = f"`{source_of(target)}` needs items of {len(binds)} values each"
            fix = "for a dict's keys and values, loop over its `.items()`"
            raise Fault("type", f"{cause}; {fix}", types=[type_name(value)])
        for bind, part in zip(binds, value, strict=True):
            bind(scope, part)

    return unpack


def compile_lambda(compiler: "Compiler", node: ast.Lambda) -> Node:
    given = node.args
    if given.vararg or given.kwarg or given.kwonlyargs or given.defaults or given.posonlyargs:
        raise Fault("syntax", "a lambda takes plain names only; write `lambda x: …`")
    with compiler.inner_scope():
        compiler.work = 7
        binds = [_compile_target(compiler, ast.Name(name.arg)) for name in given.args]
        body = compiler.compile(node.body)
        work = compiler.take_work()

    def evaluate(scope: Scope) -> Callable[..., Any]:
        def call(*values: Any) -> Any:
            if len(values) != len(binds):
                raise TypeError
            scope.spend(work)
            for bind, value in zip(binds, values, strict=True):
                bind(scope, value)
            return body(scope)

        return call

    return evaluate
