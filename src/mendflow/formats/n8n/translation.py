"""The state of one workflow's conversion: which step has each node's items, seen from where."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mendflow.formats.foreign_json import mapping
from mendflow.formats.n8n.canvas import Link, Node
from mendflow.formats.n8n.mentions import Mentions, mentions_of
from mendflow.formats.n8n.order import Loop, Order, done_output
from mendflow.formats.platforms import Fidelity, StepIds, key_of, slug
from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.problems import KeyPath

Step = dict[str, Json]
DEFAULT_ZONE = "America/New_York"


class Place(NamedTuple):
    node: Node
    path: KeyPath


class Logged(NamedTuple):
    """What a node gave for one item in n8n: the JSON of its items, and their outputs."""

    values: list[Json]
    outputs: list[int]


@dataclass(eq=False)
class Built:
    """What became of one node."""

    id: str
    """That of the step whose value is its items."""
    outputs: list[str] = field(default_factory=list)
    """If it has several, the keys under which that value has their items."""
    steps: dict[str, Step] = field(default_factory=dict)
    call: str = ""
    """The inner step that reaches outside, once for each item."""
    answer: Callable[[Logged], Json] | None = None
    """What that call must have got."""
    places: dict[KeyPath, Place] = field(default_factory=dict)
    """The parameter that each field of the call stands for."""
    spellings: dict[str, str] = field(default_factory=dict)
    """n8n's source for the plain expressions."""
    values: str = ""
    """The step that computes the other expressions."""
    fidelity: Fidelity = "exact"
    reasons: dict[str, None] = field(default_factory=dict)

    def differs(self, how: str, fidelity: Fidelity = "approximate") -> None:
        self.reasons[how] = None
        if self.fidelity == "exact" or fidelity != "approximate":
            self.fidelity = fidelity


class Translation:
    def __init__(
        self, document: dict[str, Json], nodes: dict[str, Node], roots: list[Node]
    ) -> None:
        settings = mapping(document.get("settings"))
        self.document, self.nodes, self.roots = document, nodes, roots
        self.name = slug(str(document.get("name") or ""), "n8n-workflow")
        self.runs_by_branch = settings.get("executionOrder") == "v1"
        self.order = Order(roots, by_branch=self.runs_by_branch)
        zone = settings.get("timezone")
        self.zone = DEFAULT_ZONE if zone in (None, "", "DEFAULT") else str(zone)
        self.ids = StepIds()
        self.built: dict[Node, Built] = {}
        self.parts: dict[Node, Built] = {}
        """Sub-nodes have no steps, only something to report."""
        self.loops: dict[Loop, tuple[str, Step]] = {}
        self.inputs: dict[str, Json] = {}
        self.schedules: list[Json] = []
        self.notes: dict[str, None] = {}

    @cached_property
    def mentions(self) -> dict[Node, Mentions]:
        return {node: mentions_of(node) for node in self.order.position}

    @cached_property
    def linked(self) -> dict[Node, bool | str]:
        """The nodes whose items later ones look up: by position, or else kept `inline`."""
        linked: dict[Node, bool | str] = {}
        order = self.order
        for reader, mentions in self.mentions.items():
            for name in self.nodes if mentions.reads_any_node else mentions.paired:
                if (source := self.nodes.get(name)) is not None and source in order.position:
                    is_at_hand = self.sees(reader, source) and (
                        len(source.outgoing) < 2 or len(order.outputs_towards(source, reader)) < 2
                    )
                    linked[source] = linked.get(source, True) if is_at_hand else "inline"
        return linked

    def sees(self, reader: Node, source: Node) -> bool:
        """Whether `source` has run, and in this very round."""
        around, position = self.order.around, self.order.position
        return position[source] < position[reader] and set(around[source]) <= set(around[reader])

    def loop_led_by(self, node: Node) -> Loop | None:
        return next((loop for loop in self.order.around[node] if loop.head is node), None)

    def items(self, source: Node, output: int, within: list[Loop]) -> str:
        """An expression for the items on one output, for a reader inside these loops."""
        around, built = self.order.around[source], self.built[source]
        if output == done_output(source) and (own := self.loop_led_by(source)):
            around = [loop for loop in around if loop is not own]
            direct = "[]" if own in within else f"steps.{self.loops[own][0]}.done"
        elif built.outputs:
            names = built.outputs[output : output + 1]
            direct = key_of("steps", built.id, *names) if names else "[]"
        else:
            direct = f"steps.{built.id}" if output == main_output(source) else "[]"
        for loop in reversed([one for one in around if one not in within and direct != "[]"]):
            direct = self._gathered(loop, direct)
        return direct

    def _gathered(self, loop: Loop, inner: str) -> str:
        """Each round is a run of its own for the nodes that follow."""
        loop_id, step = self.loops[loop]
        key = re.sub(r"\W+", "_", inner.removeprefix("steps.")).strip("_") + "_runs"
        run = "f\"{one.get('run')}/{index}\"" if inner.endswith("_runs") else "index"
        step["state"][key] = []
        step["next"][key] = marked(f"state.{key} + [{{**one, 'run': {run}}} for one in {inner}]")
        return f"steps.{loop_id}.{key}"

    def along(self, links: list[Link], within: list[Loop]) -> list[str]:
        return [self.items(link.source, link.output, within) for link in links]


def main_output(node: Node) -> int:
    return int(done_output(node) == 0)


def joined(sources: list[str]) -> str:
    """As an operand."""
    some = [source for source in sources if source != "[]"]
    return f"({' + '.join(some)})" if len(some) > 1 else next(iter(some), "[]")
