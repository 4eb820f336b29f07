"""A canvas as a graph: which nodes run, in what order, and which surely ran before another."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import UnconvertibleError
from mendflow.model.base import Json
from mendflow.model.problems import listed

START, END, LLM, PLUGIN, CODE, KNOWLEDGE, SELECTOR, CALL = "1", "2", "3", "4", "5", "6", "8", "9"
EMITTER, TEXT, QUESTION, BREAK, SET_VARIABLE, LOOP = "13", "15", "18", "19", "20", "21"
INTENT, BATCH, CONTINUE, RECEIVER, COMMENT, AGGREGATOR = "22", "28", "29", "30", "31", "32"
ASSIGNER, HTTP, TO_JSON, FROM_JSON = "40", "45", "58", "59"
HAVE_BATCH_MODE = (LLM, PLUGIN, CALL, "14")

# Any port but a branch's: `default`, `loop-output` or none at all.
ONWARD = "default"
ON_ERROR = "branch_error"
GIVES_DEFAULT, BRANCHES = "2", "3"


@dataclass(eq=False)
class Node:
    raw: dict[str, Json]
    holder: "Node | None" = None
    body: "Graph | None" = None

    @property
    def id(self) -> str:
        return str(self.raw["id"])

    @property
    def type(self) -> str:
        return str(self.raw["type"])

    @property
    def data(self) -> dict[str, Json]:
        return mapping(self.raw.get("data"))

    @property
    def title(self) -> str:
        return str(mapping(self.data.get("nodeMeta")).get("title") or self.id)

    @property
    def inputs(self) -> dict[str, Json]:
        return mapping(self.data.get("inputs"))

    @property
    def outputs(self) -> list[dict[str, Json]]:
        return records(self.data.get("outputs"))

    @property
    def batch(self) -> dict[str, Json]:
        """Its settings, if the node runs once for each item of a list."""
        settings = mapping(self.inputs.get("batch"))
        return settings if settings.get("batchEnable") and self.type in HAVE_BATCH_MODE else {}

    @property
    def on_error(self) -> str:
        settings = mapping(self.inputs.get("settingOnError"))
        is_old_default = settings.get("switch") and settings.get("dataOnErr")
        return str(settings.get("processType") or (GIVES_DEFAULT if is_old_default else ""))

    @property
    def choices(self) -> list[str]:
        """The ports of which it takes one when it succeeds."""
        if self.type == SELECTOR:
            count = len(sequence(self.inputs.get("branches")))
            return [*(f"true_{n}" if n else "true" for n in range(count)), "false"]
        if self.type == INTENT:
            count = len(sequence(self.inputs.get("intents")))
        elif self.type == QUESTION and self.inputs.get("answer_type") == "option":
            is_dynamic = self.inputs.get("option_type") == "dynamic"
            count = 1 if is_dynamic else len(sequence(self.inputs.get("options")))
        else:
            count = 0
        return [*(f"branch_{n}" for n in range(count)), ONWARD]

    @property
    def ports(self) -> list[str]:
        return self.choices + [ON_ERROR] * (self.on_error == BRANCHES and not self.batch)

    def __str__(self) -> str:
        return f"node {self.title!r} ({self.id})"


class Link(NamedTuple):
    source: Node
    port: str


@dataclass
class Graph:
    """The top of a canvas, or the body of a loop or a batch."""

    holder: Node | None
    nodes: dict[str, Node]
    edges: list[Json]
    entry: Node | None
    """The start, or the holder. A copied selection may have neither."""
    may_idle: bool = False
    """It is a body that can have a round in which no node runs."""
    order: list[Node] = field(default_factory=list)
    """The nodes that can run, each after those that lead to it."""
    incoming: dict[Node, list[Link]] = field(default_factory=lambda: defaultdict(list))
    connected: dict[Node, set[str]] = field(default_factory=lambda: defaultdict(set))
    _conditions: dict[Node, frozenset[Link]] = field(default_factory=dict)
    _bits: dict[Node, int] = field(default_factory=dict)
    _ancestors: dict[Node, int] = field(default_factory=dict)

    def runs(self, node: Node) -> bool:
        return node in self._bits

    def precedes(self, earlier: Node, later: Node | None) -> bool:
        """Here and below, None stands for the end of a round."""
        return later is None or bool(self._ancestors[later] & self._bits[earlier])

    def has_value(self, source: Node, reader: Node | None) -> bool:
        """Whether `source` has succeeded whenever `reader` runs."""
        if reader is None and self.may_idle:
            return False
        given = self._conditions[reader] if reader else frozenset()
        succeeded = any(Link(source, port) in given for port in source.choices)
        return self._conditions[source] <= given and (succeeded or ON_ERROR not in source.ports)

    def takes_all(self, node: Node) -> bool:
        """Whether the edges into it are either all taken, or none."""
        return len({self._taken(link) for link in self.incoming[node]}) == 1

    def walk(self) -> Iterator[Node]:
        for node in self.nodes.values():
            yield node
            yield from node.body.walk() if node.body else ()

    def admit(self, node: Node) -> None:
        links = [one for one in self.incoming[node] if self._is_live(one.source)]
        if not links and self.entry not in (None, node) and node.type != END:
            return
        self.incoming[node] = links
        self.order.append(node)
        self._bits[node] = 1 << len(self._bits)
        self._ancestors[node] = 0
        for source, _ in links:
            self._ancestors[node] |= self._ancestors.get(source, 0) | self._bits.get(source, 0)
        ways = [self._taken(link) for link in links] or [frozenset()]
        shared = frozenset.intersection(*ways)
        # Where branches meet, having come here is a condition of its own.
        self._conditions[node] = shared if shared in ways else shared | {Link(node, "")}

    def _is_live(self, source: Node) -> bool:
        return source is self.holder or self.runs(source)

    def _taken(self, link: Link) -> frozenset[Link]:
        if link.source is self.holder:
            return frozenset()
        before = self._conditions[link.source]
        return before | {link} if len(link.source.ports) > 1 else before


def refusal(*faults: str) -> UnconvertibleError:
    lines = (f"{fault}; correct that in Coze, and export again" for fault in dict.fromkeys(faults))
    return UnconvertibleError("\n".join(lines))


def read_canvas(canvas: dict[str, Json], *, is_selection: bool) -> Graph:
    """Refuses what Coze's editor refuses. A copied selection may have loose ends."""
    graph = _graph(canvas.get("nodes"), canvas.get("edges"), None, set())
    if is_selection:
        return graph
    types = [node.type for node in graph.nodes.values()]
    for node_type, name in ((START, "Start"), (END, "End")):
        if (count := types.count(node_type)) != 1:
            raise refusal(f"nodes: there must be one {name} node, and there are {count}")
    if faults := list(_dead_ends(graph)):
        raise refusal(*faults)
    return graph


def _graph(nodes: Json, edges: Json, holder: Node | None, seen: set[str]) -> Graph:
    found = {node.id: node for node in _nodes(nodes, holder, seen)}
    entry = holder or next((node for node in found.values() if node.type == START), None)
    graph = Graph(holder, found, sequence(edges), entry)
    known = found | ({holder.id: holder} if holder else {})
    for edge in map(mapping, graph.edges):
        ends = [str(edge.get(end)) for end in ("sourceNodeID", "targetNodeID")]
        if missing := [end for end in ends if end not in known]:
            raise refusal(f"the edge from {ends[0]} to {ends[1]}: no node {missing[0]} is here")
        source, target = (known[end] for end in ends)
        port = port_of(edge)
        if source is holder or port in source.ports:
            graph.connected[source].add(port)
            if target is not holder and Link(source, port) not in graph.incoming[target]:
                graph.incoming[target].append(Link(source, port))
    sources = {
        node: [link.source for link in graph.incoming[node] if link.source is not holder]
        for node in found.values()
    }
    try:
        order = list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        cycle = " → ".join(repr(node.title) for node in error.args[1])
        raise refusal(f"{error.args[1][0]}: its edges form a cycle, {cycle}") from None
    for node in order:
        graph.admit(node)
    return graph


def port_of(edge: dict[str, Json]) -> str:
    port = edge.get("sourcePortID")
    # YAML reads an unquoted `true` as no text.
    name = str(port).lower() if port is not None else ""
    return ONWARD if not name or name.endswith("-output") else name


def _nodes(nodes: Json, holder: Node | None, seen: set[str]) -> Iterator[Node]:
    for number, raw in enumerate(sequence(nodes)):
        if not all(isinstance(mapping(raw).get(key), str | int) for key in ("id", "type")):
            place = f"{holder}: blocks" if holder else "nodes"
            raise refusal(f"{place}[{number}]: a node needs an `id` and a `type`")
        node = Node(raw, holder)
        if node.id in seen:
            raise refusal(f"{node}: another node has the same id")
        seen.add(node.id)
        if holder and node.type in (LOOP, BATCH, START, END):
            raise refusal(f"{node}: this type of node cannot stand inside {holder}")
        if node.type in (BREAK, CONTINUE, SET_VARIABLE) and not (holder and holder.type == LOOP):
            raise refusal(f"{node}: this type of node must stand inside a loop")
        if node.type in (LOOP, BATCH):
            node.body = _graph(raw.get("blocks"), raw.get("edges"), node, seen)
        if node.type != COMMENT:
            yield node


def _dead_ends(graph: Graph) -> Iterator[str]:
    for node in graph.order:
        if not graph.connected[node] and node.type not in (END, BREAK, CONTINUE):
            ports = f" from {listed(node.ports)}" if len(node.ports) > 1 else ""
            yield f"{node}: it is not connected, as no edge leads on{ports}"
        yield from _dead_ends(node.body) if node.body else ()
