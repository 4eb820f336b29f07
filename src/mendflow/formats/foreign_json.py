"""Reading JSON that other programs wrote, with errors that name the place."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)
from pydantic_core import from_json

from mendflow.model.base import BadInputError, Json
from mendflow.model.problems import KeyPath, dotted, listed, type_of

# The end of 2199: later than any real span, and early enough for every store of timestamps.
_LATEST = 7_258_118_400


class Foreign(BaseModel):
    """A part of another program's format. Unknown fields are ignored, and null means absent."""

    model_config = ConfigDict(
        defer_build=True, populate_by_name=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Json) -> Json:
        if not isinstance(fields, dict):
            raise ValueError(f"expected a mapping, but found {type_of(fields)}")
        if None in fields.values():
            return {name: value for name, value in fields.items() if value is not None}
        return fields


M = TypeVar("M", bound=BaseModel)


class Part(NamedTuple):
    """A value, and where it stands in its file."""

    place: KeyPath
    value: Json

    def at(self, key: str | int) -> "Part":
        return Part((*self.place, key), self.value[key])

    def read(self, model: type[M], what: str) -> M:
        try:
            return model.model_validate(self.value)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            cause = "it is missing" if first["type"] == "missing" else first["msg"]
            cause = cause.removeprefix("Value error, ").replace("Input should", "it should")
            raise Part((*self.place, *first["loc"]), None).fault(what, cause) from None

    def fault(self, what: str, cause: str) -> BadInputError:
        where = dotted(self.place)[:200] or "the top"
        return BadInputError(f"{where}: not valid as {what}: {cause}; export the trace again")


def decoded(value: Json) -> Json:
    """Many formats hold a mapping or a list as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return from_json(value)
    return value


def mapping(value: Json) -> dict[str, Json]:
    """For a part that is read where it has the usual shape, and otherwise passed over."""
    return value if isinstance(value, dict) else {}


def sequence(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def records(value: Json) -> list[dict[str, Json]]:
    return [item for item in sequence(value) if isinstance(item, dict)]


def placed_texts(value: Json, place: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from placed_texts(item, (*place, key))


def word_among(words: Collection[str]) -> BeforeValidator:
    """For a status, which must not be guessed at. Its case and the space around it are free."""

    def known(written: Json) -> str:
        word = str(written).strip().lower().removesuffix(".0")
        if word and word not in words:
            raise ValueError(f"{word[:40]!r} is not one of {listed(words)}")
        return word

    return BeforeValidator(known)


def _in_range(seconds: float) -> float:
    if not 0 <= seconds < _LATEST:
        raise ValueError("the time is not between 1970 and 2200")
    return seconds


def _unix_seconds(time: Json) -> Json:
    """An ISO date, or a count since 1970 in the unit that makes it a date of our era."""
    if isinstance(time, str) and not time.replace(".", "", 1).isdecimal():
        try:
            moment = datetime.fromisoformat(time.strip())
        except ValueError:
            raise ValueError("a time must be an ISO 8601 date or a count since 1970") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if isinstance(time, dict | list):
        return time
    count = float(str(time)) if not isinstance(time, bool) else math.nan
    return next((count / unit for unit in (1, 1e3, 1e6, 1e9) if count / unit < _LATEST), count)


def _in_units(per_second: int) -> AfterValidator:
    return AfterValidator(lambda count: _in_range(count / per_second))


Time = Annotated[float, BeforeValidator(_unix_seconds), AfterValidator(_in_range)]
Nanoseconds = Annotated[float, _in_units(10**9)]
Microseconds = Annotated[float, _in_units(10**6)]
Embedded = Annotated[Json, BeforeValidator(decoded)]
