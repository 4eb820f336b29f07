"""Rewrites parts of an expression or of Python code, and leaves the rest as it was typed."""

import ast
from collections.abc import Mapping
from functools import cached_property, lru_cache
from itertools import accumulate

from mendflow.model.expressions import compile_expression

_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List, ast.Dict)
_NEVER_BIND = (ast.stmt, ast.Call, ast.keyword, ast.List, type(None))


@lru_cache(maxsize=4096)
def _is_atom(text: str) -> bool:
    try:
        return isinstance(ast.parse(text, mode="eval").body, _ATOMS) and not text[0].isdigit()
    except SyntaxError:
        return False


class Source:
    def __init__(self, text: str, tree: ast.AST | None = None) -> None:
        """`text` is an expression, unless its tree is given."""
        self.text = text
        self.tree = tree or compile_expression(text).tree
        self._lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end = self._index(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return self._index(node.lineno, node.col_offset), end

    def _index(self, line: int, byte: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:byte].decode())

    def of(self, node: ast.expr | ast.stmt) -> str:
        return self.text[slice(*self.span(node))]

    def atom(self, node: ast.expr) -> str:
        """The node's text, fit to stand before a dot or beside any operator."""
        return self.of(node) if isinstance(node, _ATOMS) else f"({self.of(node)})"

    def replaced(self, changes: Mapping[ast.expr, str]) -> str:
        """Each new text goes in brackets, unless it reads the same without them."""
        text = self.text
        for node in sorted(changes, key=self.span, reverse=True):
            start, end = self.span(node)
            is_odd = isinstance(node, ast.GeneratorExp) or "\n" in changes[node]
            if (isinstance(self.parents.get(node), _NEVER_BIND) and not is_odd) or _is_atom(
                changes[node]
            ):
                text = text[:start] + changes[node] + text[end:]
                continue
            bare, bracketed = (
                text[:start] + new + text[end:] for new in (changes[node], f"({changes[node]})")
            )
            text = bare if self._shape(bare) == self._shape(bracketed) else bracketed
        return text

    def _shape(self, text: str) -> str | None:
        try:
            return ast.dump(ast.parse(text if isinstance(self.tree, ast.Module) else f"({text}\n)"))
        except SyntaxError:
            return None


def key_read(node: ast.AST) -> tuple[ast.expr, str | int] | None:
    """The container and the constant key, if the node is `a.b`, `a['b']` or `a.get('b')`."""
    match node:
        case ast.Attribute(value=container, attr=name):
            return container, name
        case ast.Call(
            func=ast.Attribute(
                value=ast.BoolOp(op=ast.Or(), values=[container, ast.Dict(keys=[])]), attr="get"
            ),
            args=[ast.Constant(value=str(name)), *_],
        ):
            return container, name
        case ast.Subscript(value=container, slice=ast.Constant(value=str() | int() as key)):
            return container, key
        case ast.Call(
            func=ast.Attribute(value=container, attr="get"),
            args=[ast.Constant(value=str(name)), *_],
        ):
            return container, name
    return None
