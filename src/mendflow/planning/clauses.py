"""Splits a goal into clauses, in the order in which they are to be done."""

import re
from functools import lru_cache

from mendflow.planning.words import number_in, words_of

QUOTED = re.compile(r"""(?<!\w)(?:"[^"]*"|'.*?'(?!\w)|“[^”]*”|‘[^’]*’|`[^`]*`)""")

_SENTENCE_END = re.compile(r"[.!?;](?:\s+|$)|[\n。；]")
# `and` before a noun joins two things, and before a verb two steps.
_BREAK = re.compile(
    r"(,\s|[:，、]\s*(?!\d)|\s*(?:->|→|=>)\s*|\b(?i:but first|having first|having|after that"
    r"|after which|before that|afterwards|followed by|then|"
    r"otherwise|else|after|before|once(?! more)"
    r")\b|\band\b(?!\s+(?:the|an?|its|their|his|her)\b|\s+[\dA-Z\0]))"
)
_DONE_EARLIER = ("after", "once", "having", "having first")
_DONE_FIRST = ("but first", "before that")
_LIST_MARK = re.compile(r"(?:^|(?<=\s))(?:\(?\d{1,2}\)|(?i:step) \d{1,2}[:.])\s|(?m:^\d{1,2}\.\s)")
_REPEATS = re.compile(r"\s(twice|thrice|(\w+) times)(?: in a row| over| more)?\s*$", re.IGNORECASE)
_AGAIN = re.compile(r"(?:do (?:it|that|so|the same)|repeat(?: that| this)?)?\s*(again|once more)?")
_MOST_REPEATS = 12


@lru_cache(maxsize=10_000)
def clauses_of(goal: str) -> tuple[str, ...]:
    """A clause that continues from the one before it starts with `then`."""
    quotes = QUOTED.findall(goal)
    numbers = iter(range(len(quotes)))
    masked = QUOTED.sub(lambda _: f"\0{next(numbers)}\0", goal.replace("\0", " "))
    clauses: list[str] = []
    for sentence in _SENTENCE_END.split(_LIST_MARK.sub("; then ", masked)):
        _add_sentence(sentence, clauses)
    restored = (re.sub("\0(\\d+)\0", lambda m: quotes[int(m[1])], one) for one in clauses)
    return tuple(clause for clause in restored if words_of(clause))


def _add_sentence(sentence: str, clauses: list[str]) -> None:
    first = len(clauses)
    links: list[str] = []
    postponed: list[str] = []
    for number, piece in enumerate(_BREAK.split(sentence)):
        piece = piece.strip()
        if number % 2 or not piece:
            links.append(piece.lower())
            continue
        opens = len(clauses) == first
        follows = any(link not in ("", ",", "and", ":", "otherwise", "else") for link in links)
        done = _repeated(f"then {piece}" if follows else piece, piece, clauses)
        if any(link in _DONE_FIRST for link in links):
            at = first if "but first" in links and not opens else max(len(clauses) - 1, 0)
            clauses[at:at] = done
        elif "before" in links and (opens or "then" in links or "and" in links):
            postponed = done
        elif any(link in _DONE_EARLIER for link in links) and not (opens or "then" in links):
            clauses[-1:] = [*done, f"then {clauses[-1].removeprefix('then ')}"]
        else:
            clauses += [*done, *postponed]
            postponed = []
        links = []
    clauses += postponed


def _repeated(clause: str, bare: str, earlier: list[str]) -> list[str]:
    if earlier and _AGAIN.fullmatch(bare.lower()):
        return [f"then {earlier[-1].removeprefix('then ')}"]
    if not (match := _REPEATS.search(clause)):
        return [clause]
    counts = [number_in(word.term) for word in words_of(match[2] or match[1])]
    count, once = counts[-1] if counts else None, clause[: match.start()]
    # In `repeat it 3 times` the number is an argument.
    if not isinstance(count, int) or not 1 < count <= _MOST_REPEATS or "repeat" in once.lower():
        return [clause]
    return [once, *[f"then {once.removeprefix('then ')}"] * (count - 1)]
