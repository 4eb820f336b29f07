"""JSON Schema: whether a schema is sound, and how a value misses one."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice

from jsonschema_rs import FancyRegexOptions, ValidationError, Validator, validator_for
from jsonschema_rs import ValidationErrorKind as Kind
from pydantic_core import to_json

from mendflow.model.base import Json
from mendflow.model.problems import did_you_mean, dotted, listed, type_of

_MOST_VIOLATIONS = 20
# Only lookaround and backreferences backtrack at all; other patterns match in linear time.
_PATTERNS = FancyRegexOptions(backtrack_limit=100_000)
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_TYPE_SLIPS = {
    "str": "string",
    "text": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


def schema_problems(schema: Json) -> list[str]:
    """Why `schema` is no usable JSON Schema; empty if it is one."""
    try:
        _validator(to_json(schema))
    except ValidationError as error:
        return [_explain_schema(error)]
    except ValueError as error:
        return [str(error)]
    return []


def violations(schema: Json, value: Json) -> list[str]:
    """How `value` misses a sound schema. No sentence quotes the value: it may hold a secret."""
    validator = _validator(to_json(schema))
    try:
        if validator.is_valid(value):
            return []
        errors = list(islice(validator.iter_errors(value), _MOST_VIOLATIONS))
    except ValueError:
        return ["the value is not JSON"]
    return [sentence for error in errors for sentence in _explain(error)]


@lru_cache(maxsize=4096)
def _validator(schema: bytes) -> Validator:
    return validator_for(
        json.loads(schema),
        offline=True,
        mask="the value",
        validate_formats=True,
        formats={"date-time": _is_date_time},
        pattern_options=_PATTERNS,
    )


def _is_date_time(text: str) -> bool:
    """Unlike RFC 3339, this lets a local time go without an offset."""
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return ":" in text


def _explain(error: ValidationError) -> Iterator[str]:
    subject = dotted(error.instance_path) or "the value"
    match error.kind:
        case Kind.Type(types):
            yield f"{subject} must be of type {listed(types)}, but is {type_of(error.instance)}"
        case Kind.Required(name):
            yield f"{dotted([*error.instance_path, name])} is required, but missing"
        case Kind.Enum(options):
            allowed = (json.dumps(option, ensure_ascii=False) for option in options)
            yield f"{subject} must be one of {listed(allowed, most=100)}"
        case Kind.Constant(constant):
            yield f"{subject} must be {json.dumps(constant, ensure_ascii=False)}"
        case Kind.AdditionalProperties(names) | Kind.UnevaluatedProperties(names):
            yield f"{subject} must not have the key {listed(map(repr, names))}"
        case Kind.AnyOf(branches) | Kind.OneOfNotValid(branches):
            reasons = dict.fromkeys(next(_explain(branch[0])) for branch in branches if branch)
            yield f"{subject} fits none of its alternatives ({'; '.join(reasons)})"
        case _ if error.message.startswith("the value"):
            yield subject + error.message.removeprefix("the value")
        case _:
            yield f"{subject}: {error.message}"


def _explain_schema(error: ValidationError) -> str:
    place, found = dotted(error.instance_path), error.instance
    keyword = error.instance_path[-1] if error.instance_path else None
    if keyword == "type" and isinstance(found, str):
        fix = did_you_mean(_TYPE_SLIPS.get(found.lower(), found), _TYPES, f"use {listed(_TYPES)}")
        return f"{place}: {found!r} is not a type; {fix}"
    if keyword == "required" and isinstance(found, bool):
        return f"{place} lists an object's required keys; an input with no `default` is required"
    if isinstance(error.kind, Kind.Referencing):
        return f"a reference leads nowhere ({error.message}); only `#/...` references are followed"
    return next(_explain(error))
