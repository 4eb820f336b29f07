"""Turns a Python function into a tool."""

import asyncio
import functools
import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import AsyncGeneratorType, GeneratorType, SimpleNamespace
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from mendflow.adapters.tools.arguments import Parameters
from mendflow.adapters.tools.declaring import CURRENT_KEY, Declaration, ToolError, declaration_of
from mendflow.adapters.tools.threads import in_thread
from mendflow.engine.ports import Tool
from mendflow.model.base import BadInputError, Json
from mendflow.model.failures import StepError


def as_tool(function: Callable[..., Any]) -> Tool:
    """A function that was not marked with `@tool` counts as a `write`."""
    declared = declaration_of(function) or Declaration()
    origin = _origin(function)
    name = declared.name or getattr(origin, "__name__", type(origin).__name__)
    try:
        parameters = Parameters(name, _signature(function))
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". Set `arbitrary")[0]
        raise BadInputError(
            f"{place_of(function)}: the annotations of the tool {name!r} cannot be used: {cause}. "
            "Use JSON's types, dates, enums, dataclasses or pydantic models, and import them "
            "at the top of the file"
        ) from None
    is_async = inspect.iscoroutinefunction(function)

    async def call(arguments: dict[str, Json], key: str) -> object:
        token = CURRENT_KEY.set(key)
        try:
            args, kwargs = parameters.bind(arguments)
            if is_async:
                value = function(*args, **kwargs)
            else:
                value = await in_thread(lambda: _drained(function(*args, **kwargs)))
            if isinstance(value, AsyncGeneratorType):
                return [item async for item in value]
            # A decorator may hide an async function behind an ordinary one.
            return await value if inspect.isawaitable(value) else value
        except (StepError, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            raise _failure(name, origin, error) from error
        finally:
            CURRENT_KEY.reset(token)

    description = inspect.getdoc(origin) or ""
    return Tool(name, description, parameters.schema, declared.effect, call, _returns(origin))


def place_of(function: Callable[..., Any]) -> str:
    code = getattr(_origin(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


def _origin(function: Callable[..., Any]) -> Callable[..., Any]:
    function = inspect.unwrap(function)
    return _origin(function.func) if isinstance(function, functools.partial) else function


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """With the parameters' annotations evaluated. The result's may be unknown."""
    signature = inspect.signature(function)
    origin = _origin(function)
    written = {p.name: p.annotation for p in signature.parameters.values()}
    hints = get_type_hints(
        SimpleNamespace(__annotations__=written),
        getattr(origin, "__globals__", None) or vars(sys.modules[origin.__module__]),
        include_extras=True,
    )
    return signature.replace(
        parameters=[p.replace(annotation=hints[p.name]) for p in signature.parameters.values()]
    )


def _returns(function: Callable[..., Any]) -> dict[str, Json]:
    try:
        return TypeAdapter(get_type_hints(function)["return"]).json_schema(mode="serialization")
    except Exception:  # Only the planner reads it, and can find it out by a trial instead.
        return {}


def _drained(value: object) -> object:
    return list(value) if isinstance(value, GeneratorType) else value


def _failure(name: str, origin: Callable[..., Any], error: BaseException) -> StepError:
    if type(error) is RuntimeError and isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # Python replaces it as it leaves a coroutine.
    details: dict[str, Json] = {"tool": name, "exception": type(error).__name__}
    if isinstance(error, ToolError):
        message = f"{name} refused: {error}"
        return StepError("tool", message, retryable=error.retryable, details=details)
    message = f"{name} raised {type(error).__name__}" + (f": {error}" if str(error) else "")
    file = place_of(origin).rpartition(":")[0]
    frames = traceback.walk_tb(error.__traceback__)
    if lines := [line for frame, line in frames if frame.f_code.co_filename == file]:
        details |= {"file": Path(file).name, "line": lines[-1]}
        message += f" ({Path(file).name}:{lines[-1]})"
    return StepError("tool", message, retryable=True, outcome="failed", details=details)
