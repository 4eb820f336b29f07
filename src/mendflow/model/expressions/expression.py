"""One compiled expression. A first cut: it does not bound its work yet."""

import ast
import builtins
import json
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from mendflow.model.base import Json
from mendflow.model.expressions.errors import Fault, Skipped
from mendflow.model.expressions.names import NAMESPACES, Namespace, Reference

_PURE = "len str int float bool list dict set tuple round abs min max sum sorted reversed range enumerate zip any all isinstance divmod pow ord chr repr map filter"


def _first(*options: Any) -> Any:
    for option in options:
        try:
            return option()
        except Skipped:
            pass
    return None


def _read(value: Any, key: Any, of: str) -> Any:
    if isinstance(value, Namespace):
        return value.lookup(key)
    try:
        return value[key]
    except KeyError:
        raise Fault(
            "missing_key", f"`{of}` has no key {key!r}; it has {list(value)}", of=of, key=key
        ) from None
    except IndexError:
        raise Fault("index", f"`{of}` has no item {key!r}", of=of, key=key) from None


_GLOBALS = {n: getattr(builtins, n) for n in _PURE.split()} | dict(
    true=True,
    false=False,
    null=None,
    first=_first,
    _read=_read,
    to_json=json.dumps,
    from_json=json.loads,
    floor=math.floor,
    ceil=math.ceil,
)


class _Rewrite(ast.NodeTransformer):
    def __init__(self, bound: set[str]) -> None:
        self.bound = bound
        self.references: dict[Reference, None] = {}
        self.inside = False

    def read(self, node: Any) -> Any:
        keys: list[Any] = []
        root = node
        while isinstance(root, ast.Attribute) or (
            isinstance(root, ast.Subscript) and isinstance(root.slice, ast.Constant)
        ):
            keys.insert(0, root.attr if isinstance(root, ast.Attribute) else root.slice.value)
            root = root.value
        if isinstance(root, ast.Name) and root.id not in self.bound and root.id not in _GLOBALS:
            if root.id in NAMESPACES and not keys:
                raise Fault("syntax", f"write `{root.id}.<name>`")
            self.references[Reference(root.id, tuple(keys))] = None
            of = root.id
            for key in keys:
                root = ast.Call(
                    ast.Name("_read", ast.Load()), [root, ast.Constant(key), ast.Constant(of)], []
                )
                of += f".{key}" if isinstance(key, str) else f"[{key}]"
            return root
        if isinstance(node, ast.Name):
            return node
        of = ast.unparse(node.value)
        key = ast.Constant(node.attr) if isinstance(node, ast.Attribute) else self.visit(node.slice)
        return ast.Call(
            ast.Name("_read", ast.Load()), [self.visit(node.value), key, ast.Constant(of)], []
        )

    visit_Name = visit_Attribute = visit_Subscript = read

    def visit_Call(self, node: Any) -> Any:
        if isinstance(node.func, ast.Attribute) and not node.func.attr.startswith("_"):
            node.func.value = self.visit(node.func.value)
        elif not isinstance(node.func, ast.Name) or node.func.id not in _GLOBALS:
            raise Fault("name", "unknown function")
        node.args = [self.visit(a) for a in node.args]
        node.keywords = [self.visit(a) for a in node.keywords]
        if getattr(node.func, "id", "") == "first":
            node.args = [
                ast.Lambda(ast.arguments([], [], None, [], [], None, []), a) for a in node.args
            ]
        return node


class Expression:
    def __init__(self, source: str) -> None:
        self.source = source
        try:
            self.tree: ast.expr = ast.parse(f"({source}\n)", mode="eval").body
            nodes = list(ast.walk(self.tree))
            rewrite = _Rewrite(
                {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
                | {n.arg for n in nodes if isinstance(n, ast.arg)}
            )
            self._code = compile(
                ast.fix_missing_locations(rewrite.visit(ast.parse(f"({source}\n)", mode="eval"))),
                "",
                "eval",
            )
        except SyntaxError as error:
            raise Fault("syntax", error.msg).within(source) from None
        except Fault as fault:
            raise fault.within(source) from None
        self.references: tuple[Reference, ...] = tuple(rewrite.references)

    def evaluate(self, names: Mapping[str, object]) -> Json:
        try:
            value = eval(self._code, {"__builtins__": _GLOBALS, **names})
        except Fault as fault:
            raise fault.within(self.source) from None
        except (TypeError, ValueError, ArithmeticError, NameError, AttributeError) as error:
            raise Fault("type", str(error)).within(self.source) from None
        return value if isinstance(value, str | int | float | list | dict | None) else list(value)


@lru_cache(maxsize=4096)
def compile_expression(source: str) -> Expression:
    return Expression(source.strip())
