"""A function's parameters: their JSON Schema, and the check of a call's arguments."""

import inspect
from collections.abc import Mapping, Sequence
from inspect import Parameter
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, to_json

from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.problems import closest

_JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class Mismatch(NamedTuple):
    """Holds types and never values, of which a part might be a part of a secret."""

    argument: str
    expected: str | None
    given: str | None
    problem: str


class Parameters:
    def __init__(self, tool: str, signature: inspect.Signature) -> None:
        self._tool = tool
        parameters = [p for p in signature.parameters.values() if p.kind != p.VAR_POSITIONAL]
        self._positional = [p.name for p in parameters if p.kind == p.POSITIONAL_ONLY]
        self._adapter = _adapter(parameters)
        self.schema: dict[str, Json] = self._adapter.json_schema()

    def bind(self, arguments: dict[str, Json]) -> tuple[list[Any], dict[str, Any]]:
        """The arguments as the annotated types, in copies that the function may change."""
        encoded = to_json(arguments)
        try:
            try:
                named = self._adapter.validate_json(encoded, strict=True)
            except ValidationError as error:
                # Strictness also objects to what is harmless, such as 3.0 for an integer.
                if any(map(_confuses_types, error.errors())):
                    raise
                named = self._adapter.validate_json(encoded)
        except ValidationError as error:
            found = [self._describe(details, arguments) for details in error.errors()]
            raise refusal(self._tool, found) from None
        return [named.pop(name) for name in self._positional], named

    def _describe(self, error: ErrorDetails, arguments: dict[str, Json]) -> Mismatch:
        place, kind = error["loc"], error["type"]
        if kind.startswith("missing"):
            return mismatch(self.schema, arguments, place, "is missing")
        if kind in ("unexpected_keyword_argument", "extra_forbidden"):
            known = list(self.schema["properties"]) if len(place) == 1 else []
            return mismatch(self.schema, arguments, place, not_expected(str(place[-1]), known))
        reason = None if kind.endswith("_type") else f"is not valid ({error['msg']})"
        return mismatch(self.schema, arguments, place, reason)


def _adapter(parameters: Sequence[Parameter]) -> TypeAdapter[dict[str, Any]]:
    """Pydantic validates a call by making it, so it gets a stand-in that returns its arguments."""

    def collect(**named: Any) -> dict[str, Any]:
        return named

    stand_in: Any = collect
    stand_in.__signature__ = inspect.Signature(
        [p if p.kind == p.VAR_KEYWORD else p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    )
    stand_in.__annotations__ = {
        p.name: p.annotation for p in parameters if p.annotation is not p.empty
    }
    return TypeAdapter(stand_in)


def _confuses_types(error: ErrorDetails) -> bool:
    if error["type"] == "int_type" and type(error["input"]) is float:
        return False
    if error["type"] in ("date_type", "datetime_type", "time_type"):
        return not isinstance(error["input"], str)
    return error["type"] in ("int_type", "float_type", "bool_type")


def not_expected(name: str, known: Sequence[str]) -> str:
    if close := closest(name, known):
        return f"is not expected (did you mean {close!r}?)"
    return f"is not expected (it takes {', '.join(known)})" if known else "is not expected"


def mismatch(
    schema: Mapping[str, Json], arguments: Json, place: Sequence[str | int], problem: str | None
) -> Mismatch:
    """What is wrong at `place`: the `problem` if one is given, and otherwise the type."""
    path, value, wanted = "", arguments, _choices(schema, schema)
    given: str | None = "object"
    for position, part in enumerate(place, 1):
        if isinstance(part, int) and isinstance(value, list) and part < len(value):
            path, value = f"{path}[{part}]", value[part]
            inner = [choice.get("items") for choice in wanted]
        elif isinstance(value, dict) and (
            part in value or (position == len(place) and problem == "is missing")
        ):
            path = f"{path}.{part}"
            inner = [
                choice.get("properties", {}).get(part, choice.get("additionalProperties"))
                for choice in wanted
            ]
            value = value.get(part, Parameter.empty)
        else:
            continue  # Pydantic also names the member of a union that it tried.
        given = _JSON_TYPES.get(type(value))
        wanted = [choice for one in inner for choice in _choices(one, schema)]
    types = [choice["type"] for choice in wanted if isinstance(choice.get("type"), str)]
    expected = " or ".join(dict.fromkeys(types)) or None
    problem = problem or f"must be {expected or 'of another type'}, not {given}"
    return Mismatch(path.removeprefix("."), expected, given, problem)


def _choices(schema: Json, root: Mapping[str, Json]) -> list[Mapping[str, Json]]:
    if not isinstance(schema, Mapping):
        return []
    if "$ref" in schema:
        return _choices(root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2]), root)
    members = schema.get("anyOf") or schema.get("oneOf")
    return [one for member in members for one in _choices(member, root)] if members else [schema]


def refusal(tool: str, mismatches: Sequence[Mismatch], most: int = 20) -> StepError:
    distinct = list(dict.fromkeys(mismatches))
    told = [f"{one.argument!r} {one.problem}" for one in distinct[:most]]
    if len(distinct) > most:
        told.append(f"and {len(distinct) - most:,} more")
    return StepError(
        "tool_arguments",
        f"{tool} was not called, as its arguments do not fit: {'; '.join(told)}",
        details={"tool": tool, "arguments": [one._asdict() for one in distinct[:most]]},
    )
