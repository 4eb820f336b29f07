"""The few types that every other module shares."""

from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError

# A JSON value. Values are checked once, where they enter a run (`values.as_json`); a recursive
# type would have pydantic walk them again in every event and message.
Json: TypeAlias = Any

Effect = Literal["read", "idempotent", "write"]


class Record(BaseModel):
    """Data that mendflow writes. Unknown fields are ignored, so that releases can mix."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Authored(BaseModel):
    """Data that a person writes. An unknown field is most likely a typing mistake."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        extra="forbid",
        allow_inf_nan=False,
        serialize_by_alias=True,
    )


class MendflowError(Exception):
    """An error whose message is meant for a person: the place, the cause and what to do next."""


class BadInputError(MendflowError):
    """A file, a task or an argument cannot be used as it is."""


def explain(error: ValidationError) -> str:
    """Why a message was refused, without quoting its values."""
    problems = error.errors(include_input=False)[:10]
    return "; ".join(f"{'.'.join(map(str, p['loc'])) or 'the body'}: {p['msg']}" for p in problems)
