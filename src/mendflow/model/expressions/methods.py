"""The methods that change nothing. Each takes the scope, the value, then Python's arguments."""

import operator
from typing import Any

from mendflow.model.expressions import limits
from mendflow.model.expressions.containers import (
    SortedSet,
    admit_key,
    admit_keys,
    collect,
    make_set,
)
from mendflow.model.expressions.formatting import format_text
from mendflow.model.expressions.functions import Function
from mendflow.model.expressions.operators import as_set, pay_for_finding
from mendflow.model.expressions.work import Scope, check_text, search


def _per_character(method: Function) -> Function:
    fast_for_ascii = method in (str.lower, str.upper, str.casefold, str.isascii)

    def apply(scope: Scope, text: str, /) -> Any:
        scope.scan(len(text) * (1 if fast_for_ascii and text.isascii() else 12))
        result = method(text)
        if type(result) is str:
            check_text(len(result))
        return result

    return apply


def _searching(method: Function) -> Function:
    backwards = method.__name__.startswith("r")

    def apply(scope: Scope, text: str, part: Any, /, *bounds: Any) -> Any:
        search(scope, text, part, backwards=backwards)
        if method is str.count:
            scope.scan(4 * len(text))
        return method(text, part, *bounds)

    return apply


def _stripping(method: Function) -> Function:
    def apply(scope: Scope, text: str, characters: str | None = None, /) -> Any:
        each = 2 if characters is None else 6 + len(characters) // 4
        scope.scan((len(text) + 4) * each)
        return method(text, characters)

    return apply


def _matching(method: Function) -> Function:
    def apply(scope: Scope, text: str, ends: Any, /, *bounds: Any) -> Any:
        for end in ends if type(ends) is tuple else (ends,):
            scope.spend(2 + (len(end) // 64 if type(end) is str else 0))
        result = method(text, ends, *bounds)
        if type(result) is str:
            scope.scan(len(result))
        return result

    return apply


def _padding(method: Function) -> Function:
    def apply(scope: Scope, text: str, width: int, /, *fill: Any) -> Any:
        scope.reserve_text(max(width, len(text)))
        return method(text, width, *fill)

    return apply


def _splitting(method: Function) -> Function:
    def apply(scope: Scope, text: str, /, sep: str | None = None, maxsplit: int = -1) -> Any:
        search(scope, text, sep, backwards=method is str.rsplit)
        most = maxsplit if 0 <= operator.index(maxsplit) < limits.LIST_ITEMS else limits.LIST_ITEMS
        return _pay_for_pieces(scope, method(text, sep, most))

    return apply


def _splitlines(scope: Scope, text: str, /, keepends: bool = False) -> list[str]:
    scope.scan(4 * len(text))
    scope.reserve_list(text.count("\n") + text.count("\r"))
    return _pay_for_pieces(scope, text.splitlines(keepends))


def _pay_for_pieces(scope: Scope, pieces: list[str]) -> list[str]:
    scope.reserve_list(len(pieces))
    scope.spend(len(pieces) * 3 // 4)
    return scope.own(pieces)


def _replace(scope: Scope, text: str, old: str, new: str, /, count: int = -1) -> str:
    search(scope, text, old)
    found = text.count(old)
    scope.spend(found // 6)
    replaced = found if count < 0 else min(found, count)
    scope.reserve_text(len(text) + replaced * (len(new) - len(old)))
    return text.replace(old, new, count)


def _expandtabs(scope: Scope, text: str, /, tabsize: int = 8) -> str:
    scope.scan(6 * len(text))
    scope.reserve_text(len(text) + text.count("\t") * max(operator.index(tabsize), 0))
    return text.expandtabs(tabsize)


def _join(scope: Scope, separator: str, iterable: Any, /) -> str:
    pieces = collect(scope, iterable)
    scope.spend(4 + len(pieces) // 4)
    scope.reserve_text(sum(map(len, pieces)) + len(separator) * (len(pieces) - 1))
    return separator.join(pieces)


def _finding(method: Function) -> Function:
    def apply(scope: Scope, sequence: Any, item: Any, /, *bounds: Any) -> Any:
        pay_for_finding(scope, item, sequence)
        return method(sequence, item, *bounds)

    return apply


def _on_members(method: Function) -> Function:
    def apply(scope: Scope, members: SortedSet, /, *others: Any) -> Any:
        sets = [members, *(as_set(scope, other) for other in others)]
        admit_keys(scope, *sets)
        result = method(*sets)
        return result if type(result) is bool else make_set(scope, result)

    return apply


def _viewing(method: Function) -> Function:
    return lambda scope, mapping, /: method(mapping)


def _get(scope: Scope, mapping: dict[Any, Any], key: Any, default: Any = None, /) -> Any:
    return mapping.get(admit_key(scope, key), default)


def _itself(scope: Scope, value: Any, /) -> Any:
    """Nothing is ever changed, so a value is as good as its copy."""
    return value


def _each(kind: type, names: str, price: Function) -> dict[str, Function]:
    return {name: price(getattr(kind, name)) for name in names.split()}


METHODS: dict[type, dict[str, Any]] = {
    str: {
        **_each(str, "lower upper casefold title capitalize swapcase", _per_character),
        **_each(str, "isalnum isalpha isascii isdecimal isdigit isidentifier", _per_character),
        **_each(str, "islower isnumeric isprintable isspace istitle isupper", _per_character),
        **_each(str, "count find rfind index rindex partition rpartition", _searching),
        **_each(str, "strip lstrip rstrip", _stripping),
        **_each(str, "startswith endswith removeprefix removesuffix", _matching),
        **_each(str, "center ljust rjust zfill", _padding),
        **_each(str, "split rsplit", _splitting),
        "expandtabs": _expandtabs,
        "format": format_text,
        "join": _join,
        "replace": _replace,
        "splitlines": _splitlines,
    },
    list: {**_each(list, "count index", _finding), "copy": _itself},
    tuple: _each(tuple, "count index", _finding),
    dict: {**_each(dict, "keys values items", _viewing), "get": _get, "copy": _itself},
    SortedSet: {
        **_each(frozenset, "union intersection difference symmetric_difference", _on_members),
        **_each(frozenset, "issubset issuperset isdisjoint", _on_members),
        "copy": _itself,
    },
    float: {"is_integer": lambda scope, number, /: number.is_integer()},
    int: {"is_integer": lambda scope, number, /: True},
}

METHOD_NAMES = frozenset(name for methods in METHODS.values() for name in methods)
