"""Figures of a workflow's graph: as it is written, and as one run realized it.

A node is one execution of a step. `map` and `loop` only hold nodes, and a `call` or an `agent` is
one node whatever happens inside it. Depth follows dependencies, not the order in which things
happened to run, so the same path through a workflow always has the same figures.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from hashlib import blake2b
from itertools import count
from typing import NamedTuple

from pydantic_core import to_json

from mendflow.engine.state import Execution, RunState
from mendflow.model.graph import Block, compile_workflow
from mendflow.model.identity import ancestors
from mendflow.model.workflow import Workflow


class GraphFigures(NamedTuple):
    nodes: int
    edges: int
    depth: int
    width: int
    """The most nodes at one depth."""
    critical_path_seconds: float
    communication_bytes: int
    """Each node's value as JSON, once for every edge that leaves it."""
    shape: str
    """The same for runs that executed the same set of steps."""


class _Place(NamedTuple):
    step: str
    after: tuple[str, ...]
    inner: "list[_Place] | None"
    is_loop: bool


class _Reach(NamedTuple):
    """The longest way to the end of a step, in nodes and in seconds."""

    depth: int = 0
    seconds: float = 0.0


class Outline:
    """A workflow's steps, each after those that it waits for."""

    def __init__(self, workflow: Workflow) -> None:
        self._places = _places(compile_workflow(workflow).block)

    def written(self) -> GraphFigures:
        """As if every step ran once, in no time."""
        walk = _Walk(dict(_once_each(self._places, "")))
        return walk.measure(self._places)._replace(communication_bytes=0)

    def realized(self, state: RunState, calls: Mapping[str, float] | None = None) -> GraphFigures:
        """With `calls`, only those paths take time, and as long as it says."""
        seconds = None
        if calls is not None:
            seconds = defaultdict[str, float](float)
            for path, took in calls.items():
                for holder in (path, *ancestors(path)):
                    seconds[holder] += took
        return _Walk(state.executions, seconds).measure(self._places)


def _places(block: Block) -> list[_Place]:
    nodes = block.nodes
    after = {step: tuple(node.mentions & nodes.keys()) for step, node in nodes.items()}
    ordered = (nodes[step] for step in TopologicalSorter(after).static_order())
    return [
        _Place(
            one.id,
            after[one.id],
            _places(one.inner) if one.inner else None,
            one.step.kind == "loop",
        )
        for one in ordered
    ]


def _once_each(places: list[_Place], prefix: str) -> Iterator[tuple[str, Execution]]:
    for place in places:
        path = prefix + place.step
        yield path, Execution(path, kind="", started_at=0, first_event=0)
        yield from _once_each(place.inner or [], f"{path}[0].")


class _Walk:
    def __init__(
        self, executions: Mapping[str, Execution], seconds: Mapping[str, float] | None = None
    ) -> None:
        self._executions, self._seconds = executions, seconds
        self._depths: list[int] = []
        self._steps: set[str] = set()
        self._edges = self._bytes = 0

    def measure(self, places: list[_Place]) -> GraphFigures:
        end = self._block(places, "", _Reach())
        return GraphFigures(
            nodes=len(self._depths),
            edges=self._edges,
            depth=end.depth,
            width=max(Counter(self._depths).values(), default=0),
            critical_path_seconds=end.seconds,
            communication_bytes=self._bytes,
            shape=blake2b(" ".join(sorted(self._steps)).encode(), digest_size=4).hexdigest(),
        )

    def _block(self, places: list[_Place], prefix: str, start: _Reach) -> _Reach:
        ends: dict[str, _Reach] = {}
        sizes: dict[str, int] = {}
        for step, after, inner, is_loop in places:
            end = _furthest([ends[one] for one in after] or [start])
            execution = self._executions.get(prefix + step)
            if execution and execution.status != "skipped":
                received = [sizes[one] for one in after if one in sizes]
                self._edges += len(received)
                self._bytes += sum(received)
                self._steps.add(step)
                sizes[step] = len(to_json(execution.value))
                if inner:
                    end = self._items(inner, execution.path, end, in_turn=is_loop)
                else:
                    seconds = max((execution.ended_at or 0) - execution.started_at, 0)
                    if self._seconds is not None:
                        seconds = self._seconds.get(execution.path, 0)
                    end = _Reach(end.depth + 1, end.seconds + seconds)
                    self._depths.append(end.depth)
            ends[step] = end
        return _furthest([start, *ends.values()])

    def _items(self, inner: list[_Place], path: str, start: _Reach, *, in_turn: bool) -> _Reach:
        ends = [start]
        for index in count():
            prefix = f"{path}[{index}]."
            if not any(prefix + place.step in self._executions for place in inner):
                break
            ends.append(self._block(inner, prefix, ends[-1] if in_turn else start))
        return _furthest(ends)


def _furthest(reaches: list[_Reach]) -> _Reach:
    if len(reaches) == 1:
        return reaches[0]
    return _Reach(*map(max, zip(*reaches, strict=True)))
