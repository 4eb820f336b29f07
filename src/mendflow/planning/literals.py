"""Finds the values that a goal spells out, which may be arguments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mendflow.model.base import Json
from mendflow.planning.clauses import QUOTED
from mendflow.planning.words import number_in, terms_of, words_of


class Literal(NamedTuple):
    value: Json
    start: int
    end: int
    doubt: float
    """How unlikely it is to be an argument at all."""
    kinds: frozenset[str] = frozenset()
    """Terms in the names of the inputs that it would suit."""


_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_PATTERNS = [
    (re.compile(pattern), terms_of(kinds))
    for pattern, kinds in {
        r"https?://[^\s,]*[^\s,.]": "url link",
        r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+": "email recipient address",
        rf"\b\d{{4}}-\d\d-\d\d\b|\b\d\d?/\d\d?/\d{{4}}|\b{_MONTH} \d\d?(?:st|nd|rd|th)?\b": "date",
        r"\b\d\d?:\d\d(?: ?[AaPp][Mm])?|\b\d\d? ?[AaPp][Mm]\b": "time",
        r"(?<![\w-])(?:#[\w-]+|[A-Za-z]+[-_]?\d[\w-]*)": "id code channel",
        r"(?<=\s)(?<!^then )(?!I\b)[A-ZÀ-Þ][\w&]*(?: [A-ZÀ-Þ][\w&]*)*": "name city location query",
    }.items()
]
_PERCENT = re.compile(r"[\w.]+\s*(?:%|per ?cent)")
_SIGNS = {"comma": ",", "space": " ", "dash": "-", "hyphen": "-", "underscor": "_", "slash": "/"}
_RATES, _SEPARATORS = terms_of("rate percent fraction"), terms_of("separator sep delimiter")


def literals_in(clause: str) -> list[Literal]:
    found = [Literal(m[0][1:-1], m.start(), m.end(), 0.0) for m in QUOTED.finditer(clause)]

    def is_free(start: int) -> bool:
        return not any(one.start <= start < one.end for one in found)

    for pattern, kinds in _PATTERNS:
        matches = [match for match in pattern.finditer(clause) if is_free(match.start())]
        found += (Literal(match[0], match.start(), match.end(), 0.2, kinds) for match in matches)
    return [*found, *(one for one in _single_words(clause) if is_free(one.start))]


def _single_words(clause: str) -> Iterator[Literal]:
    for word in words_of(clause):
        start = word.start
        spelled = re.match(r"[\w-]*", clause[start:])
        text = spelled[0] if spelled else ""
        if (number := number_in(word.term)) is not None:
            if _PERCENT.match(clause, start):
                yield Literal(round(number / 100, 12), start, start + 1, 0.15, _RATES)
                yield Literal(number, start, start + 1, 0.15, _RATES)
            else:
                yield Literal(number, start, start + 1, 0.0)
                yield Literal(word.term, start, start + 1, 0.8)
        elif word.term in _SIGNS:
            yield Literal(_SIGNS[word.term], start, start + 1, 0.6, _SEPARATORS)
        elif text:
            yield Literal(text, start, start + 1, 2.4)
