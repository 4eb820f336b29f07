"""Ranks passages by the words that they share with a query (BM25).

SQLite's FTS5 gives no weight to a word that half of the passages hold, which in a collection of
a few pages is most of the words that matter. This uses Lucene's weights, which stay positive.
"""

import heapq
import math
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

import snowballstemmer  # type: ignore[import-untyped]

SATURATION = 1.2
LENGTH_WEIGHT = 0.75

# Scripts that do not set words apart: Thai, Lao, Burmese, Khmer, kana, Chinese and hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
)
# The scripts of India write vowels as marks, which \w does not match.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_ACCENT = re.compile("[\u0300-\u036f\u00ad]")
_FILLER = frozenset(
    "a about am an and are as at be been but by can could d did do does for from had has have "  # noqa: SIM905
    "how i if in is it its ll m me my of on or our please re s should so t that the their there "
    "this to ve was we were what when where which who why will with would you your".split()
)


class LexicalIndex:
    def __init__(self, texts: Iterable[str]) -> None:
        self._passages: dict[str, array[int]] = defaultdict(lambda: array("I"))
        self._counts: dict[str, array[int]] = defaultdict(lambda: array("I"))
        lengths = []
        for number, text in enumerate(texts):
            counts = Counter(passage_terms(text))
            lengths.append(counts.total())
            for term, count in counts.items():
                self._passages[term].append(number)
                self._counts[term].append(count)
        mean = sum(lengths) / len(lengths) if any(lengths) else 1
        self._damping = [
            SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / mean) for length in lengths
        ]

    def search(self, query: str, top: int) -> list[tuple[int, float]]:
        """The numbers and scores of the best passages. Ties go to the earlier one."""
        scores: dict[int, float] = defaultdict(float)
        for term in _query_terms(query):
            if passages := self._passages.get(term):
                rarity = math.log((len(self._damping) + 1) / (len(passages) + 0.5))
                for number, count in zip(passages, self._counts[term], strict=True):
                    scores[number] += rarity * count / (count + self._damping[number])
        return best(scores, top)


def best(scores: dict[int, float], top: int) -> list[tuple[int, float]]:
    return heapq.nsmallest(top, scores.items(), key=lambda scored: (-scored[1], scored[0]))


def passage_terms(text: str) -> Iterator[str]:
    for run, word in _words(text):
        if word:
            yield stem(word)
        else:
            yield from run
            yield from _pairs(run)


def _query_terms(query: str) -> Iterable[str]:
    words = _words(query)
    telling = [(run, word) for run, word in words if word not in _FILLER] or words
    return dict.fromkeys(
        term for run, word in telling for term in ([stem(word)] if word else _pairs(run) or [run])
    )


def _words(text: str) -> list[tuple[str, str]]:
    """Each is a run of unspaced script or a word, and the other of the two is empty."""
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _WORD.findall(unicodedata.normalize("NFC", plain))


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    if not word.isalpha() or len(word) > 40:
        return word
    # A stemmer holds state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))
