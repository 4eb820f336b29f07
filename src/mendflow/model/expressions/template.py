"""JSON values whose strings hold expressions."""

from collections.abc import Callable, Mapping
from typing import TypeAlias
from urllib.parse import quote

from mendflow.model.base import Json
from mendflow.model.expressions.errors import ExpressionError, Place
from mendflow.model.expressions.expression import Expression
from mendflow.model.expressions.text import sole_expression, split_text
from mendflow.model.values import as_text

Render: TypeAlias = Callable[[Mapping[str, object]], Json]


class Template:
    def __init__(self, render: Render, expressions: tuple[tuple[Place, Expression], ...]) -> None:
        self._render = render
        self.expressions = expressions

    def render(self, names: Mapping[str, object]) -> Json:
        return self._render(names)


def compile_template(value: Json, *, url: bool = False) -> Template:
    found: list[tuple[Place, Expression]] = []

    def build(value: Json, place: Place) -> Render:
        if isinstance(value, dict):
            pairs = [(build(k, (*place, k)), build(v, (*place, k))) for k, v in value.items()]
            return lambda names: {as_text(k(names)): v(names) for k, v in pairs}
        if isinstance(value, list):
            items = [build(v, (*place, i)) for i, v in enumerate(value)]
            return lambda names: [item(names) for item in items]
        if not isinstance(value, str):
            return lambda names: value
        try:
            pieces = split_text(value)
        except ExpressionError as error:
            raise error.at(place) from None
        found.extend((place, p) for p in pieces if isinstance(p, Expression))
        sole = sole_expression(pieces)

        def render(names: Mapping[str, object]) -> Json:
            try:
                if sole:
                    return sole.evaluate(names)
                texts = [p if isinstance(p, str) else as_text(p.evaluate(names)) for p in pieces]
            except ExpressionError as error:
                raise error.at(place) from None
            return "".join(
                quote(t, safe="") if url and i and not isinstance(pieces[i], str) else t
                for i, t in enumerate(texts)
            )

        return render

    render = build(value, ())
    return Template(render, tuple(found))
