"""Reading JSON that other programs wrote, with errors that name the place."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic import model_validator as validator

from mendflow.model.base import BadInputError, Json
from mendflow.model.problems import KeyPath, dotted, type_of

# The end of 2199: later than any real span, and early enough for every store of timestamps.
_LATEST = 7_258_118_400


class Foreign(BaseModel):
    """A part of another program's format. Unknown fields are ignored, and null means absent."""

    model_config = ConfigDict(
        defer_build=True, populate_by_name=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Json) -> Json:
        if not isinstance(fields, dict):
            raise ValueError(f"expected a mapping, but found {type_of(fields)}")
        if None in fields.values():
            return {name: value for name, value in fields.items() if value is not None}
        return fields


@contextmanager
def reading(what: str, fix: str, place: KeyPath = ()) -> Iterator[None]:
    """Turn a mismatch with a `Foreign` model into an error for a person."""
    try:
        yield
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        cause = "it is missing" if first["type"] == "missing" else first["msg"]
        cause = cause.removeprefix("Value error, ").replace("Input should", "it should")
        where = dotted((*place, *first["loc"]))[:200] or "its top"
        raise BadInputError(f"not valid as {what}, at {where}: {cause}; {fix}") from None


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
