"""The built-in functions. Each takes the scope, then the arguments that Python's would."""

import math
from collections.abc import Callable
from itertools import islice
from types import GeneratorType
from typing import Any, TypeAlias

from mendflow.model.expressions import formatting
from mendflow.model.expressions.casts import cast
from mendflow.model.expressions.containers import SortedSet, collect, make_dict, make_set
from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.operators import dividing, power
from mendflow.model.expressions.work import WORD, Scope, check_bits, long_arithmetic, measure

Function: TypeAlias = Callable[..., Any]

_ABSENT: Any = object()


def _cheap(function: Function) -> Function:
    return lambda scope, /, *values: function(*values)


def _int(scope: Scope, value: Any = 0, /, *base: Any, **named: Any) -> int:
    if isinstance(value, str):
        check_bits(len(value))
        scope.spend(len(value) // 2)
    number = int(_whole(value), *base, **named)
    check_bits(number.bit_length())
    return number


def _whole(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError
    return value


def _float(scope: Scope, value: Any = 0.0, /) -> float:
    if isinstance(value, str):
        scope.spend(len(value) // 2)
    return float(value)


def _round(scope: Scope, number: Any, ndigits: int | None = None) -> Any:
    if ndigits is None:
        return round(_whole(number))
    check_bits(abs(ndigits) * 3)
    scope.spend(3 + abs(ndigits) + (0 if -WORD < number < WORD else 400))
    return round(number, ndigits)


def _pow(scope: Scope, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return power(scope, base, exp)
    base_bits, exp_bits, mod_bits = map(int.bit_length, (base, exp, mod))
    rounds = exp_bits + (mod_bits if exp < 0 else 0)
    scope.spend(long_arithmetic(base_bits) + rounds * long_arithmetic(mod_bits))
    return pow(base, exp, mod)


def _range(scope: Scope, /, *bounds: int) -> range:
    if any(abs(bound) > WORD for bound in bounds):
        raise OverflowError
    scope.spend(6)
    return range(*bounds)


def _sum(scope: Scope, iterable: Any, /, start: Any = 0) -> Any:
    items = collect(scope, iterable)
    scope.spend(len(items))
    if type(start) not in (list, tuple):
        return sum(items, start)
    # Python would copy all that came before for each item.
    if any(type(item) is not type(start) for item in items):
        raise TypeError
    scope.reserve_list(len(start) + sum(map(len, items)))
    flat = [*start]
    for item in items:
        flat += item
    return scope.own(type(start)(flat))


def _sort_keys(scope: Scope, items: list[Any], key: Function | None, rounds: int) -> list[Any]:
    keys = items if key is None else [key(item) for item in items]
    extent = measure(scope, keys)
    scope.spend(16 + (extent.items + extent.size // 64) * rounds // 4)
    return keys


def _sorted(
    scope: Scope, iterable: Any, /, *, key: Function | None = None, reverse: bool = False
) -> list[Any]:
    items = collect(scope, iterable)
    keys = _sort_keys(scope, items, key, rounds=len(items).bit_length())
    order = sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)
    return scope.own([items[index] for index in order])


def _extreme(pick: Function) -> Function:
    def apply(
        scope: Scope, /, *values: Any, key: Function | None = None, default: Any = _ABSENT
    ) -> Any:
        if not values or (len(values) > 1 and default is not _ABSENT):
            raise TypeError
        items = collect(scope, values[0]) if len(values) == 1 else list(values)
        if not items:
            return _default(default, f"`{pick.__name__}` got no items; add `default=…`")
        if key is None and len(items) == 2 and {*map(type, items)} <= {int, float}:
            return pick(items)
        keys = _sort_keys(scope, items, key, rounds=4)
        return items[pick(range(len(items)), key=keys.__getitem__)]

    return apply


def _default(default: Any, cause: str) -> Any:
    if default is _ABSENT:
        raise Fault("value", cause)
    return default


def _next(scope: Scope, iterable: Any, default: Any = _ABSENT, /) -> Any:
    for item in iterable:
        return item
    return _default(default, "`next` got no items; give it a default as its second argument")


def _testing(test: Function) -> Function:
    def apply(scope: Scope, iterable: Any, /) -> Any:
        return test(iterable if type(iterable) is GeneratorType else collect(scope, iterable))

    return apply


def _zip(scope: Scope, /, *iterables: Any, strict: bool = False) -> list[Any]:
    columns = [list(each) if type(each) is GeneratorType else each for each in iterables]
    rows = min(map(len, columns), default=0)
    scope.spend((rows + 2) * (2 + len(columns)))
    return scope.own(list(islice(zip(*columns, strict=strict), rows + 1)))


def _enumerate(scope: Scope, iterable: Any, start: int = 0) -> list[Any]:
    items = collect(scope, iterable)
    scope.spend(len(items) * (3 if abs(start) < WORD else 16))
    return scope.own(list(enumerate(items, start)))


def _map(scope: Scope, function: Function, iterable: Any, /, *more: Any) -> list[Any]:
    return scope.own([function(*row) for row in _zip(scope, iterable, *more)])


def _filter(scope: Scope, function: Function | None, iterable: Any, /) -> list[Any]:
    return scope.own(list(filter(function, collect(scope, iterable))))


def _reversed(scope: Scope, sequence: Any, /) -> list[Any]:
    return scope.own(collect(scope, sequence)[::-1])


def _in_base(write: Function) -> Function:
    def apply(scope: Scope, number: int, /) -> Any:
        scope.spend(int.bit_length(number) // 32)
        return write(number)

    return apply


FUNCTIONS: dict[str, Function] = {
    "abs": _cheap(abs),
    "all": _testing(all),
    "any": _testing(any),
    "as_text": lambda scope, value, /: cast(scope, value, "string") or "",
    "bin": _in_base(bin),
    "bool": _cheap(bool),
    "cast": cast,
    "ceil": lambda scope, number, /: math.ceil(_whole(number)),
    "chr": _cheap(chr),
    "dict": make_dict,
    "divmod": dividing(divmod),
    "enumerate": _enumerate,
    "filter": _filter,
    "float": _float,
    "floor": lambda scope, number, /: math.floor(_whole(number)),
    "format": formatting.format_value,
    "from_json": formatting.from_json,
    "hex": _in_base(hex),
    "int": _int,
    "len": _cheap(len),
    "list": lambda scope, items=(), /: scope.own(collect(scope, items)),
    "map": _map,
    "max": _extreme(max),
    "min": _extreme(min),
    "next": _next,
    "oct": _in_base(oct),
    "ord": _cheap(ord),
    "pow": _pow,
    "range": _range,
    "repr": lambda scope, value, /: formatting.write(scope, value, repr),
    "reversed": _reversed,
    "round": _round,
    "set": make_set,
    "sorted": _sorted,
    "str": lambda scope, value="", /: formatting.write(scope, value),
    "sum": _sum,
    "to_json": formatting.to_json,
    "tuple": lambda scope, items=(), /: tuple(collect(scope, items)),
    "zip": _zip,
}

# These two do not evaluate their arguments as other functions do.
FUNCTION_NAMES = frozenset({*FUNCTIONS, "first", "isinstance"})

TYPES: dict[str, type] = {
    "bool": bool,
    "dict": dict,
    "float": float,
    "int": int,
    "list": list,
    "set": SortedSet,
    "str": str,
    "tuple": tuple,
}
