"""The numbers and words that a wrong constant may have been meant to be."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from math import floor, log10
from statistics import median

from mendflow.model.base import Json
from mendflow.model.identity import without_indexes
from mendflow.model.values import is_number
from mendflow.repair.names import likeness
from mendflow.repair.outcomes import Outcome
from mendflow.repair.scene import Scene
from mendflow.repair.values import leaves

_NUMBER = re.compile(r"(?<![\w.])(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)(\s*%|\s*per ?cent)?")
_SPELLED = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve",
]  # fmt: skip
_QUOTED = re.compile(r"""'([^'\n]{1,40})'|"([^"\n]{1,40})\"""")
# The wording that puts a bound itself with the values above it, and with those below it.
_WITH_ABOVE = (
    r"(at least|under|below|(less|fewer) than|from|reach\w*)\W{1,3}§"
    r"|§[^.,;]{0,16}(or|and) (more|over|above|up|higher|older)"
)
_WITH_BELOW = (
    r"(at most|over|above|beyond|more than|up to|within|exceed\w*)\W{1,3}§"
    r"|§[^.,;]{0,16}(or|and) (less|fewer|under|below|lower)"
)
_LONGEST_WORD = 40
_CENT = 0.0051


class Vocabulary:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        texts = [(path, value) for path, value in leaves(scene.document) if isinstance(value, str)]
        said = {"goal", "description", "checks", "ask"}
        self.prose = " ".join(text for path, text in texts if not said.isdisjoint(path))
        logic = [
            value
            for path, value in leaves(scene.document)
            if said.isdisjoint(path[1:])
            and path[0] in ("steps", "outputs")
            and "schema" not in path
        ]
        self.written = {n for value in logic for n, _ in _numbers_in(str(value))}
        self.prose += " ".join(
            re.findall(r"(?:#|//) .*", "\n".join(text for path, text in texts if "code" in path))
        )
        self._literals = {"".join(found) for _, text in texts for found in _QUOTED.findall(text)}
        self._literals |= {text for path, text in texts if "enum" in path or path[-1] == "default"}
        self._literals |= {text for path, text in texts if "value" in path and "${{" not in text}
        self._literals |= {str(path[-1]) for path, _ in texts if "cases" in path} | {"else"}

    @cached_property
    def stated(self) -> dict[float, float]:
        """The numbers in the goal, descriptions and checks. One that no step uses costs least."""
        costs: dict[float, float] = {}
        found = [*_numbers_in(self.prose)]
        found += [
            (n, False)
            for n, word in enumerate(_SPELLED)
            if re.search(rf"\b{word}\b", self.prose, re.I)
        ]
        found += [(0.5, False)] if re.search(r"\bhalf\b", self.prose) else []
        for number, is_share in found:
            forms = [number, number / 100, 1 + number / 100, 1 - number / 100][
                : 4 if is_share else 1
            ]
            forms = [round(form, 8) for form in forms]
            costs |= dict.fromkeys(forms, 1.0 if self.written.isdisjoint(forms) else 1.45)
        return costs

    def side_of(self, bound: float) -> str | None:
        """`above` if the prose counts the bound itself with the values above it, or `below`."""
        spelled = f"|{_SPELLED[int(bound)]}" if bound in range(len(_SPELLED)) else ""
        number = rf"(?<![\d.])({bound:g}|{bound:,g}{spelled})(?!\.?\d)".replace(".0", r"\.0")
        sides = [
            side
            for side, wording in (("above", _WITH_ABOVE), ("below", _WITH_BELOW))
            if re.search(wording.replace("§", number), self.prose, re.IGNORECASE)
        ]
        return sides[0] if len(sides) == 1 else None

    @cached_property
    def _outcomes(self) -> dict[int, Outcome]:
        return {one.case: one.outcome for one in self._scene.rounds}

    @cached_property
    def _seen_words(self) -> Counter[str]:
        """In how many cases each short text occurs."""
        return Counter(
            word
            for one in self._outcomes.values()
            for word in {
                value
                for _, value in leaves([one.task.inputs, one.expected, *_values(one)])
                if isinstance(value, str) and len(value) <= _LONGEST_WORD
            }
        )

    def is_known(self, word: str) -> bool:
        """Whether the workflow itself names it."""
        return word in self._literals or bool(
            word.strip() and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.prose)
        )

    def words_for(self, old: str, nearby: Iterable[str]) -> Iterator[tuple[str, float]]:
        """A text that only one case has is left out: to write it in would be to memorize."""
        nearby = set(nearby)
        for word in sorted((nearby | self._literals | self._seen_words.keys()) - {old}):
            is_slip = (
                bool(word and old)
                and likeness(old, word) >= 0.75
                and not any(map(str.isdigit, word))
            )
            if is_slip and (word in self._seen_words or word in self._literals):
                # If the data's case changed, to normalize it keeps the old spelling too.
                is_case = old in (word.lower(), word.upper())
                yield word, 1.0 + 0.3 * (word not in nearby) + 0.4 * is_case
            elif word in nearby and (self.is_known(word) or self._seen_words[word] > 1):
                yield word, 1.5 + 0.4 * (not self.is_known(word))
            elif word in self._literals and old in self._seen_words and word in self._seen_words:
                yield word, 2.5

    @cached_property
    def _misses(self) -> list[list[tuple[Outcome, float, float]]]:
        """For each numeric output that is wrong: each case, what it gave and what it should."""
        by_output = defaultdict(list)
        for case in self._scene.failing & self._outcomes.keys():
            outcome = self._outcomes[case]
            wanted = dict(leaves(outcome.expected))
            for path, got in leaves(outcome.outputs or {}):
                if is_number(got) and is_number(wanted.get(path)) and got != wanted[path]:
                    by_output[tuple(k for k in path if isinstance(k, str))].append(
                        (outcome, got, wanted[path])
                    )
        return [misses for misses in by_output.values() if len(misses) > 1]

    @cached_property
    def _ratios(self) -> list[tuple[float, float]]:
        rows = ([(wanted, got) for _, got, wanted in misses] for misses in self._misses)
        return list(filter(None, map(_common_quotient, rows)))

    @cached_property
    def _slopes(self) -> set[tuple[float, float]]:
        """By how much the outputs miss, for each unit of some recorded number."""
        slopes = set()
        for misses in self._misses:
            columns = [{(): 1, **_columns(outcome)} for outcome, _, _ in misses]
            for name in list(columns[0])[:200]:
                rows = [
                    (w - g, c.get(name, 0)) for (_, g, w), c in zip(misses, columns, strict=True)
                ]
                slopes.add(_common_quotient(rows))
        return {slope for slope in slopes if slope}

    def fitted(self, old: float) -> set[float]:
        """What a constant must be if it alone is why the outputs miss."""
        ranges = [
            pair
            for low, high in self._ratios
            if low * high > 0
            for pair in zip(_rescaled(old, low), _rescaled(old, high), strict=True)
        ]
        ranges += [
            (old + k * low, old + k * high)
            for low, high in self._slopes
            for k in (1, -1, 100, -100)
        ]
        found = (next(roundest(min(pair) - 1e-9, max(pair) + 1e-9), None) for pair in ranges)
        return {
            n
            for n in found
            if n is not None and n > 0 and n != old and len(_significant_digits(n)) <= 4
        }


def _rescaled(old: float, ratio: float) -> list[float]:
    """The constant that scales an output so: as a factor, a divisor, a surcharge or a discount."""
    shares = ((old + whole) * ratio - whole for whole in (1, 100, -1, -100))
    return [old * ratio, old / ratio, *shares]


def _values(outcome: Outcome) -> list[Json]:
    return [one.value for one in list(outcome.executions.values())[:100]]


def _columns(outcome: Outcome) -> dict[Json, float]:
    values = {without_indexes(p): one.value for p, one in list(outcome.executions.items())[:100]}
    found = leaves({"": outcome.task.inputs, " ": outcome.outputs, **values})
    return {path: value for path, value in found if is_number(value)}


def _common_quotient(rows: list[tuple[float, float]]) -> tuple[float, float] | None:
    """The range of quotients that most rows share, allowing for rounding to cents."""
    ranges = [sorted(((a - 2 * _CENT) / b, (a + 2 * _CENT) / b)) for a, b in rows if b]
    middle = median(low + high for low, high in ranges) / 2 if ranges else 0
    near = [(low, high) for low, high in ranges if abs(low + high - 2 * middle) <= 2 * (high - low)]
    if len(near) < max(2, len(rows) / 2):
        return None
    low, high = max(low for low, _ in near), min(high for _, high in near)
    return (low, high) if low <= high else None


def _numbers_in(text: str) -> Iterator[tuple[float, bool]]:
    return (
        (float(digits.replace(",", "")), bool(share)) for digits, share in _NUMBER.findall(text)
    )


def roundest(low: float, high: float) -> Iterator[float]:
    """The numbers in a closed range, those that a person would choose first."""
    if low <= 0 <= high:
        yield 0
    size = max(abs(low), abs(high))
    for digits in range(5) if size else ():
        unit = 10.0 ** (floor(log10(size)) - digits)
        first = -floor(-low / unit)
        found = [round(k * unit, 10) for k in range(first, min(floor(high / unit), first + 30) + 1)]
        if found := [n for n in found if n and low <= n <= high]:
            yield from sorted(found, key=lambda n: (oddness(n), abs(n - (low + high) / 2)))
            return


def _significant_digits(number: float) -> str:
    return f"{abs(number):.10e}".partition("e")[0].replace(".", "").rstrip("0")


def oddness(number: float) -> float:
    """How much less likely a person is to choose it than a power of ten."""
    digits = _significant_digits(number)
    if digits in ("", "1", "5"):
        return 0.1 * (digits == "5")
    return 0.45 * len(digits) - 0.25 * digits.endswith("5")


def thresholds(observed: Iterable[float]) -> Iterator[float]:
    """The roundest bounds that part the observed values in each possible way."""
    values = sorted(set(observed))
    is_whole = all(type(value) is int for value in values)
    values = values[:: len(values) // 60 + 1]
    if values:
        values = [
            values[0] - max(abs(values[0]) / 2, 0.5),
            *values,
            values[-1] + max(abs(values[-1]), 1),
        ]
    for low, high in pairwise(values):
        inside = list(roundest(low + 1e-9, high - 1e-9))[:2]
        yield from (bound for bound in inside if not is_whole or float(bound).is_integer())
        if oddness(high) < 1 or is_whole:
            yield high
