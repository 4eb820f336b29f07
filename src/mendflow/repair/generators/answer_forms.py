"""The form that a model's answer must have, worked out from what reads it."""

import ast
from dataclasses import dataclass

from mendflow.model.base import Json
from mendflow.model.values import is_number
from mendflow.repair.generators.uses import Use
from mendflow.repair.scene import Scene
from mendflow.repair.syntax import Source
from mendflow.repair.values import EACH


@dataclass(frozen=True)
class AnswerForm:
    _scene: Scene
    _uses: list[Use]

    def labels(self, path: tuple[Json, ...] = ()) -> list[str]:
        """The texts that the answer's readers compare it with or look it up by."""
        labels: list[str] = []
        for use in self._uses:
            if use.origin.path != path:
                continue
            parents = Source(use.site.source, use.site.expression.tree).parents
            node: ast.AST | None = use.node
            while isinstance(node, ast.Attribute | ast.Call | ast.Name):
                node = parents.get(node)
            others = (
                [node.left, *node.comparators]
                if isinstance(node, ast.Compare)
                else getattr(getattr(node, "value", None), "keys", [])
            )
            for other in others:
                members = getattr(other, "elts", [other])
                labels += [
                    m.value
                    for m in members
                    if isinstance(m, ast.Constant) and isinstance(m.value, str)
                ]
        return list(dict.fromkeys(labels))

    def expected_of(self, path: tuple[Json, ...]) -> list[Json]:
        """What the cases expect of an output that is just this part of the answer."""
        names = [
            u.site.path[1]
            for u in self._uses
            if u.origin.path == path
            and u.site.owner is None
            and not u.site.is_check
            and u.node is u.site.expression.tree
        ]
        return [
            r.outcome.expected[n]
            for r in self._scene.rounds_in(None)
            for n in names
            if n in r.outcome.expected
        ]

    def schema(self, path: tuple[Json, ...]) -> dict[str, Json]:
        below = [use for use in self._uses if use.origin.path[:-1] == path and use.origin.path]
        keys = dict.fromkeys(use.origin.path[-1] for use in below)
        if EACH in keys:
            return {"type": "array", "items": self.schema((*path, EACH))}
        if keys:
            required = list(
                dict.fromkeys(use.origin.path[-1] for use in below if not use.is_optional)
            )
            return {
                "type": "object",
                "properties": {k: self.schema((*path, k)) for k in keys},
                "required": required,
            }
        expected = self.expected_of(path)
        if self.labels(path) or (expected and all(isinstance(one, str) for one in expected)):
            return {"type": "string"}
        if expected and all(isinstance(one, bool) for one in expected):
            return {"type": "boolean"}
        return {"type": "number"} if expected and all(map(is_number, expected)) else {}
