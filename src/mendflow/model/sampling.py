"""Puts things in an order in which the first few are a fair sample of all."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def in_turns(groups: Iterable[Iterable[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on. No member may be None."""
    return [one for turn in zip_longest(*groups) for one in turn if one is not None]
