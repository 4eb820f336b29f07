"""Turning what went wrong into words.

Python's own messages are not passed on: they quote the start of a value, which may be a secret.
"""

import ast
from collections.abc import Sequence
from itertools import islice
from typing import Any

from mendflow.model.expressions.containers import ITEMS, KEYS, VALUES, SortedSet
from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.work import over_limit
from mendflow.model.problems import did_you_mean

PYTHON_ERRORS = (TypeError, ValueError, ArithmeticError, LookupError)

_SHORT = 80
_KEYS_SHOWN = 20
_KEYS_COMPARED = 500
_TYPE_NAMES = {type(None): "None", SortedSet: "set", KEYS: "keys", ITEMS: "items", VALUES: "values"}


def type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), type(value).__name__)


def source_of(node: ast.AST) -> str:
    try:
        return ast.unparse(node)
    except ValueError:  # Python 3.11 cannot write back every f-string that it reads.
        return "…"


def is_whole(node: ast.AST) -> bool:
    """Whether the node gives a value as it was stored, rather than a piece or a rewriting."""
    match node:
        case ast.Constant():
            return True
        case ast.Attribute(value=of) | ast.Subscript(value=of, slice=ast.Constant(value=str())):
            while isinstance(of, ast.Attribute | ast.Subscript):
                of = of.value
            return isinstance(of, ast.Name)
    return False


def _is_short(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _SHORT
    return value is None or (isinstance(value, int | float) and abs(value) < 1e18)


def failed(error: Exception, node: ast.AST, values: Sequence[Any]) -> Fault:
    """Why the operator or the call `node` refused these operands."""
    shown = f"`{source_of(node)}`"
    types = [type_name(value) for value in values[:8]]
    if isinstance(error, ZeroDivisionError):
        return Fault("zero_division", f"{shown} divides by zero; test the divisor first")
    if isinstance(error, OverflowError):
        return over_limit(f"{shown} needs a larger number than its type can hold")
    if isinstance(error, TypeError):
        given = " and ".join(types) or "no arguments"
        return Fault(
            "type",
            f"{shown} does not work on {given}; {_type_fix(types)}",
            types=types,
            part=source_of(node),
        )
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("index", "rindex"):
        return Fault("value", f"{shown} finds nothing; test with `in` first")
    given = " and ".join(types)
    if isinstance(node, ast.Call) and len(node.args) == len(values) == 1:
        given = repr(values[0]) if is_whole(node.args[0]) and _is_short(values[0]) else given
    cause = f"{shown} cannot use the value that it was given ({given}); check or clean it first"
    return Fault("value", cause)


def _type_fix(types: list[str]) -> str:
    if "None" in types:
        return "give the missing value a default, as in `(x or 0)`"
    if "str" in types and ("int" in types or "float" in types):
        return "convert one of them with `int()`, `float()` or `str()`"
    return "check the number of values, their types and the types of their items"


def unreadable(container: Any, key: Any, of: ast.AST, *, discreet: bool = False) -> Fault:
    """Why `container[key]` failed. If `discreet`, the key may be a piece of a secret."""
    path = source_of(of)
    is_shown = _is_short(key) and not discreet
    name = repr(key) if is_shown else f"equal to the computed {type_name(key)}"
    where = {"of": path, "key": key if is_shown else None}
    if type(container) is dict and not isinstance(key, list | dict | slice | SortedSet):
        keys = [k for k in islice(container, _KEYS_COMPARED) if _is_short(k)]
        fix = f"if it is optional, write `{path}.get({name if is_shown else '…'})`"
        if is_shown:
            fix = did_you_mean(str(key), (k for k in keys if isinstance(k, str)), fix)
        cause = f"`{path}` has no key {name} ({_list_keys(keys, len(container))}); {fix}"
        return Fault("missing_key", cause, **where)
    if isinstance(container, list | tuple | str | range) and isinstance(key, int):
        cause = f"`{path}` has no item {name}, since its length is {len(container)}"
        return Fault("index", f"{cause}; test `len({path})` first", **where)
    cause = f"`{path}` is {type_name(container)}, so it has no key {name}"
    types = [type_name(container), type_name(key)]
    return Fault("type", f"{cause}; {_reading_fix(container, key, path)}", types=types, **where)


def _list_keys(keys: list[Any], total: int) -> str:
    shown = [repr(key) for key in keys[:_KEYS_SHOWN]]
    if total > len(shown):
        shown.append(f"{total - len(shown):,} more")
    return f"it has {', '.join(shown)}" if total else "it is empty"


def _reading_fix(container: Any, key: Any, path: str) -> str:
    if container is None:
        return f"test `{path}` first"
    if key == "length":
        return f"write `len({path})`"
    if isinstance(key, str) and isinstance(container, str):
        if hasattr(str, key):
            return "to call a method, add `()`"
        return f"if the text is JSON, write `from_json({path})`"
    if isinstance(container, list | tuple):
        return f"pick an item by a whole number, as in `{path}[0]`"
    return "check the type of each"
