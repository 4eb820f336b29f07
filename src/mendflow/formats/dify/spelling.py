"""An expression as Dify spells it: a selector, a text with references, or a list of conditions."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

from mendflow.formats.dify.conditions import ORDERS, TESTS, comparison, condition
from mendflow.formats.dify.nodes.http import pasted
from mendflow.formats.dify.scope import Draft, Reader
from mendflow.formats.dify.values import Value
from mendflow.formats.platforms import UnsupportedError
from mendflow.formats.platforms.editing import (
    canonical,
    clauses_of,
    constants_in,
    pieces_of,
    tree_of,
)
from mendflow.model.base import Json
from mendflow.model.expressions import marked

Selector = list[str]
_OF_TEXT = ("is", "is not", "contains", "not contains", "start with", "end with", "in", "not in")


def reference(selector: Selector) -> str:
    return f"{{{{#{'.'.join(selector)}#}}}}"


class Speller:
    """Raises ValueError for whatever Dify has no way to write."""

    def __init__(self, draft: Draft, reader: Reader | None = None) -> None:
        self._draft = draft
        self._reader = reader or Reader(draft.block, draft.node)
        self._values: dict[str, tuple[Selector, Value]] = {}
        for selector in self._within_reach():
            self._learn(selector)
        self._lost = {canonical(source): selector for source, selector in draft.lost.items()}

    def _within_reach(self) -> Iterator[Selector]:
        """A node may read only those that lead to it."""
        app, place = self._draft.app, self._reader.place
        yield from app.selectors.values()
        for namespace, name in (("env", "environment"), ("conversation", "conversation")):
            yield from ([namespace, one] for one in app.variables(name))
        block = self._reader.block
        while True:
            yield from map(list, block.given)
            for node_id, other in block.drafts.items():
                if place is None or block.flow.precedes(node_id, place.id):
                    yield from ([node_id, name] for name in other.outputs)
            if (holder := block.holder) is None:
                return
            block, place = holder.block, holder.node

    def _learn(self, selector: Selector) -> None:
        if (found := self._reader.find(selector)) is None:
            return
        for value in (replace(found, skippable=False, exists=None), found, found.otherwise()):
            forms = [value.source, value.string(), value.markdown().source, value.or_zero()]
            forms += [f"{value.source} or None", f"{value.source} or []"]
            forms += [value.otherwise(".".join(selector)).source]
            for form in forms:
                self._values.setdefault(canonical(form), (selector, found))
        for shown in (Value.text, Value.markdown):
            piece = self._reader.piece(".".join(selector), shown, strict=False)
            if isinstance(piece, Value):
                self._values.setdefault(canonical(piece.source), (selector, found))

    def _find(self, tree: ast.expr) -> Selector | None:
        source = ast.unparse(tree)
        if source in self._values or source in self._lost:
            return self._lost.get(source) or self._values[source][0]
        for node in ast.walk(tree):
            match node:
                case ast.Attribute(holder, key) | ast.Subscript(holder, ast.Constant(str(key))):
                    self._learn_field(holder, key)
        return self._values[source][0] if source in self._values else None

    def _learn_field(self, holder: ast.expr, key: str) -> None:
        """A field of an object, or an output of a tool that the file does not list."""
        for node_id, other in self._draft.app.drafts.items():
            if other.any_output and other.fidelity == "tool" and other.own == ast.unparse(holder):
                self._learn([node_id, key])
        outer = self._find(holder)
        if (
            outer
            and (value := self._reader.find(outer))
            and value.kind in ("object", "any", "file")
        ):
            self._learn([*outer, key])

    def selector(self, field: Json) -> Selector:
        match pieces_of(field, self._find) if isinstance(field, str) else []:
            case [list(selector)]:
                return selector
        raise ValueError("Dify takes only a variable here")

    def pasted(self, field: str) -> Selector | None:
        """The variable that a value of a JSON body is, if it stands there without quotes."""
        for selector, value in self._values.values():
            known = value.otherwise()
            if field == marked(pasted(known)) and (known.kind != "string" or "from_json" in field):
                return selector
        return None

    def text(self, field: Json) -> str:
        if not isinstance(field, str):
            raise ValueError("Dify takes only text here")
        fixed = {canonical(source): text for source, text in self._draft.placeholders.items()}

        def spelled(tree: ast.expr) -> str | None:
            selector = self._find(tree)
            return fixed.get(ast.unparse(tree), reference(selector) if selector else None)

        return "".join(pieces_of(field, spelled))

    def conditions(self, test: Json, old: list[dict[str, Json]]) -> tuple[str, list[Json]]:
        """Each comparison that Dify offers is converted in turn, to see which gives this one."""
        tree, known = tree_of(test), dict[str, Json]()
        inner = [one for one in ast.walk(tree) if isinstance(one, ast.expr)]
        selectors = list({tuple(one): one for one in filter(None, map(self._find, inner))}.values())
        operands = [one if isinstance(one, list | bool) else str(one) for one in constants_in(tree)]
        operands += [*map(reference, selectors), ""]
        for selector, operator, operand in product(
            selectors, (*TESTS, *ORDERS, *_OF_TEXT), operands
        ):
            value = self._reader.need(selector)
            if (operator in ORDERS) != (value.kind == "number") and operator not in TESTS:
                continue
            like = next((one for one in old if one.get("variable_selector") == selector), {})
            written = dict(like) or {"id": "-".join(selector), "varType": value.kind}
            written |= {"variable_selector": selector, "comparison_operator": operator}
            written["value"] = "" if operator in TESTS else operand
            for one in (value, replace(value, nullable=False)):
                with suppress(UnsupportedError):
                    known.setdefault(
                        canonical(comparison(self._reader, one, operator, operand)), written
                    )
        known |= {canonical(condition(self._reader, one)): one for one in old}
        return clauses_of(tree, known)
