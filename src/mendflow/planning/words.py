"""Turns text and names into the terms that retrieval compares."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from mendflow.model.lexical import passage_terms, stem
from mendflow.planning import thesaurus

SYNONYM, PREFIX = 0.75, 0.6

_TOKEN = re.compile(
    r"(?:(?<![\w)])-)?\d+(?:,\d{3})*(?:\.\d+)?|%|[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+"
)
_FILLER = frozenset(thesaurus.FILLER.split())
_NEGATIONS = frozenset(thesaurus.NEGATIONS.split())
_AIMS = frozenset(("to", "into", "in", "as"))
_NUMBERS = {word: value for value, word in enumerate(thesaurus.NUMBERS.split())}
_TENS = {word: 10 * value for value, word in enumerate(thesaurus.TENS.split(), 2)}
_PHRASES = {
    tuple(map(stem, phrase.split())): meaning.split()
    for phrase, meaning in thesaurus.PHRASES.items()
}
_PHRASE_STARTS = frozenset(phrase[0] for phrase in _PHRASES)
_NEGATED_WORDS = 3

LIGHT = frozenset(map(stem, thesaurus.LIGHT.split()))
GENERIC = frozenset(map(stem, thesaurus.GENERIC.split()))


class Word(NamedTuple):
    term: str
    """A stem or a number. It starts with `!` after a negation."""
    start: int
    is_aim: bool
    """It follows `to`: this tells miles to kilometres from kilometres to miles."""


@lru_cache(maxsize=20_000)
def words_of(text: str) -> tuple[Word, ...]:
    words, is_aim, negated = [], False, 0
    for token, start in _rephrased(text):
        if token in _NEGATIONS:
            negated = _NEGATED_WORDS
        elif token in _AIMS or token == "from":
            is_aim = token != "from"
        elif token not in _FILLER and token != "t":
            for term in [stem(token)] if token.isascii() else passage_terms(token):
                words.append(Word("!" * bool(negated) + term, start, is_aim))
            negated = max(negated - 1, 0)
    return tuple(words)


def terms_of(text: str) -> frozenset[str]:
    return frozenset(word.term for word in words_of(text))


def number_in(term: str) -> float | None:
    if not (term[-1].isascii() and term[-1].isdigit() and term[0] != "!") or len(term) > 30:
        return None
    return float(term) if "." in term else int(term)


def synonyms(term: str) -> frozenset[str]:
    if term.startswith("!"):
        return frozenset(f"!{other}" for other in synonyms(term[1:]))
    return _synonyms().get(term, frozenset())


def is_abbreviation(short: str, long: str) -> bool:
    return 4 <= len(short) < len(long) and long.startswith(short) and short.isalpha()


@lru_cache(maxsize=1)
def _synonyms() -> dict[str, frozenset[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for line in thesaurus.SYNONYMS.splitlines():
        terms = list(map(stem, line.split()))
        for term in terms:
            found[term].update(terms)
    return {term: frozenset(others - {term}) for term, others in found.items()}


def _rephrased(text: str) -> Iterator[tuple[str, int]]:
    found = [(match[0].casefold(), match.start()) for match in _TOKEN.finditer(text)]
    stems = [stem(token) for token, _ in found]
    at = 0
    while at < len(found):
        token, start = found[at]
        sizes = (3, 2, 1) if stems[at] in _PHRASE_STARTS else ()
        phrases = (tuple(stems[at : at + size]) for size in sizes)
        if phrase := next(filter(_PHRASES.__contains__, phrases), None):
            yield from ((word, start) for word in _PHRASES[phrase])
            at += len(phrase)
            continue
        at += 1
        if token in _TENS:
            ones = _NUMBERS.get(found[at][0], 10) if at < len(found) else 10
            at += ones < 10
            token = str(_TENS[token] + ones % 10)
        elif token in _NUMBERS:
            token = str(_NUMBERS[token])
        yield "percent" if token == "%" else token.replace(",", ""), start
