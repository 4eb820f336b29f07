"""What the author of a Python tool uses. It imports only the standard library."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from types import MethodType
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

if TYPE_CHECKING:
    from mendflow.model.base import Effect

Function = TypeVar("Function", bound=Callable[..., Any])

CURRENT_KEY: ContextVar[str] = ContextVar("idempotency_key")
_MARK = "__mendflow_tool__"


class ToolError(Exception):
    """Raise it in a tool to refuse a call. It promises that the call changed nothing."""

    def __init__(self, message: str, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


@dataclass(frozen=True)
class Declaration:
    name: str | None = None
    effect: Effect = "write"


@overload
def tool(function: Function, /, *, effect: Effect = ..., name: str | None = ...) -> Function: ...
@overload
def tool(*, effect: Effect = ..., name: str | None = ...) -> Callable[[Function], Function]: ...
def tool(
    function: Function | None = None, /, *, effect: Effect = "write", name: str | None = None
) -> Function | Callable[[Function], Function]:
    """Mark a function, sync or async, as a tool. It can still be called as before.

    `effect` is "read" if it changes nothing, "idempotent" if repeating a call with the same
    `idempotency_key()` changes nothing more, and otherwise "write".
    """
    if effect not in ("read", "idempotent", "write"):
        raise ValueError(f"a tool's effect is 'read', 'idempotent' or 'write', not {effect!r}")

    def mark(target: Function) -> Function:
        if not callable(target):
            raise TypeError('give @mendflow.tool its options by name, as in effect="read"')
        if declaration_of(target) or not inspect.isfunction(target):
            # A method takes no attributes, and a function that is a tool already keeps its own.
            target = cast(Function, functools.update_wrapper(functools.partial(target), target))
        setattr(target, _MARK, Declaration(name, effect))
        return target

    return mark if function is None else mark(function)


def declaration_of(candidate: object) -> Declaration | None:
    # A static look-up, as a lazy proxy in a tools file may run code for any attribute.
    owner = candidate.__func__ if type(candidate) is MethodType else candidate
    return cast(Declaration | None, inspect.getattr_static(owner, _MARK, None))


def idempotency_key() -> str:
    """The key of the tool call in progress: the same on every retry, takeover and repair."""
    try:
        return CURRENT_KEY.get()
    except LookupError:
        raise RuntimeError(
            "idempotency_key() has a value only inside a tool that a workflow is calling"
        ) from None
