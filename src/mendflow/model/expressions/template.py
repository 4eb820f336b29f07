"""JSON values whose strings hold expressions."""

import re
from collections.abc import Callable, Mapping
from typing import TypeAlias
from urllib.parse import quote

from mendflow.model.base import Json
from mendflow.model.expressions.errors import ExpressionError, Fault, Place
from mendflow.model.expressions.expression import Expression
from mendflow.model.expressions.results import Output
from mendflow.model.expressions.text import OPEN, sole_expression, split_text
from mendflow.model.expressions.work import check_text
from mendflow.model.values import as_text

Names: TypeAlias = Mapping[str, object]
Render: TypeAlias = Callable[[Output, Names], Json]

# The most that percent-encoding makes of one character.
_ENCODED_LENGTH = 12
_DOT_SEGMENT = re.compile(r"(?<![^/])(?:\.|%2[eE]){1,2}(?![^/])")


class Template:
    """A value to render. What has no expression in it is shared between renderings."""

    def __init__(self, value: Json, *, url: bool) -> None:
        self._value = value
        self._is_url = url
        self._found: list[tuple[Place, Expression]] = []
        self._render = self._compile(value, ())
        self.expressions = tuple(self._found)

    def render(self, names: Names) -> Json:
        return self._render(Output(), names) if self._render else self._value

    def _compile(self, value: Json, place: Place) -> Render | None:
        if isinstance(value, str):
            return self._compile_text(value, place)
        if isinstance(value, dict):
            return self._compile_dict(value, place)
        if not isinstance(value, list):
            return None
        items = [(item, self._compile(item, (*place, i))) for i, item in enumerate(value)]
        if not any(render for _, render in items):
            return None
        return lambda output, names: [
            render(output, names) if render else item for item, render in items
        ]

    def _compile_dict(self, value: dict[str, Json], place: Place) -> Render | None:
        entries = [
            (key, self._compile(key, (*place, key)), item, self._compile(item, (*place, key)))
            for key, item in value.items()
        ]
        computed = [key for key, render_key, _, _ in entries if render_key]
        if not computed and not any(render_item for *_, render_item in entries):
            return None

        def render(output: Output, names: Names) -> Json:
            made = {}
            for written, render_key, item, render_item in entries:
                key = as_text(render_key(output, names)) if render_key else written
                if key in made:
                    culprit = written if render_key else computed[0]
                    fault = Fault("value", "two keys come out the same; make them differ")
                    raise fault.within(culprit).at((*place, culprit))
                made[key] = render_item(output, names) if render_item else item
            return made

        return render

    def _compile_text(self, text: str, place: Place) -> Render | None:
        if OPEN not in text:
            return None
        try:
            pieces = split_text(text.strip() if self._is_url else text)
        except ExpressionError as error:
            raise error.at(place) from None
        self._found += [(place, piece) for piece in pieces if isinstance(piece, Expression)]
        sole = sole_expression(pieces)
        join = _join_url if self._is_url else _join_text

        def render(output: Output, names: Names) -> Json:
            try:
                return sole.evaluate_into(output, names) if sole else join(pieces, output, names)
            except ExpressionError as error:
                raise error.at(place) from None
            except Fault as fault:
                raise fault.within(text).at(place) from None

        return render


def compile_template(value: Json, *, url: bool = False) -> Template:
    return Template(value, url=url)


def _texts(pieces: list[str | Expression], output: Output, names: Names) -> list[str]:
    texts = []
    length = 0
    for piece in pieces:
        text = piece if isinstance(piece, str) else as_text(piece.evaluate_into(output, names))
        length += len(text)
        check_text(length)
        texts.append(text)
    return texts


def _join_text(pieces: list[str | Expression], output: Output, names: Names) -> str:
    return "".join(_texts(pieces, output, names))


def _join_url(pieces: list[str | Expression], output: Output, names: Names) -> str:
    url = ""
    data: list[tuple[int, int, Expression]] = []
    for number, (piece, text) in enumerate(zip(pieces, _texts(pieces, output, names), strict=True)):
        if number and isinstance(piece, Expression):
            check_text(len(url) + _ENCODED_LENGTH * len(text))
            text = quote(text, safe="", errors="surrogatepass")
            data.append((len(url), len(url) + len(text), piece))
        url += text
    # Encoding cannot protect `..`: clients and servers read `%2E%2E` as the same thing.
    path = url.partition("#")[0].partition("?")[0]
    for dots in _DOT_SEGMENT.finditer(path):
        for start, end, expression in data:
            if start <= dots.end() and dots.start() <= end:
                cause = "it makes a segment of the url `.` or `..`, which leads to another path"
                raise Fault("value", f"{cause}; check the value first").within(expression.source)
    return url
