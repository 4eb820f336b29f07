"""A plan while it is searched for: calls of agents, each reading parts of earlier values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from mendflow.model.base import Json
from mendflow.model.plans import Hypothesis
from mendflow.planning.catalogue import Entry
from mendflow.planning.links import EACH, Label, Outlet, Path
from mendflow.planning.reading import Mention, Reading
from mendflow.planning.shapes import Schema, Shape


@dataclass(frozen=True)
class Given:
    """An input of the plan."""

    name: str


@dataclass(frozen=True)
class Constant:
    json: str


class Source(NamedTuple):
    """A part of a value, whose first `depth` lists its reader is mapped over."""

    root: "Call | Given | Constant"
    path: Path = ()
    depth: int = 0

    @property
    def axes(self) -> "tuple[Source, ...]":
        """Those lists, outermost first. Steps with the same axes can share a `map`."""
        if not self.depth:
            return ()
        axes = list(self.root.axes if isinstance(self.root, Call) else ())
        lists = [at for at, key in enumerate(self.path) if key is EACH]
        for level in range(len(axes), self.depth):
            axes.append(Source(self.root, self.path[: lists[level]], level))
        return tuple(axes[: self.depth])

    @property
    def field(self) -> tuple[object, tuple[str, ...]]:
        """The same for a list and its items."""
        return self.root, tuple(key for key in self.path if key is not EACH)


class Offer(NamedTuple):
    source: Source
    label: Label
    shape: Shape
    toll: float


def offers_of(root: "Call | Given", outlets: Iterable[Outlet]) -> tuple[Offer, ...]:
    return tuple(Offer(Source(root, o.path, o.depth), o.label, o.shape, o.toll) for o in outlets)


@dataclass(frozen=True, eq=False)
class Call:
    """Made by `Bench.call`, which gives equal calls one identity."""

    entry: Entry
    arguments: Mapping[str, Source]

    @cached_property
    def axes(self) -> tuple[Source, ...]:
        return max((source.axes for source in self.arguments.values()), key=len, default=())


def are_aligned(sources: Iterable[Source]) -> bool:
    """Whether one nest of maps can give a step all of them."""
    axes = [source.axes for source in sources]
    longest = max(axes, key=len, default=())
    return all(longest[: len(one)] == one for one in axes)


def calls_behind(roots: Iterable[object]) -> list[Call]:
    """Each after those that it reads."""
    found: dict[Call, None] = {}

    def visit(root: object) -> None:
        if isinstance(root, Call) and root not in found:
            for source in root.arguments.values():
                visit(source.root)
            found[root] = None

    for root in roots:
        visit(root)
    return list(found)


class Note(NamedTuple):
    """Why a call is in a plan: the goal says so, a name leads to it, or it was worth a try."""

    reason: Literal["said", "linked", "guessed"]
    cost: float
    mention: Mention | None = None
    unsaid: int = 0
    """The words that were free when it was chosen."""


class Test(NamedTuple):
    source: Source
    operator: Literal["==", ">", ">=", "<", "<="]
    value: Json


@dataclass(frozen=True, eq=False)
class Draft:
    outputs: Mapping[str, Source]
    reading: Reading
    """The clauses that the notes refer to."""
    notes: Mapping[Call, Note]
    """For each call, in the order of the steps."""
    cost: float = 0.0
    """Lower for a plan that is closer to the goal's words and the agents' names."""
    regret: float = 0.0
    """How far the search strayed from its first choices to find it."""
    inputs: Mapping[str, Schema] = field(default_factory=dict)
    """With no cases: the inputs that it came to need."""
    arms: "tuple[tuple[Test, Draft], ...]" = ()
    """The first whose test holds is followed instead."""
    hypotheses: tuple[Hypothesis, ...] = ()

    def every_note(self) -> Iterator[tuple[Call, Note]]:
        for _, arm in self.arms:
            yield from arm.every_note()
        yield from self.notes.items()

    @property
    def identity(self) -> object:
        return frozenset(self.outputs.items()), frozenset(self.notes), self.arms

    @property
    def guesses(self) -> int:
        return sum(note.reason == "guessed" for _, note in self.every_note())
