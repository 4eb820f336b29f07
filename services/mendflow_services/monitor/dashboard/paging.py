"""Long lists, a page at a time. One row more than a page is read, to tell if another follows."""

from collections.abc import Sequence
from typing import Annotated, TypeVar

from fastapi import Query

from mendflow.model.base import Json

PAGE_ROWS = 50
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]
# The time and the name of the last row seen. Unlike an offset, it holds still as rows arrive.
Cursor = Annotated[str, Query(max_length=500, pattern=r"^([0-9]{1,16}~[A-Za-z0-9_.-]+)?$")]
T = TypeVar("T")


def page_of(page: int) -> str:
    """The end of a query for one page."""
    return f"LIMIT {PAGE_ROWS + 1} OFFSET {(page - 1) * PAGE_ROWS}"


def on_page(items: Sequence[T], page: int) -> Sequence[T]:
    return items[(page - 1) * PAGE_ROWS :][: PAGE_ROWS + 1]


def older_than(before: str, name: str) -> tuple[str, dict[str, Json]]:
    """The condition for the rows that follow a cursor, and its parameters."""
    moment, _, last = before.partition("~")
    at = "make_timestamptz($moment::BIGINT)"
    condition = f"started_at <= {at} AND (started_at < {at} OR {name} < $last)"
    return condition, {"moment": int(moment), "last": last}
