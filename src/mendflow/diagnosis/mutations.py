"""Small changes to a piece of source. They work on tokens, and so on any of the languages."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Literal, NamedTuple

from mendflow.model.base import Json
from mendflow.model.values import is_number

Change = Literal["operator", "constant", "unit", "name", "spelling", "term", "merge"]

UNITS = (100, 1000, 60, 3600, 1024)

_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_NUMBER = r"(?<![\w.])\d{1,15}(?:\.\d{1,15})?(?![\w.])"
_TOKEN = re.compile(
    rf"(?P<comment>#.*)|(?P<string>{_STRING})|(?P<number>{_NUMBER})|(?P<word>not in\b|is not\b|\w+)"
    r"|(?P<sign>[=!]==?|[<>+\-*]=|=>|->|&&|\|\||//|\*\*|[<>+\-*/%=])"
)
_ATOM = rf"(?:\((?:[^()]|\([^()]*\))*\)|[A-Za-z_]\w*(?:\.\w+|\[[^\[\]]*\]|\([^()]*\))*|{_NUMBER})"
_PRODUCT = rf"{_ATOM}(?: ?\* ?{_ATOM}){{0,3}}"
_PAIR = re.compile(rf"(?<![\w.])(?=(({_PRODUCT})( ?(?:[-/|]|//) ?)({_PRODUCT})))")
_SPREAD = re.compile(rf"(\*\*{_ATOM})(, ?)(\*\*{_ATOM})")
_TERM = re.compile(rf"(?<=[\w)\]]) ?[-+*/] ?({_ATOM})")
_SLICE = re.compile(r"\[-?\d*:-?\d*\]|\.(?:lower|upper|title|strip)\(\)")
_GROUPS = [
    ("<", "<=", ">", ">="), ("==", "!="), ("===", "!=="), ("and", "or"), ("&&", "||"),
    ("in", "not in"), ("is", "is not"), ("+", "-", "*"), ("*", "/"), ("/", "//"), ("%", "//"),
    ("+=", "-=", "="), ("min", "max", "sum"), ("any", "all"), ("some", "every"), ("True", "False"),
    ("true", "false"), ("round", "int", "floor", "ceil"), ("lower", "upper"), ("sum", "len"),
    ("toLowerCase", "toUpperCase"), ("startswith", "endswith"), ("break", "continue"),
]  # fmt: skip


class Mutation(NamedTuple):
    source: str
    change: Change
    likelihood: float


def _spliced(source: str, span: tuple[int, int], text: str) -> str:
    return source[: span[0]] + text + source[span[1] :]


def mutations(
    source: str, values: Sequence[Json], alternatives: Mapping[str, Sequence[str]]
) -> Iterator[Mutation]:
    """`values` are those that the source read; `alternatives` names that could stand for a name."""
    for token in _TOKEN.finditer(source):
        for text, change, likelihood in _for_token(token, values, alternatives):
            yield Mutation(_spliced(source, token.span(), text), change, likelihood)
    for pair in _PAIR.finditer(source):
        swapped = _spliced(source, pair.span(1), pair[4] + pair[3] + pair[2])
        yield Mutation(swapped, "merge" if "|" in pair[3] else "operator", 0.9)
    for pair in _SPREAD.finditer(source):
        yield Mutation(_spliced(source, pair.span(), pair[3] + pair[2] + pair[1]), "merge", 0.9)
    for term in _TERM.finditer(source):
        is_unit = term[1] in map(str, UNITS)
        yield Mutation(_spliced(source, term.span(), ""), "unit" if is_unit else "term", 0.85)
    for cut in _SLICE.finditer(source):
        yield Mutation(_spliced(source, cut.span(), ""), "term", 0.85)


def _for_token(
    token: re.Match[str], values: Sequence[Json], alternatives: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, Change, float]]:
    text, before = token[0], token.string[: token.start()].rstrip()
    if token.lastgroup == "number":
        yield from _for_number(text, before, token.string[token.end() :].lstrip(), values)
    elif token.lastgroup == "string":
        quote, content = text[0], text[1:-1]
        yield from ((quote + one + quote, "name", 0.8) for one in alternatives.get(content, ()))
        if content not in alternatives:
            near = get_close_matches(content, list(alternatives)[:100], n=2, cutoff=0.7)
            yield from ((quote + one + quote, "spelling", 0.85) for one in near)
        texts = dict.fromkeys(v for v in values if isinstance(v, str) and len(v) <= 40)
        near = [one for one in texts if one.casefold()[:4] == content.casefold()[:4]]
        for value in [one for one in dict.fromkeys([*near, *texts]) if one != content][:4]:
            yield repr(value), "constant", 0.88 if value in near else 0.3
    elif text == "not":
        yield "", "operator", 0.9
    else:
        others = (one for group in _GROUPS if text in group for one in group if one != text)
        yield from ((one, "operator", 0.9) for one in dict.fromkeys(others))
        yield from ((one, "name", 0.8) for one in alternatives.get(text, ()))


def _for_number(
    text: str, before: str, after: str, values: Sequence[Json]
) -> Iterator[tuple[str, Change, float]]:
    number = float(text) if "." in text else int(text)
    if isinstance(number, int):
        yield str(number + 1), "constant", 0.8
        yield str(number - 1), "constant", 0.8
    if before.endswith("["):
        yield "0" if number else "-1", "constant", 0.8
        return
    if before.endswith("[-"):
        yield "0", "constant", 0.8
        return
    for factor in (10, 0.1, 100, 0.01) if number else ():
        yield written(number * factor), "constant", 0.7
    if before.endswith(("<", ">", "<=", ">=")) or after.startswith(("<", ">")):
        seen = [value for value in values if is_number(value)]
        for value in {min(seen), max(seen)} if seen else ():
            yield from ((written(value + step), "constant", 0.6) for step in (0.001, -0.001))


def written(number: float) -> str:
    return f"{number:.10g}"


def numbers_in(source: str) -> Iterator[tuple[str, float, str]]:
    """Each number, with the source before it and after it."""
    for token in _TOKEN.finditer(source):
        if token.lastgroup == "number" and not source[: token.start()].endswith("["):
            yield source[: token.start()], float(token[0]), source[token.end() :]
