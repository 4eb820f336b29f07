"""What can be told of a Python node's results without running it."""

import ast
from collections import defaultdict
from collections.abc import Iterator

_OF_CALLS = {
    **dict.fromkeys(("str", "join", "strip", "lower", "upper", "replace", "format"), "string"),
    **dict.fromkeys(("dumps", "strftime", "isoformat", "title"), "string"),
    **dict.fromkeys(("int", "float", "len", "round", "sum", "abs"), "number"),
    **dict.fromkeys(("bool", "any", "all", "startswith", "endswith", "isinstance"), "boolean"),
    **dict.fromkeys(("list", "sorted", "split", "splitlines", "findall"), "array"),
    "dict": "object",
}
_OF_CONSTANTS = {str: "string", int: "number", float: "number", bool: "boolean"}
UNKNOWN = "any"
COMPUTED = "computed"
"""The result of an operator: of some kind, but never null."""


class Returns:
    """The kinds that `main` may return. UNKNOWN among them means that null is possible too."""

    def __init__(self, tree: ast.Module | None) -> None:
        body = tree.body if tree else []
        mains = [one for one in body if isinstance(one, ast.FunctionDef) and one.name == "main"]
        inside = list(ast.walk(mains[-1])) if mains else []
        self._values = [node.value for node in inside if isinstance(node, ast.Return)] or [None]
        self._own = (
            {n.name for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)} if tree else ()
        )
        assigned: dict[ast.AST, ast.expr | None] = {}
        for node in inside:
            if isinstance(node, ast.Assign):
                assigned |= dict.fromkeys(node.targets, node.value)
            elif isinstance(node, ast.AugAssign):
                assigned[node.target] = ast.BinOp(node.target, node.op, node.value)
        self._bindings: dict[str, list[ast.expr | None]] = defaultdict(list)
        for node in inside:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._bindings[node.id].append(assigned.get(node))
            elif isinstance(node, ast.arg):
                self._bindings[node.arg].append(None)

    def whole(self) -> set[str]:
        return {kind for value in self._values for kind in self._kinds(value)}

    def at(self, key: str) -> set[str]:
        return {kind for value in self._values for kind in self._kinds(_entry(value, key))}

    def _kinds(self, value: ast.expr | None) -> Iterator[str]:
        pending, followed = [value], set()
        while pending:
            match pending.pop():
                case ast.IfExp(body=body, orelse=orelse):
                    pending += body, orelse
                case ast.BoolOp(values=values):
                    pending += values
                case ast.Name(id=name) if name in self._bindings:
                    pending += [] if name in followed else self._bindings[name]
                    followed.add(name)
                case other:
                    yield self._kind(other)

    def _kind(self, value: ast.expr | None) -> str:
        match value:
            case ast.Constant(value=constant):
                return _OF_CONSTANTS.get(type(constant), UNKNOWN)
            case ast.JoinedStr():
                return "string"
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return "boolean"
            case ast.List() | ast.ListComp():
                return "array"
            case ast.Dict() | ast.DictComp():
                return "object"
            case ast.BinOp() | ast.UnaryOp():
                return COMPUTED
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                return UNKNOWN if name in self._own else _OF_CALLS.get(name, UNKNOWN)
        return UNKNOWN


def _entry(value: ast.expr | None, key: str) -> ast.expr | None:
    if not isinstance(value, ast.Dict) or not all(isinstance(k, ast.Constant) for k in value.keys):
        return None
    entries = zip(value.keys, value.values, strict=True)
    return {getattr(name, "value", None): entry for name, entry in entries}.get(key)
