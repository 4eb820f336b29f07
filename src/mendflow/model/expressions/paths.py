"""Compiles reading: names, keys, indexes and slices."""

import ast
from typing import TYPE_CHECKING, Any

from mendflow.model.expressions.containers import admit_key
from mendflow.model.expressions.errors import Fault, Foreign, Skipped
from mendflow.model.expressions.explain import (
    PYTHON_ERRORS,
    failed,
    is_whole,
    unreadable,
)
from mendflow.model.expressions.functions import FUNCTION_NAMES
from mendflow.model.expressions.names import NAMESPACES, Namespace, Reference
from mendflow.model.expressions.operators import cut
from mendflow.model.expressions.work import WORD, Node, Scope
from mendflow.model.problems import did_you_mean

if TYPE_CHECKING:
    from mendflow.model.expressions.compiler import Compiler

_ALIASES = {"true": True, "false": False, "null": None}


def compile_read(compiler: "Compiler", node: ast.Name | ast.Attribute | ast.Subscript) -> Node:
    """A run of constant keys becomes one closure, and one `Reference`."""
    path: list[tuple[str | int, ast.expr]] = []
    root: ast.expr = node
    while isinstance(root, ast.Attribute | ast.Subscript):
        if (key := _constant_key(root)) is None:
            break
        root = root.value
        path.append((key, root))
    path.reverse()
    compiler.work += len(path)
    if isinstance(root, ast.Name):
        return _compile_name(compiler, root.id, path)
    if isinstance(node, ast.Subscript) and not path:
        return _compile_subscript(compiler, node)
    return _follow(compiler.compile(root), path)


def _constant_key(node: ast.Attribute | ast.Subscript) -> str | int | None:
    if isinstance(node, ast.Attribute):
        if node.attr.startswith("__") and node.attr.endswith("__"):
            cause = f"Python's attributes are out of reach; for a key, write `['{node.attr}']`"
            raise Fault("syntax", cause)
        return node.attr
    match node.slice:
        case ast.Constant(value=str(key)):
            return key
        case ast.Constant(value=index) if type(index) is int and index < WORD:
            return index
        case ast.UnaryOp(ast.USub(), ast.Constant(value=n)) if type(n) is int and n < WORD:
            return -n
    return None


def _compile_name(compiler: "Compiler", name: str, path: list[tuple[str | int, ast.expr]]) -> Node:
    if name in compiler.variables:
        slot = compiler.read_slot(name)
        return _follow(lambda scope: scope.slots[slot], path)
    if name in _ALIASES:
        value = _ALIASES[name]
        return _follow(lambda scope: value, path)
    if name in FUNCTION_NAMES:
        raise Fault("name", f"`{name}` is a function, not a value; call it, as in `{name}(…)`")
    compiler.references[Reference(name, tuple(key for key, _ in path))] = None

    def read(scope: Scope) -> Any:
        try:
            return scope.names[name]
        except KeyError:
            fix = did_you_mean(name, scope.names, f"the names here are: {', '.join(scope.names)}")
            raise Fault("name", f"the name `{name}` is not known here; {fix}") from None

    if name not in NAMESPACES:
        return _follow(read, path)
    if not path or not isinstance(path[0][0], str):
        fix = f"write `{name}.<name>`"
        if name == "steps":
            fix += ", or `first(steps.a, steps.b)` for whichever ran"
        raise Fault("syntax", f"`{name}` can only be read by a name that is written out; {fix}")
    compiler.work += 4
    return _follow(_look_up(read, path[0][0], path[0][1]), path[1:])


def _look_up(read: Node, name: str, of: ast.expr) -> Node:
    read_key = _follow(read, [(name, of)])

    def evaluate(scope: Scope) -> Any:
        namespace = read(scope)
        if not isinstance(namespace, Namespace):
            return read_key(scope)
        try:
            return namespace.lookup(name)
        except Skipped:
            raise
        except Exception as error:
            raise Foreign(error) from None

    return evaluate


def _follow(start: Node, path: list[tuple[str | int, ast.expr]]) -> Node:
    if not path:
        return start

    def evaluate(scope: Scope) -> Any:
        value = start(scope)
        for key, of in path:
            try:
                value = value[key]
            except (LookupError, TypeError):
                raise unreadable(value, key, of) from None
        return value

    return evaluate


def _compile_subscript(compiler: "Compiler", node: ast.Subscript) -> Node:
    container = compiler.compile(node.value)
    if isinstance(node.slice, ast.Slice):
        return _compile_slice(compiler, node, node.slice, container)
    index = compiler.compile(node.slice)
    references = compiler.references
    compiler.work += 2

    def evaluate(scope: Scope) -> Any:
        value, key = container(scope), index(scope)
        try:
            return value[admit_key(scope, key)]
        except (LookupError, TypeError):
            is_made_here = isinstance(key, str) and not isinstance(node.slice, ast.Name)
            reads_secrets = any(reference.root == "secrets" for reference in references)
            discreet = not is_whole(node.slice) and (is_made_here or reads_secrets)
            raise unreadable(value, key, node.value, discreet=discreet) from None

    return evaluate


def _compile_slice(compiler: "Compiler", node: ast.expr, part: ast.Slice, container: Node) -> Node:
    lower, upper, step = (
        compiler.compile(bound or ast.Constant(None))
        for bound in (part.lower, part.upper, part.step)
    )
    compiler.work += 6

    def evaluate(scope: Scope) -> Any:
        value = container(scope)
        bounds = lower(scope), upper(scope), step(scope)
        try:
            return cut(scope, value, slice(*bounds))
        except PYTHON_ERRORS as error:
            raise failed(error, node, [value, *(b for b in bounds if b is not None)]) from None

    return evaluate
