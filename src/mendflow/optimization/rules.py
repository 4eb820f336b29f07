"""Learns a short condition that picks out the hard cases, and writes it as an expression."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from mendflow.model.base import Json
from mendflow.model.values import is_number

_MOST_TESTS, _LEAST_EASY_SHARE, _FEW_VALUES = 4, 0.2, 12
_MOST_THRESHOLDS, _WORDS_READ = 64, 300
# Of two tests that do equally well, a word is the likelier accident.
_WORD_DOUBT, _EASY_CASE_COST = 0.3, 0.4


def hard_cases_rule(rows: Sequence[Mapping[str, Json]], hard: set[int]) -> str | None:
    """Each row maps an expression to its value in one case. None if no short rule covers `hard`."""
    tests = list(_tests(rows))
    chosen: list[str] = []
    covered: set[int] = set()
    while (left := hard - covered) and tests and len(chosen) < _MOST_TESTS:
        worth = [
            len(met & left) - _EASY_CASE_COST * len(met - hard - covered) - doubt
            if len(met & left) >= min(2, len(left)) and (len(met & hard) > 1 or not doubt)
            else -len(rows)
            for _, met, doubt in tests
        ]
        if max(worth) == -len(rows):
            break
        source, met, _ = tests[worth.index(max(worth))]
        chosen.append(source)
        covered |= met
    is_useful = chosen and hard <= covered and len(covered) <= (1 - _LEAST_EASY_SHARE) * len(rows)
    return " or ".join(chosen) if is_useful else None


def _tests(rows: Sequence[Mapping[str, Json]]) -> Iterator[tuple[str, set[int], float]]:
    """Each with the rows that meet it. They hold for a null too, which no row may have shown."""
    for source in sorted(set.intersection(*(set(row) for row in rows))) if rows else ():
        values = [row[source] for row in rows]
        if all(map(is_number, values)):
            yield from _thresholds(f"({source} or 0)", values)
        elif all(isinstance(value, list) for value in values):
            yield from _thresholds(f"len({source} or [])", list(map(len, values)))
        elif all(isinstance(value, str | bool) for value in values):
            if len(distinct := sorted(set(values), key=str)) <= min(_FEW_VALUES, len(rows) - 2):
                for one in distinct:
                    yield f"{source} == {one!r}", {at for at, v in enumerate(values) if v == one}, 0
            if all(isinstance(value, str) for value in values):
                yield from _thresholds(f"len(as_text({source}))", list(map(len, values)))
                yield from _words(f"as_text({source}).lower()", [one.lower() for one in values])


def _thresholds(source: str, values: Sequence[float]) -> Iterator[tuple[str, set[int], float]]:
    gaps = sorted(pairwise(sorted(set(values))), key=lambda gap: gap[0] - gap[1])
    for low, high in gaps[:_MOST_THRESHOLDS]:
        limit = (low + high) / 2
        above = {at for at, value in enumerate(values) if value > limit}
        yield f"{source} > {limit:g}", above, 0
        yield f"{source} < {limit:g}", set(range(len(values))) - above, 0


def _words(source: str, texts: Sequence[str]) -> Iterator[tuple[str, set[int], float]]:
    seen: dict[str, int] = defaultdict(int)
    for text in texts:
        for word in set(re.findall(r"[^\W\d]{3,}|[?!]", text)[:_WORDS_READ]):
            seen[word] += 1
    for word in sorted((one for one in seen if seen[one] > 1), key=lambda one: (-len(one), one)):
        met = {at for at, text in enumerate(texts) if word in text}
        yield f"{word!r} in {source}", met, _WORD_DOUBT
        yield f"{word!r} not in {source}", set(range(len(texts))) - met, 2 * _WORD_DOUBT
