"""Python's operators, each paying for its work first."""

import ast
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from mendflow.model.expressions.containers import (
    ITEMS,
    KEYS,
    SET_LIKE,
    SortedSet,
    admit_key,
    admit_keys,
    make_set,
)
from mendflow.model.expressions.formatting import format_percent
from mendflow.model.expressions.work import (
    WORD,
    Scope,
    check_bits,
    long_arithmetic,
    measure,
    search,
)

Operator: TypeAlias = Callable[[Scope, Any, Any], Any]
Plain: TypeAlias = Callable[[Any, Any], Any]

_ATOMS = frozenset({int, float, bool, type(None)})
_SEQUENCES = frozenset({str, list, tuple})


def _reserve(scope: Scope, like: Any, length: int) -> None:
    scope.spend(3)
    if type(like) is str:
        scope.reserve_text(length)
    else:
        scope.reserve_list(length)


def _keep(scope: Scope, value: Any) -> Any:
    return scope.own(value) if type(value) is list else value


def _add(scope: Scope, left: Any, right: Any) -> Any:
    if type(left) in _SEQUENCES and type(right) is type(left):
        _reserve(scope, left, len(left) + len(right))
        return _keep(scope, left + right)
    return left + right


def _multiply(scope: Scope, left: Any, right: Any) -> Any:
    if type(right) in _SEQUENCES:
        left, right = right, left
    if type(left) in _SEQUENCES and isinstance(right, int):
        _reserve(scope, left, len(left) * right)
        return _keep(scope, left * right)
    product = left * right
    if type(product) is int and not -WORD < product < WORD:
        check_bits(product.bit_length())
        scope.spend(long_arithmetic(product.bit_length()))
    return product


def dividing(divide: Plain) -> Operator:
    def apply(scope: Scope, left: Any, right: Any) -> Any:
        if type(left) in (int, float) and not -WORD < left < WORD:
            scope.spend(long_arithmetic(left.bit_length() if type(left) is int else 1024))
        return divide(left, right)

    return apply


_remainder = dividing(operator.mod)


def _modulo(scope: Scope, left: Any, right: Any) -> Any:
    return (format_percent if type(left) is str else _remainder)(scope, left, right)


def power(scope: Scope, base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and exponent > 0:
        check_bits((base.bit_length() - 1) * exponent)
        scope.spend(exponent.bit_length())
    result = base**exponent
    if type(result) is complex:
        raise ValueError
    if type(result) is int:
        check_bits(result.bit_length())
        scope.spend(long_arithmetic(result.bit_length()))
    return result


def _shift_left(scope: Scope, left: Any, right: Any) -> Any:
    if isinstance(left, int) and isinstance(right, int) and left:
        check_bits(left.bit_length() + right)
    return left << right


def _on_sets(combine: Plain) -> Operator:
    def apply(scope: Scope, left: Any, right: Any) -> Any:
        if type(left) in _ATOMS:
            return combine(left, right)
        kinds = {type(left), type(right)}
        if kinds == {SortedSet} or KEYS in kinds or ITEMS in kinds:
            left, right = as_set(scope, left), as_set(scope, right)
            admit_keys(scope, left, right)
            return make_set(scope, combine(left, right))
        if kinds == {dict}:
            admit_keys(scope, left, right)
            return scope.own(combine(left, right))
        raise TypeError

    return apply


def as_set(scope: Scope, value: Any) -> SortedSet:
    return value if type(value) is SortedSet else make_set(scope, value)


def _comparing(compare: Plain) -> Operator:
    def apply(scope: Scope, left: Any, right: Any) -> Any:
        if type(left) is str:
            if len(left) > 256 and type(right) is str:
                scope.scan(min(len(left), len(right)))
        elif type(left) not in _ATOMS and type(right) not in _ATOMS:
            # A comparison ends with the smaller of its operands.
            smaller = left if len(left) < len(right) else right
            scope.spend(12)
            measure(scope, smaller)
            if type(smaller) in SET_LIKE:
                for member in smaller:
                    scope.spend(2)
                    admit_key(scope, member[0] if type(smaller) is ITEMS else member)
        return compare(left, right)

    return apply


def pay_for_finding(scope: Scope, item: Any, among: Any) -> None:
    """Pay for comparing `item` with each of a sequence's items."""
    if type(item) is str:
        each = 1 + len(item) // 256
    elif type(item) in _ATOMS:
        each = 1 if type(item) is not int else 1 + item.bit_length() // 512
    else:
        scope.spend(12)
        extent = measure(scope, item)
        each = 2 * extent.items + extent.size // 256
    scope.spend(3 + len(among) * each // (3 if type(among) is list else 1))


def _contains(scope: Scope, item: Any, container: Any) -> bool:
    kind = type(container)
    if kind is str:
        search(scope, container, item)
    elif kind is dict or kind in SET_LIKE:
        if kind is ITEMS:
            measure(scope, item)
        admit_key(scope, item[0] if kind is ITEMS and type(item) is tuple and item else item)
    elif kind is not range or type(item) is not int:
        pay_for_finding(scope, item, container)
    return item in container


def cut(scope: Scope, sequence: Any, part: slice) -> Any:
    if type(sequence) in _SEQUENCES:
        length = len(range(*part.indices(len(sequence))))
        _reserve(scope, sequence, length)
        if part.step is not None:
            scope.spend(length // 16)
    elif type(sequence) is not range:
        raise TypeError
    elif part.step is not None and abs(sequence.step * operator.index(part.step)) > WORD:
        raise OverflowError
    return _keep(scope, sequence[part])


BINARY: dict[type[ast.AST], Operator] = {
    ast.Add: _add,
    ast.Sub: _on_sets(operator.sub),
    ast.Mult: _multiply,
    ast.Div: dividing(operator.truediv),
    ast.FloorDiv: dividing(operator.floordiv),
    ast.Mod: _modulo,
    ast.Pow: power,
    ast.LShift: _shift_left,
    ast.RShift: lambda scope, left, right: left >> right,
    ast.BitAnd: _on_sets(operator.and_),
    ast.BitOr: _on_sets(operator.or_),
    ast.BitXor: _on_sets(operator.xor),
    ast.Eq: _comparing(operator.eq),
    ast.NotEq: _comparing(operator.ne),
    ast.Lt: _comparing(operator.lt),
    ast.LtE: _comparing(operator.le),
    ast.Gt: _comparing(operator.gt),
    ast.GtE: _comparing(operator.ge),
    ast.Is: lambda scope, left, right: left is right,
    ast.IsNot: lambda scope, left, right: left is not right,
    ast.In: _contains,
    ast.NotIn: lambda scope, item, container: not _contains(scope, item, container),
}

UNARY: dict[type[ast.AST], Callable[[Any], Any]] = {
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
