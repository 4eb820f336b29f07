"""Iterating, hashing and building collections, at a price."""

from collections.abc import Iterable, Iterator
from types import GeneratorType
from typing import Any

from mendflow.model.expressions import limits
from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.work import WORD, Scope, measure, over_limit

KEYS: type = type({}.keys())
ITEMS: type = type({}.items())
VALUES: type = type({}.values())


class SortedSet(frozenset[Any]):
    """A set whose order does not depend on the process's hash seed."""

    __slots__ = ("order",)
    __hash__ = None  # type: ignore[assignment]
    order: list[Any]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.order)

    def __repr__(self) -> str:
        return f"{{{repr(self.order)[1:-1]}}}" if self else "set()"


SET_LIKE = frozenset({SortedSet, KEYS, ITEMS})


def collect(scope: Scope, iterable: Any) -> list[Any]:
    """A new list of the items. A generator has paid for each of its own."""
    if type(iterable) is not GeneratorType:
        scope.reserve_list(len(iterable))
        if type(iterable) is not list:
            scope.spend(len(iterable) * (3 if type(iterable) is ITEMS else 1))
    return list(iterable)


def admit_key(scope: Scope, key: Any) -> Any:
    """Pay for hashing `key`, and for the other keys that were chosen to share its hash."""
    kind = type(key)
    if kind is str:
        if len(key) > 64:
            scope.scan(len(key))
    elif kind is tuple or (kind is int and not -WORD < key < WORD):
        extent = measure(scope, key)
        alike = scope.hashes.setdefault(hash(key), [])
        scope.spend(28 + len(alike) * extent.items)
        if key not in alike:
            alike.append(key)
            if len(alike) > limits.KEYS_PER_HASH:
                raise over_limit(f"more than {limits.KEYS_PER_HASH} keys have the same hash")
    return key


def admit_keys(scope: Scope, *collections: Any) -> None:
    """Pay for merging sets or dicts."""
    for keys in collections:
        scope.spend(4 + len(keys) * 3 // 2)
        for key in keys:
            admit_key(scope, key)


def make_set(scope: Scope, items: Iterable[Any] = ()) -> SortedSet:
    listed = collect(scope, items)
    scope.spend(16 + 2 * len(listed))
    members = SortedSet([admit_key(scope, item) for item in listed])
    order = list(frozenset.__iter__(members))
    scope.spend(len(order) * len(order).bit_length() // 5)
    if set(map(type, order)) in ({str}, {int}):
        order.sort()
    else:
        scope.spend(12 * len(order))
        order.sort(key=_rank)
    members.order = order
    return members


def _rank(member: Any) -> tuple[int, Any]:
    if member is None:
        return 0, 0
    if isinstance(member, int | float) and member == member:
        return 1, member
    if isinstance(member, str):
        return 2, member
    if isinstance(member, tuple):
        return 3, tuple(map(_rank, member))
    raise Fault("value", "a set can hold only text, numbers, booleans, None and tuples of them")


def make_dict(scope: Scope, source: Any = (), /, **named: Any) -> dict[Any, Any]:
    if type(source) is dict:
        scope.spend(len(source))
        return scope.own(source | named)
    scope.spend(12)
    made = {}
    for pair in collect(scope, source):
        scope.spend(3)
        key, value = pair
        made[admit_key(scope, key)] = value
    made.update(named)
    return scope.own(made)
