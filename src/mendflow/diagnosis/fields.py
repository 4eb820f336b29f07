"""Places inside JSON values: walking, reading, changing and spelling them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

from mendflow.model.base import Json
from mendflow.model.values import preview

Keys: TypeAlias = tuple[str | int, ...]

ABSENT: Json = object()
DEPTH = 6
WIDTH = 60

_TYPES = {dict: "mapping", list: "list", str: "text", bool: "boolean", type(None): "null"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")


def type_of(value: Json) -> str:
    return _TYPES.get(type(value), "number")


def walk(value: Json, items: int = 3, keys: Keys = ()) -> Iterator[tuple[Keys, Json]]:
    """The value and its parts, with only the first `items` of each list."""
    yield keys, value
    if len(keys) >= DEPTH:
        return
    if isinstance(value, dict):
        for key, part in fields_of(value, len(keys)):
            yield from walk(part, items, (*keys, key))
    elif isinstance(value, list):
        for index, part in enumerate(value[:items]):
            yield from walk(part, items, (*keys, index))


def fields_of(value: Json, depth: int) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict):
        # An HTTP answer's headers change from call to call, and say nothing of the data.
        is_answer = not depth and "status" in value and "body" in value
        fields = islice(value.items(), WIDTH)
        yield from (one for one in fields if not (is_answer and one[0] == "headers"))


def scalars(value: Json, items: int = 20) -> Iterator[tuple[Keys, Json]]:
    return (one for one in walk(value, items) if not isinstance(one[1], dict | list))


def dig(value: Json, keys: Sequence[str | int]) -> Json:
    """The part at `keys`, or ABSENT."""
    for key in keys:
        try:
            value = value[key]
        except (LookupError, TypeError):
            return ABSENT
    return value


def replaced(value: Json, keys: Keys, part: Json) -> Json:
    """A copy of `value` with `part` at `keys`."""
    if not keys:
        return part
    copy = value.copy()
    copy[keys[0]] = replaced(value[keys[0]], keys[1:], part) if keys[1:] else part
    return copy


def overlap(left: Keys, right: Keys) -> bool:
    """Whether one place lies inside the other, whichever items of lists they name."""
    return all(
        a == b or isinstance(a, int) or isinstance(b, int)
        for a, b in zip(left, right, strict=False)
    )


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    """`orderIds` and `order_id` have the same words."""
    return frozenset(word.lower().removesuffix("s") for word in _WORD.findall(name))


def folded(text: str) -> str:
    """Text without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def shortened(value: Json) -> Json:
    return value if len(preview(value, 301)) <= 300 else preview(value, 300)
