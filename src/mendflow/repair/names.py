"""How alike in meaning two names are, from their words alone."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from mendflow.repair.units import UNITS, Unit

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")
_KINDRED = [
    "total amount sum price cost charge value due gross net payable grand fee",
    "quantity qty count number units num stock available hand inventory level",
    "id identifier key uid uuid ref reference code sku no",
    "name title label display",
    "status state stage phase",
    "item line entry row record element result product data list hit",
    "text body content message description answer reply summary output",
    "customer client user buyer account member person owner contact",
    "email mail",
    "phone telephone mobile tel",
    "date day time timestamp at when on",
    "category type kind class group label intent topic",
    "tier plan level grade rank",
    "score rating confidence probability",
    "priority severity urgency",
    "url link href uri",
    "country nation region",
    "city town",
    "zip postcode postal",
    "rate ratio factor fx",
    "tax vat",
    "discount rebate reduction",
    "shipping delivery freight postage",
    "balance funds credit",
    "weight mass",
    "temperature temp",
    "duration elapsed length",
    "active enabled",
    "limit maximum max cap",
    "language lang locale",
    "next cursor",
    "currency ccy",
    "version revision",
    "page offset",
    "size width height",
    "point",
    "age",
]
_FAMILIES: dict[str, set[int]] = {}
_FILLERS = frozenset({"is", "has", "the", "of", "in", "new", "v", "2", "value", "data", "info"})
# These turn a thing into another thing.
_QUALIFIERS = frozenset(
    [
        "sub", "old", "previous", "prev", "last", "original", "before", "excl", "max",
        "min", "avg", "average", "legacy", "deprecated",
    ]
)  # fmt: skip


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(_singular(word.lower()) for word in _WORD.findall(name))


def _singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


for _number, _line in enumerate(_KINDRED):
    for _word in words_of(_line):
        _FAMILIES.setdefault(_word, set()).add(_number)


def unit_of(name: str) -> Unit | None:
    words = words_of(name)
    return UNITS.get(words[-1]) if words else None


def may_name_a_unit(old: str, new: str) -> bool:
    """Whether `new` is `old` with a last word that we do not know, as in `weight_stone`."""
    ours, (*head, last) = _meaning(old), _meaning(new) or [""]
    is_known = last in _FAMILIES or last.isdigit() or any(_word_likeness(a, last) for a in ours)
    return not is_known and any(_word_likeness(a, b) for a in ours for b in head)


@lru_cache(maxsize=65_536)
def likeness(old: str, new: str) -> float:
    """From 0, for nothing in common, to 1 for the same words in another spelling."""
    ours, theirs = _meaning(old), _meaning(new)
    if "".join(ours) == "".join(theirs):
        return 1
    if not ours or not theirs:
        return 0
    kept = sum(max(_word_likeness(a, b) for b in theirs) for a in ours) / len(ours)
    added = [b for b in theirs if not any(_word_likeness(a, b) for a in ours)]
    # `total_tax` is a tax, while `order_total` is still a total.
    changes_it = sum(b in _QUALIFIERS or (b in _FAMILIES and b == theirs[-1]) for b in added)
    by_words = kept * (0.9 - 0.05 * len(added)) - 0.4 * changes_it
    return max(by_words, 0.85 * _is_slip("".join(ours), "".join(theirs)), 0)


def means_something_else(old: str, new: str) -> bool:
    """Whether `new` has a known meaning, which is not that of `old`."""
    known = any(word in _FAMILIES or word in _QUALIFIERS for word in _meaning(new))
    # `tax_amount` may be the old `tax`, but `total_tax` is not the old `total`.
    is_bare_amount = all(_FAMILIES.get(word) == _FAMILIES["total"] for word in _meaning(old))
    is_unlike = likeness(old, new) < (0.5 if is_bare_amount else 0.4)
    return known and is_unlike and any(word in _FAMILIES for word in _meaning(old))


def _meaning(name: str) -> list[str]:
    words = [word for word in words_of(name) if word not in _FILLERS] or [*words_of(name)]
    return words[:-1] if len(words) > 1 and words[-1] in UNITS else words


def _word_likeness(one: str, other: str) -> float:
    if one == other:
        return 1
    short, long = sorted((one, other), key=len)
    letters = iter(long)
    is_short_for = long.startswith(short) or (
        not re.search("[aeiou]", short[1:]) and all(letter in letters for letter in short)
    )
    if (len(short) >= 3 and short[0] == long[0] and is_short_for) or _is_slip(one, other):
        return 0.85
    return 0.65 if _FAMILIES.get(one, set()) & _FAMILIES.get(other, set()) else 0


def _is_slip(one: str, other: str) -> bool:
    if min(len(one), len(other)) < 4 or abs(len(one) - len(other)) > 1 or one[0] != other[0]:
        return False
    if one in _FAMILIES and other in _FAMILIES:
        return False
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() >= 0.8
