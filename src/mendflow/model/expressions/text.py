"""Finding the `${{ … }}` markers in a text."""

import re
from typing import NamedTuple

from mendflow.model.expressions.errors import ExpressionError, Fault
from mendflow.model.expressions.expression import Expression, compile_expression

OPEN = "${{"
CLOSE = "}}"

_TOKEN = re.compile(r"""[{}]|#[^\n{}]*|'''|\"\"\"|['"]""")
_REST_OF_STRING = {
    quote: re.compile(rf"(?:[^\\{quote[0]}]++|\\.|(?!{quote}){quote[0]})*+{quote}", re.DOTALL)
    for quote in ("'", '"', "'''", '"""')
}


class Marker(NamedTuple):
    """`text[start:end]` is a whole marker, and `text[source_start:source_end]` its source."""

    start: int
    end: int
    source_start: int
    source_end: int
    expression: Expression


def marked(source: str) -> str:
    """A template that gives the value of this expression."""
    return f"{OPEN} {source} {CLOSE}"


def as_literal(text: str) -> str:
    """A template that gives this very text."""
    return text.replace("${{", "${{ '${{' }}")


def find_markers(text: str) -> list[Marker]:
    markers = []
    end = 0
    while (start := text.find(OPEN, end)) >= 0:
        close = _find_close(text, start)
        end = close + len(CLOSE)
        inside = text[start + len(OPEN) : close]
        expression = compile_expression(inside)
        first = close - len(inside.lstrip())
        markers.append(Marker(start, end, first, first + len(expression.source), expression))
    return markers


def _find_close(text: str, start: int) -> int:
    depth = 0
    position = start + len(OPEN)
    cause = "`${{` is never closed; add `}}`, or write `${{ '${{' }}` for the marker itself"
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token[0].startswith("#"):
            continue
        if token[0] == "{":
            depth += 1
        elif token[0] == "}":
            if depth == 0 and text.startswith(CLOSE, token.start()):
                return token.start()
            depth = max(depth - 1, 0)
        elif rest := _REST_OF_STRING[token[0]].match(text, position):
            position = rest.end()
        else:
            cause = f"a quote is never closed, so neither is `${{{{`; add the missing {token[0]}"
            break
    raise Fault("syntax", cause).within(text[start:])


def split_text(text: str) -> list[str | Expression]:
    """The literal pieces and the expressions of a text, in order, with no empty piece."""
    pieces: list[str | Expression] = []
    end = 0
    for marker in find_markers(text):
        pieces += text[end : marker.start], marker.expression
        end = marker.end
    return [piece for piece in (*pieces, text[end:]) if piece]


def sole_expression(pieces: list[str | Expression]) -> Expression | None:
    """The expression that is the whole of a text, white space aside."""
    match [piece for piece in pieces if isinstance(piece, Expression) or piece.strip()]:
        case [Expression() as expression]:
            return expression
    return None


def compile_condition(text: str | bool) -> Expression:
    """A condition is one expression, with or without its marker."""
    if isinstance(text, bool):
        return compile_expression(str(text))
    start = text.find(OPEN)
    # A marker after an open quote is a string's content: `'${{' in inputs.text`.
    if start < 0 or (_is_in_string(text, start) and not _has_marker(text)):
        return compile_expression(text)
    if expression := sole_expression(split_text(text)):
        return expression
    cause = "a condition is one expression; put one `${{ }}` around all of it, or none at all"
    raise Fault("syntax", cause).within(text.strip())


def _has_marker(text: str) -> bool:
    """`'${{ a }}' == 'b'` is a mistake, which would quietly be false for ever."""
    try:
        return any(marker.expression.references for marker in find_markers(text))
    except ExpressionError:
        return False


def _is_in_string(text: str, offset: int) -> bool:
    position = 0
    while token := _TOKEN.search(text, position, offset):
        position = token.end()
        if token[0] in _REST_OF_STRING:
            rest = _REST_OF_STRING[token[0]].match(text, position, offset)
            if rest is None:
                return True
            position = rest.end()
    return False
