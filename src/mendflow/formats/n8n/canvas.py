"""An n8n workflow's nodes, and the links between them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.formats.platforms import UnconvertibleError
from mendflow.model.base import Json
from mendflow.model.problems import KeyPath
from mendflow.model.values import is_number

MOST_NODES = 2_000
_PACKAGES = {"n8n-nodes-base": "", "@n8n/n8n-nodes-langchain": "ai."}
_OTHER_TRIGGERS = ("start", "webhook", "cron", "interval", "emailReadImap")


@dataclass(eq=False)
class Node:
    raw: dict[str, Json]
    incoming: list["Link"] = field(default_factory=list)
    outgoing: list["Link"] = field(default_factory=list)
    parts: dict[str, list["Node"]] = field(default_factory=lambda: defaultdict(list))
    """Its sub-nodes, by the type of their connection, such as `ai_languageModel`."""

    @property
    def name(self) -> str:
        return str(self.raw["name"])

    @cached_property
    def type(self) -> str:
        """`set`, `ai.agent`, or the full name of a community's node."""
        package, _, name = str(self.raw["type"]).rpartition(".")
        return _PACKAGES[package] + name if package in _PACKAGES else str(self.raw["type"])

    @property
    def version(self) -> float:
        """A file that a program or a model wrote may give it as text."""
        written = str(self.raw.get("typeVersion")).strip()
        version = float(written) if re.fullmatch(r"\d{1,4}(\.\d+)?", written) else 1.0
        return int(version) if version.is_integer() else version

    @property
    def is_disabled(self) -> bool:
        return bool(self.raw.get("disabled"))

    @property
    def is_trigger(self) -> bool:
        return self.type.endswith("Trigger") or self.type in _OTHER_TRIGGERS

    @property
    def on_error(self) -> str | None:
        old = "continueRegularOutput" if self.raw.get("continueOnFail") else None
        chosen = self.raw.get("onError", old)
        return str(chosen) if str(chosen).startswith("continue") else None

    @property
    def place(self) -> list[float]:
        """From top to bottom, then from left to right."""
        return [one for one in sequence(self.raw.get("position")) if is_number(one)][::-1]

    def get(self, path: str | KeyPath, otherwise: Json = None) -> Json:
        """A parameter that was left at its default is not in the file."""
        value = self.raw.get("parameters")
        for key in path.split(".") if isinstance(path, str) else path:
            inside: Json = dict(enumerate(value)) if isinstance(value, list) else mapping(value)
            value = inside.get(key)
        return otherwise if value is None else value

    def link_to(self, target: "Node", output: int = 0, input_number: int = 0) -> None:
        self.outgoing.append(link := Link(self, output, target, input_number))
        target.incoming.append(link)

    def part(self, connection: str) -> "Node | None":
        return next(iter(self.parts.get(connection, ())), None)

    def with_parts(self) -> list["Node"]:
        return reached([self], lambda node: (one for some in node.parts.values() for one in some))


class Link(NamedTuple):
    source: Node
    output: int
    target: Node
    input: int


def reached(starts: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """In the order of a search that finishes one branch before the next."""
    found: dict[Node, None] = {}
    pending = list(starts)[::-1]
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            pending += list(following(node))[::-1]
    return list(found)


def read_nodes(document: dict[str, Json]) -> dict[str, Node]:
    if not isinstance(document.get("nodes"), list):
        raise UnconvertibleError("nodes: there is no list of nodes; download the workflow again")
    if len(document["nodes"]) > MOST_NODES:
        raise UnconvertibleError(f"nodes: there are over {MOST_NODES:,}; split the workflow")
    nodes: dict[str, Node] = {}
    for number, raw in enumerate(map(mapping, document["nodes"])):
        if not all(isinstance(raw.get(key), str) for key in ("name", "type")):
            raise UnconvertibleError(
                f"nodes[{number}]: a node needs a `name` and a `type`; download the workflow again"
            )
        if (node := Node(raw)).type == "stickyNote":
            continue
        if nodes.setdefault(node.name, node) is not node:
            raise UnconvertibleError(f"nodes[{number}]: two are named {node.name!r}; rename one")
    for kind, link in dict.fromkeys(_links(mapping(document.get("connections")), nodes)):
        if kind == "main":
            link.source.link_to(link.target, link.output, link.input)
        elif not link.source.is_disabled:
            link.target.parts[kind].append(link.source)
    return nodes


def _links(connections: dict[str, Json], nodes: dict[str, Node]) -> Iterator[tuple[str, Link]]:
    """n8n passes over what is left of a deleted node's links."""
    for name in filter(nodes.__contains__, connections):
        for kind, outputs in mapping(connections[name]).items():
            for output, ends in enumerate(sequence(outputs)):
                for end in map(mapping, sequence(ends)):
                    if target := nodes.get(str(end.get("node"))):
                        yield kind, Link(nodes[name], output, target, int(end.get("index") or 0))
