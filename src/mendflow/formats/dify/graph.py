"""The nodes and edges of a Dify app, and what is certain when one of them runs."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import UnconvertibleError
from mendflow.model import limits
from mendflow.model.base import Json

ONWARD = "source"
ON_FAILURE = "fail-branch"
ON_TIMEOUT = "__timeout"
ENTRIES = ("start", "trigger-webhook", "trigger-schedule", "trigger-plugin", "datasource")
HOLDERS = ("iteration", "loop")
# What is certain is a bit for each pair of nodes, so memory grows with the square of this.
MOST_NODES = 5_000


@dataclass(frozen=True, eq=False)
class Node:
    id: str
    data: dict[str, Json]
    holder: str
    """The iteration or loop that it is in, if any."""

    @property
    def type(self) -> str:
        return str(self.data.get("type"))

    @property
    def title(self) -> str:
        return str(self.data.get("title") or self.type)

    @property
    def handles(self) -> list[str]:
        """The ways out. A run takes exactly one."""
        match self.type:
            case "if-else":
                return [*(str(case.get("case_id")) for case in cases_of(self.data)), "false"]
            case "question-classifier":
                return [str(one.get("id")) for one in records(self.data.get("classes"))]
            case "human-input":
                actions = records(self.data.get("user_actions"))
                return [*(str(one.get("id")) for one in actions), ON_TIMEOUT]
        return [ONWARD, ON_FAILURE] if self.data.get("error_strategy") == ON_FAILURE else [ONWARD]


class Edge(NamedTuple):
    source: str
    handle: str
    target: str


def cases_of(data: dict[str, Json]) -> list[dict[str, Json]]:
    """An old if-else is its own only case."""
    if data.get("cases") is None:
        return [{**data, "case_id": "true"}]
    return records(data["cases"])


class Graph:
    def __init__(self, written: Json) -> None:
        if not isinstance(mapping(written).get("nodes"), list):
            raise UnconvertibleError(
                "workflow.graph.nodes: there is no list of nodes; export the app from Dify again"
            )
        self.nodes: dict[str, Node] = {}
        for number, one in enumerate(written["nodes"]):
            self._add_node(one, f"workflow.graph.nodes[{number}]")
        self.members: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes.values():
            self.members[node.holder].append(node)
        self.outgoing: dict[str, list[Edge]] = defaultdict(list)
        self.incoming: dict[str, list[Edge]] = defaultdict(list)
        for edge in dict.fromkeys(filter(None, map(self.edge_of, records(written.get("edges"))))):
            self.outgoing[edge.source].append(edge)
            self.incoming[edge.target].append(edge)

    def _add_node(self, written: Json, place: str) -> None:
        node_id, data = mapping(written).get("id"), mapping(mapping(written).get("data"))
        if mapping(written).get("type") == "custom-note":
            return
        if not isinstance(node_id, str | int) or not data.get("type"):
            raise UnconvertibleError(
                f"{place}: this node has no `id` or no `data.type`; export the app from Dify again"
            )
        if str(node_id) in self.nodes:
            raise UnconvertibleError(f"{place}: two nodes have the id {node_id}; remove one")
        if len(self.nodes) == MOST_NODES:
            raise UnconvertibleError(f"{place}: there are over {MOST_NODES:,} nodes; split the app")
        named = written.get("parentId") or data.get("iteration_id") or data.get("loop_id")
        self.nodes[str(node_id)] = Node(
            str(node_id), data, str(data.get("container_id", named) or "")
        )

    def edge_of(self, written: dict[str, Json]) -> Edge | None:
        """None for one that no run can take, such as that of a deleted case."""
        source, target = (self.nodes.get(str(written.get(end))) for end in ("source", "target"))
        if source is None or target is None or source.holder != target.holder:
            return None
        handle, handles = written.get("sourceHandle"), source.handles
        handle = str(handle).lower() if isinstance(handle, bool) else str(handle)
        if handle in handles:
            return Edge(source.id, handle, target.id)
        return Edge(source.id, ONWARD, target.id) if ONWARD in handles else None

    def roots(self, holder: Node | None) -> list[Node]:
        if holder is None:
            return [node for node in self.members[""] if node.type in ENTRIES]
        named = str(holder.data.get("start_node_id"))
        members = self.members[holder.id]
        marked = (n for n in members if n.type.endswith("-start") or n.data.get("isIterationStart"))
        return [node for node in members if node.id == named] or list(marked)[:1]

    def within(self, holder: Node, depth: int = limits.BLOCK_DEPTH) -> Iterator[Node]:
        """The nodes of a loop and of the loops in it. What an iteration assigns stays inside."""
        for node in self.members[holder.id]:
            yield node
            if node.type == "loop" and depth:
                yield from self.within(node, depth - 1)


class Flow:
    """The nodes of one block that a run can reach, each after all those that lead to it.

    A node runs once every edge into it has settled, if one was taken. Sets of facts ("this node
    ran", "it left by this handle") are kept as the bits of a number.
    """

    def __init__(self, graph: Graph, holder: Node | None) -> None:
        self.roots = graph.roots(holder)
        self.order: list[Node] = []
        self.incoming: dict[str, list[Edge]] = defaultdict(list)
        self.circular: set[str] = set()
        self._graph = graph
        self._bits: dict[tuple[str, str | None], int] = {}
        self._sort(self._forward_edges())
        self._reason()

    def _forward_edges(self) -> set[Edge]:
        forward: set[Edge] = set()
        is_open: dict[str, bool] = {}
        for root in self.roots:
            is_open[root.id] = True
            trail = [(root.id, iter(self._graph.outgoing[root.id]))]
            while trail:
                edge = next(trail[-1][1], None)
                if edge is None:
                    is_open[trail.pop()[0]] = False
                elif is_open.get(edge.target):
                    self.circular.add(edge.target)
                elif self._graph.nodes[edge.target] not in self.roots:
                    forward.add(edge)
                    if edge.target not in is_open:
                        is_open[edge.target] = True
                        trail.append((edge.target, iter(self._graph.outgoing[edge.target])))
        return forward

    def _sort(self, forward: set[Edge]) -> None:
        waits: dict[str, int] = defaultdict(int)
        for edge in forward:
            waits[edge.target] += 1
        ready = deque(self.roots)
        while ready:
            self.order.append(node := ready.popleft())
            for edge in filter(forward.__contains__, self._graph.outgoing[node.id]):
                self.incoming[edge.target].append(edge)
                if len(self.incoming[edge.target]) == waits[edge.target]:
                    ready.append(self._graph.nodes[edge.target])

    def _reason(self) -> None:
        self._follows: dict[tuple[str, str], int] = {}
        running: dict[str, int] = {}
        for node in reversed(self.order):
            running[node.id], handles = self._bit(node.id), node.handles
            for handle in handles:
                self._follows[node.id, handle] = self._bit(node.id, handle)
            for edge in self._graph.outgoing[node.id]:
                self._follows[node.id, edge.handle] |= running.get(edge.target, 0)
            # Whatever follows from every way out follows from the node.
            common = -1 if handles else 0
            for handle in handles:
                common &= self._follows[node.id, handle]
            running[node.id] |= common
        self._certain = {"": running[self.roots[0].id] if len(self.roots) == 1 else 0}
        self._before: dict[str, int] = {}
        for node in self.order:
            common, before = -1 if self.incoming[node.id] else 0, 0
            for edge in self.incoming[node.id]:
                common &= self._given(edge)
                before |= self._before[edge.source] | self._bit(edge.source)
            self._certain[node.id], self._before[node.id] = common | running[node.id], before

    def _bit(self, node_id: str, handle: str | None = None) -> int:
        return 1 << self._bits.setdefault((node_id, handle), len(self._bits))

    def _given(self, edge: Edge) -> int:
        return self._certain[edge.source] | self._follows[edge.source, edge.handle]

    def implies(self, given: Node | Edge | None, node_id: str, handle: str | None = None) -> bool:
        """Whether `node_id` runs, and leaves by `handle`, in every run that has `given`."""
        if isinstance(given, Edge):
            return bool(self._given(given) & self._bit(node_id, handle))
        return bool(self._certain[given.id if given else ""] & self._bit(node_id, handle))

    def precedes(self, earlier_id: str, later_id: str) -> bool:
        return bool(self._before.get(later_id, 0) & self._bit(earlier_id))

    def exclude_each_other(self, one: Node, other: Node) -> bool:
        """Whether they lie behind different handles of one node."""
        return any(
            self.implies(one, edge.source, edge.handle) and self.implies(other, edge.source, handle)
            for edge in self._branches_before(one)
            for handle in self._graph.nodes[edge.source].handles
            if handle != edge.handle
        )

    def _branches_before(self, node: Node) -> Iterator[Edge]:
        while edges := self.incoming[node.id]:
            yield edges[0]
            node = self._graph.nodes[edges[0].source]
