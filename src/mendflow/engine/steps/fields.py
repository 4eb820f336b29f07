"""Reading a request's fields, whose types are known only once they are evaluated."""

from mendflow.engine.kinds import Request
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.values import is_number

_TYPE_NAMES = {dict: "a mapping", list: "a list", str: "text", bool: "a boolean"}


def wrong_type(field: str, wanted: str, value: Json) -> StepError:
    given = "null" if value is None else _TYPE_NAMES.get(type(value), f"the number {value}")
    return StepError(
        "expression",
        f"{field}: must be {wanted}, but it is {given}; correct the expression that gives it",
        details={"problem": "type", "place": [field]},
    )


def count(request: Request, field: str, least: int, most: int) -> int:
    value = request[field]
    if not is_number(value) or value != int(value) or not least <= value <= most:
        raise wrong_type(field, f"a whole number from {least} to {most:,}", value)
    return int(value)


def seconds(request: Request, field: str) -> float:
    value = request[field]
    if not is_number(value) or not 0 <= value <= 1e9:
        raise wrong_type(field, "a number of seconds, not below 0", value)
    return float(value)


def mapping(value: Json, field: str) -> dict[str, Json]:
    if not isinstance(value, dict):
        raise wrong_type(field, "a mapping", value)
    return value
