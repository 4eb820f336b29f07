"""What agents need and give, and how well one suits the other by name and by shape.

A link's cost is 0 for the same name, `LOOSE` when only the shapes agree, and infinite when not
even they do. The costs elsewhere in the search are on this scale.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, TypeAlias

from mendflow.model.base import Json
from mendflow.model.lexical import stem
from mendflow.planning.shapes import Schema, Shape, fits, plain, shape_of
from mendflow.planning.words import GENERIC, is_abbreviation, synonyms, terms_of

LOOSE = 2.6
EACH = None
"""In a path: every item of a list."""

Path: TypeAlias = tuple[str | None, ...]

_MOST_OUTLETS = 120
_LONGEST_PATH = 12
# Two names that share only one of these are not related: `order_id` and `customer_id`.
_SUFFIXES = terms_of("id name code count date type")


class Label(NamedTuple):
    name: str
    terms: frozenset[str]
    """Empty for a name such as `value`."""
    context: frozenset[str] = frozenset()
    """The terms of what holds or made it."""


class Outlet(NamedTuple):
    """A part of a value. Its first `depth` lists are mapped over, and the others taken whole."""

    label: Label
    shape: Shape
    path: Path
    depth: int
    toll: float


@dataclass(frozen=True, eq=False)
class Need:
    """An agent's input, or an output that the cases expect."""

    name: str
    schema: Schema
    label: Label
    shape: Shape
    is_optional: bool
    examples: tuple[Json, ...]

    @classmethod
    def of(
        cls,
        name: str,
        schema: Schema,
        examples: Sequence[Json] = (),
        beside: Collection[str] = (),
        sources: str = "",
    ) -> "Need":
        """`sources` is what its agent says that it works from."""
        label = label_of(name)
        if len(name) == 1 and len(beside) > 1:
            label = Label(label.name, frozenset())
        described = terms_of(str(schema.get("description") or sources)[:200]) - GENERIC
        declared = schema.get("examples")
        known = (*examples, *(declared if isinstance(declared, list) else ()))
        label = label._replace(context=described)
        return cls(name, plain(schema), label, shape_of(schema), "default" in schema, known)

    @property
    def key(self) -> tuple[Label, Shape]:
        return self.label, self.shape


@lru_cache(maxsize=20_000)
def label_of(name: str) -> Label:
    plain_name = stem(re.sub(r"[\W_]", "", name).casefold())
    return Label(plain_name, (terms_of(name) or frozenset({plain_name})) - GENERIC - {""})


def outlets_of(
    schema: Schema, label: Label, maps: int, *, is_envelope: bool = False
) -> tuple[Outlet, ...]:
    """The parts of a value, which is inside `maps` lists if its step is mapped.

    A workflow's outputs come in an envelope, which is rarely wanted as a whole.
    """
    outlets = []
    for path, part, name in islice(_parts(schema, label), _MOST_OUTLETS):
        keys = sum(key is not EACH for key in path)
        toll = 0.1 * max(keys - 1, 0) + (0.7 if is_envelope and not path else 0)
        lists, shape = maps + path.count(EACH), shape_of(part)
        shallowest = lists if path and path[-1] is EACH else 0
        for depth in range(lists, shallowest - 1, -1):
            outlets.append(Outlet(name, shape, (EACH,) * maps + path, depth, toll))
            shape = shape.listed()
    return tuple(outlets)


def _parts(schema: Schema, label: Label) -> Iterator[tuple[Path, Schema, Label]]:
    """Breadth first, so that a limit drops the deepest."""
    pending: list[tuple[Path, Schema, Label]] = [((), plain(schema), label)]
    for path, part, name in pending:
        yield path, part, name
        if len(path) == _LONGEST_PATH:
            continue
        for key, inner in part.get("properties", {}).items():
            held = label_of(key)._replace(context=name.terms or name.context)
            pending.append(((*path, key), plain(inner), held))
        if part.get("type") == "array":
            pending.append(((*path, EACH), plain(part.get("items")), name))


def link_cost(need: Need, label: Label, shape: Shape) -> float:
    return _link_cost(need.label, need.shape, label, shape)


@lru_cache(maxsize=200_000)
def _link_cost(wanted: Label, wanted_shape: Shape, given: Label, shape: Shape) -> float:
    if not fits(shape, wanted_shape):
        return math.inf
    cost = name_cost(wanted, given)
    while wanted_shape.items and shape.items:
        wanted_shape, shape = wanted_shape.items, shape.items
    return cost * 0.4 if wanted_shape.keys and wanted_shape.keys <= shape.keys else cost


def name_cost(wanted: Label, given: Label) -> float:
    if wanted.name == given.name:
        return 0.0 if wanted.terms else 0.3
    if not wanted.terms:
        return 0.7 if wanted.context & given.terms else 0.9
    if not given.terms:
        return 0.7 if _share(wanted.terms, given.context) == 1 else _by_part(wanted, given.context)
    if wanted.terms == given.terms:
        return 0.1
    if len(given.terms) > 1 and given.terms <= wanted.context:
        return 0.2 if _share(wanted.terms, given.terms) else 0.5
    has, holds = _share(wanted.terms, given.terms), _share(given.terms, wanted.terms)
    if holds == 1 and _share(wanted.terms, given.terms | given.context) == 1:
        return 0.5
    if has == 1:
        return 1.2 if wanted.terms <= _SUFFIXES else 0.8
    if holds == 1:
        return 1.7 if given.terms <= _SUFFIXES else 1.0
    if given.terms <= wanted.context and not given.terms <= _SUFFIXES:
        return 1.2
    return 1.7 if _share(wanted.terms - _SUFFIXES, given.terms) else LOOSE


def _by_part(wanted: Label, context: frozenset[str]) -> float:
    return 1.3 if _share(wanted.terms - _SUFFIXES, context) else 1.8


def _share(terms: frozenset[str], among: frozenset[str]) -> float:
    found = sum(
        term in among
        or not synonyms(term).isdisjoint(among)
        or any(is_abbreviation(term, other) or is_abbreviation(other, term) for other in among)
        for term in terms
    )
    return found / max(len(terms), 1)
