"""Slips of one token, in an expression, Python, JavaScript or a Jinja template alike."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mendflow.repair.generators.vocabulary import Vocabulary, oddness, thresholds
from mendflow.repair.names import likeness

_TOKEN = re.compile(
    r"""(?P<comment>\#.*|(?<![\w)\]] )(?<![\w)\]])//.*|/\*[\s\S]*?\*/)
      | (?P<string>(?<![fF])'(?:[^'\\\n]|\\.)*'|(?<![fF])"(?:[^"\\\n]|\\.)*")
      | (?P<number>(?<=\[)-\d+(?=\])|(?<![\w.])\d[\d_]*(?:\.\d+)?(?![\w.])|(?<=:\.)\d(?=f))
      | (?P<word>not\ in\b|is\ not\b|[^\W\d]\w*)
      | (?P<sign>=>|->|[=!]==|[<>=!+\-*/]=|&&|\|\||\?\?|\*\*|//|\+\+|--|[<>+\-*/%=!]|['"])""",
    re.VERBOSE,
)
_JINJA_CODE = re.compile(r"(?<=\{[{%]).*?(?=[%}]\})", re.DOTALL)
_ORDERS = ("<", "<=", ">", ">=")
_OTHER_END = {"[0]": "-1", "[-1]": "0"}
_EVERYDAY = (7, 12, 24, 30, 60, 365, 1000, 1024, 3600)
_ABOVE = ("<", ">=")
# Signs and names that stand in for one another, the likeliest exchanges first.
_EXCHANGES = {
    1.0: (
        "+ -;and or;&& ||;== !=;=== !==;+= -=;in not_in;is is_not;min max;any all;some every;"
        "True False;true false;floor ceil;lower upper;toLowerCase toUpperCase;/ //;* /;++ --;"
        "break continue;startswith endswith;startsWith endsWith;first last;+= ="
    ),
    1.3: (
        "+ - * /;/ // %;* **;+= -= *= /= =;sum len max min;"
        "round int floor ceil abs float trunc;strip lstrip rstrip;lower upper title capitalize;"
        "keys values;append extend;find rfind;split rsplit;partition rpartition;"
        "parseInt parseFloat Number;|| ??;sorted reversed list;list set;shift pop;push unshift;"
        "find findLast;days hours minutes seconds weeks;sum length;selectattr rejectattr;"
        "index index0;if elif"
    ),
}
_RESERVED = frozenset(
    [
        "def", "return", "if", "elif", "else", "for", "while", "in", "not", "and", "or", "is",
        "import", "from", "as", "lambda", "None", "True", "False", "function", "const", "let",
        "var", "of", "new", "null", "true", "false", "undefined", "typeof", "main", "Math",
        "endfor", "endif", "set", "break", "continue", "pass", "try", "except", "catch",
        "raise", "throw",
    ]
)  # fmt: skip
_ALTERNATIVES: dict[str, dict[str, float]] = {}
for _cost, _groups in sorted(_EXCHANGES.items(), reverse=True):
    for _group in ([word.replace("_", " ") for word in one.split()] for one in _groups.split(";")):
        for _word in _group:
            _ALTERNATIVES.setdefault(_word, {}).update(
                {new: _cost for new in _group if new != _word}
            )


class Change(NamedTuple):
    """The text with one slip undone."""

    text: str
    summary: str
    tactic: str
    cost: float
    is_fitted: bool = False
    """Its constant was made to fit the cases, so one case proves nothing."""
    neighbours: tuple[str, ...] = ()
    """Texts with a bound nearby. If the cases allow these too, they do not fix the bound."""


@dataclass
class Surroundings:
    """What the text was seen to work on."""

    vocabulary: Vocabulary
    numbers: Sequence[float] = ()
    words: Sequence[str] = ()
    keys: Sequence[str] = ()
    variables: Sequence[str] = ()

    @property
    def members(self) -> dict[str, float]:
        """Texts that a list may lack. One that the workflow never names costs more."""
        counts = Counter(word for word in self.words if len(word) < 40)
        known = self.vocabulary.is_known
        return {
            word: 0 if known(word) else 0.7
            for word, count in counts.most_common(30)
            if count > 1 or known(word)
        }


def tokens_of(text: str, language: str) -> list[re.Match[str]]:
    spans = (
        [m.span() for m in _JINJA_CODE.finditer(text)]
        if language == "template"
        else [(0, len(text))]
    )
    found = (token for start, end in spans for token in _TOKEN.finditer(text, start, end))
    return [token for token in found if token.lastgroup != "comment"]


def variables_in(text: str, language: str) -> list[str]:
    return list(dict.fromkeys(t[0] for t in tokens_of(text, language) if _is_variable(text, t)))


def _is_variable(text: str, token: re.Match[str]) -> bool:
    is_plain = (
        not text[: token.start()].rstrip().endswith((".", "|"))
        and text[token.end() : token.end() + 1] != "("
    )
    return token.lastgroup == "word" and is_plain and token[0].split()[0] not in _RESERVED


def token_changes(text: str, language: str, around: Surroundings) -> Iterator[Change]:
    tokens = tokens_of(text, language)
    for position, token in enumerate(tokens):
        near = [one[0] for one in tokens[max(position - 1, 0) : position + 2]]

        def written(new: str, token: re.Match[str] = token) -> str:
            return text[: token.start()] + new + text[token.end() :]

        if token.lastgroup == "number":
            if end := _OTHER_END.get(text[token.start() - 1 : token.end() + 1]):
                yield Change(
                    written(end), f"write [{end}] for [{token[0]}]", "change a number", 1.0
                )
            yield from _numbers(token[0], near, written, around)
        for new, tactic, cost in _exchanges(text, token, near, around):
            yield Change(written(new), f"write {new or 'nothing'} for {token[0]}", tactic, cost)


def _exchanges(
    text: str, token: re.Match[str], near: list[str], around: Surroundings
) -> Iterator[tuple[str, str, float]]:
    old = token[0]
    before = text[: token.start()].rstrip()
    is_key = before.endswith(("[", ".get(", ".")) and text[token.end() : token.end() + 1] != "("
    if old in _ORDERS:
        yield from _orders(old, near, around.vocabulary)
    elif old in ("==", "==="):
        is_text = any(one[0] in "'\"" for one in near)
        yield from ((new, "change an operator", 1.6) for new in (["in"] if is_text else _ORDERS))
    if not _is_variable(text, token) or old.lower() in ("true", "false"):
        yield from ((new, "change an operator", c) for new, c in _ALTERNATIVES.get(old, {}).items())
    if old in ("not", "!") or (old == "-" and before[-1:] in "([,=:"):
        yield "", "change an operator", 1.0
    if token.lastgroup == "string" and not is_key and "\\" not in old:
        for word, cost in around.vocabulary.words_for(old[1:-1], around.words):
            if old[0] not in word and "\\" not in word and word.isprintable():
                yield old[0] + word + old[0], "change a text", cost
    if (
        token.lastgroup in ("string", "word")
        and (is_key or old.strip("'\"") in around.keys)
        and not _is_variable(text, token)
    ):
        quote, name = (old[0], old[1:-1]) if token.lastgroup == "string" else ("", old)
        is_lost = name not in around.keys
        for key in around.keys:
            if key != name and key.isidentifier():
                cost = 2.0 - 0.6 * likeness(name, key) if is_lost else 1.7 - 0.2 * (key not in text)
                yield quote + key + quote, "read another key", cost
    if _is_variable(text, token) and not re.search(r"(def \w+\(|function \w*\()[^)]*$", before):
        for name in around.variables:
            if name != old:
                yield (
                    name,
                    "read another variable",
                    1.6 - 0.5 * (likeness(old, name) > 0.7 and text.count(old) == 1),
                )


def _orders(old: str, near: list[str], vocabulary: Vocabulary) -> Iterator[tuple[str, str, float]]:
    bounds = [(n, float(one)) for n, one in enumerate(near) if re.fullmatch(r"\d+(\.\d+)?", one)]
    side = vocabulary.side_of(bounds[-1][1]) if bounds else None
    is_mirrored = bool(bounds) and bounds[-1][0] < near.index(old)
    for new in _ORDERS:
        cost = 1.0 if new[0] == old[0] or len(new) == len(old) else 1.1
        if side and ((new in _ABOVE) != is_mirrored) != (side == "above"):
            cost += 0.45
        if new != old:
            yield new, "change an operator", cost
    yield from ((new, "change an operator", 1.7) for new in ("==", "!="))


def _numbers(
    token: str, near: list[str], written: Callable[[str], str], around: Surroundings
) -> Iterator[Change]:
    old, vocabulary = float(token), around.vocabulary
    is_bound = any(one in _ORDERS for one in near) or near == [token]
    costs = dict.fromkeys(vocabulary.written, 2.1) | dict.fromkeys((0, 1, 2, -1, 100), 1.9)
    costs |= {number: 2.1 for number in _EVERYDAY if old / 4 <= number <= old * 4}
    costs |= {round(old * factor, 10): 1.6 for factor in (10, 0.1, 100, 0.01)}
    costs |= {round(old * factor, 10): 2.0 + oddness(old * factor) for factor in (2, 0.5)}
    costs |= {old + step: 1.3 if old <= 10 else 2.2 for step in (1, -1) if old.is_integer()}
    costs |= {old + step: 1.9 for step in (2, -2) if old.is_integer() and old <= 10}
    for bound in thresholds(around.numbers) if is_bound else ():
        costs[bound] = min(costs.get(bound, 9), 1.7 + oddness(bound))
    if old.is_integer() and not is_bound:
        # Such as the end of a range, which the results come close to.
        close = {n + step for n in around.numbers if old / 2 <= n <= old * 2 for step in (0, 1)}
        costs = {n: 2.6 for n in sorted(close)[:12] if float(n).is_integer()} | costs
    fitted = {n for n in vocabulary.fitted(old) if n not in costs and n not in vocabulary.stated}
    costs |= {number: 2.0 + oddness(number) / 2 for number in fitted}
    costs |= {n: min(cost, costs.get(n, 9)) for n, cost in vocabulary.stated.items()}
    # A number that the goal gives, in the only place that uses it, is seldom the slip.
    reluctance = 0.7 * (old in vocabulary.stated and old > 1)
    for new, cost in costs.items():
        if new == old or (new < 0 and near[0] == "-"):
            continue
        is_guess = is_bound and new not in vocabulary.stated and abs(new - old) > 1e-9
        nearby = _nearby(new) if is_guess else ()
        yield Change(
            written(_spelled(new, token)),
            f"write {_spelled(new, token)} for {token}",
            "move a threshold" if is_bound else "change a number",
            cost + reluctance,
            new in fitted,
            tuple(written(_spelled(one, token)) for one in nearby),
        )


def _nearby(number: float) -> tuple[float, ...]:
    if float(number).is_integer() and abs(number) < 10:
        return number - 1, number + 1
    return round(number * 0.8, 6), round(number * 1.2, 6)


def _spelled(number: float, like: str) -> str:
    return (
        str(int(number)) if float(number).is_integer() and "." not in like else repr(float(number))
    )
