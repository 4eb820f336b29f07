"""The state of one evaluation, and what its work costs.

A unit of work is about what it takes to evaluate one node of the tree. Whatever runs in C is
paid for beforehand from the sizes of its operands, since it cannot be stopped once it has begun.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from mendflow.model.expressions import limits
from mendflow.model.expressions.errors import Fault

T = TypeVar("T")

_CHARACTERS_PER_UNIT = 64
_ITEM_SIZE = 6
_FLOAT_SIZE = 24
# Below this, an integer is quick to compute with and is its own hash.
WORD = 2**61 - 1


class Scope:
    __slots__ = ("built", "hashes", "names", "slots", "work")

    def __init__(self, names: Mapping[str, object]) -> None:
        self.names = names
        self.work = limits.WORK
        # The values of loop variables and of loop invariants, by their number.
        self.slots: dict[int, Any] = {}
        # The ids of lists and dicts made here. Any other one was given, and so is JSON already.
        self.built: set[int] = set()
        # The keys seen with each hash, of the kinds whose hash an author can choose.
        self.hashes: dict[int, list[object]] = {}

    def spend(self, work: int) -> None:
        self.work -= work
        if self.work < 0:
            raise too_much_work()

    def scan(self, characters: int) -> None:
        self.spend(characters // _CHARACTERS_PER_UNIT)

    def reserve_text(self, characters: int) -> None:
        check_text(characters)
        self.scan(max(characters, 0))

    def reserve_list(self, items: int) -> None:
        if items > limits.LIST_ITEMS:
            raise over_limit(f"a list would have more than {limits.LIST_ITEMS:,} items")
        self.spend(max(items, 0) // 4)

    def own(self, container: T) -> T:
        self.built.add(id(container))
        return container


Node: TypeAlias = Callable[[Scope], Any]


def over_limit(what: str) -> Fault:
    return Fault("limit", f"{what}, which is the limit; use less data, or a `python` step")


def too_much_work() -> Fault:
    return over_limit(f"it takes more than {limits.WORK:,} units of work")


def too_deep() -> Fault:
    return over_limit(f"a value is nested more than {limits.VALUE_DEPTH} levels deep")


def check_text(characters: int) -> None:
    if characters > limits.TEXT_CHARACTERS:
        raise over_limit(f"a value would be longer than {limits.TEXT_CHARACTERS:,} characters")


def check_bits(bits: int) -> None:
    if bits > limits.INTEGER_BITS:
        raise over_limit(f"a number would have more than {limits.INTEGER_BITS:,} bits")


def long_arithmetic(bits: int) -> int:
    """The work to multiply, divide or write out numbers of this size."""
    return (bits // 192 + 2) ** 2


class Extent(NamedTuple):
    size: int  # roughly, as text
    items: int
    depth: int


def measure(scope: Scope, value: object) -> Extent:
    """Pay for visiting all of a value, each part as often as it occurs.

    `[[0] * 10**4] * 10**4` is small in memory, but not to whatever compares, hashes or prints it.
    """
    size, items, depth = 0, 1, 0
    level: list[Any] = [value]
    while level:
        if depth > limits.VALUE_DEPTH:
            raise too_deep()
        inner: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                size += len(item)
            elif kind is int:
                if not -WORD < item < WORD:
                    size += item.bit_length() // 3
                    scope.spend(long_arithmetic(item.bit_length()))
            elif kind is float:
                size += _FLOAT_SIZE
                if item and not 1e-30 < abs(item) < 1e30:
                    scope.spend(24)  # Its digits take long arithmetic to find.
            elif item is not None and kind is not bool:
                scope.spend(len(item) + 3)
                inner += item
                if kind is dict:
                    scope.spend(len(item))
                    inner += item.values()
        items += len(inner)
        depth += 1
        level = inner
    scope.scan(size)
    return Extent(size + items * _ITEM_SIZE, items, depth)


def search(scope: Scope, text: str, part: object, *, backwards: bool = False) -> None:
    """Pay for looking for `part`. CPython's search is linear only forwards, and for long parts."""
    length = len(part) if isinstance(part, str) else 0
    overlap = length if backwards else min(length, 128)
    scope.scan(len(text) * (2 + overlap // 8) + length)
