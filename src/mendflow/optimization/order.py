"""What no change may touch: effects, approvals and checks, and the order around them."""

from collections.abc import Collection, Iterator
from graphlib import TopologicalSorter

from mendflow.model.graph import Block, Node, compile_workflow
from mendflow.model.kinds import may_act
from mendflow.model.patch import edges_in, set_edges
from mendflow.model.steps import Step
from mendflow.model.workflow import Workflow, walk
from mendflow.optimization.rewriting import Sheet


class Order:
    def __init__(self, workflow: Workflow, reads: Collection[str]) -> None:
        """`reads` are the tools, agents and calls that trials have shown to have no effect."""
        self.workflow = workflow
        self.nodes: dict[str, Node] = {}
        self.earlier: dict[str, set[str]] = {}
        """For each step, those of its block that end before it starts."""
        self._add(compile_workflow(workflow).block)
        self.fixed = {
            name for name, node in self.nodes.items() if _is_fixed(name, node.step, reads)
        }
        self.fixed |= {
            name
            for name, node in self.nodes.items()
            if any(inner in self.fixed for inner, _ in walk(getattr(node.step, "steps", {})))
        }

    def _add(self, block: Block) -> None:
        direct = {name: node.mentions & block.nodes.keys() for name, node in block.nodes.items()}
        for name in TopologicalSorter(direct).static_order():
            self.earlier[name] = direct[name].union(*(self.earlier[one] for one in direct[name]))
        for name, node in block.nodes.items():
            self.nodes[name] = node
            if node.inner:
                self._add(node.inner)

    def lapses(self, changed: "Order") -> Iterator[tuple[str, str]]:
        """Each step that no longer waits for one that it must wait for."""
        for name in self.nodes:
            if name in changed.nodes:
                lost = (self.earlier[name] & changed.nodes.keys()) - changed.earlier[name]
                needed = lost if name in self.fixed else lost & self.fixed
                latest = needed - set().union(*(changed.earlier[one] for one in needed))
                yield from ((name, one) for one in sorted(latest))


def in_order(before: Order, sheet: Sheet, reads: Collection[str]) -> Workflow | None:
    """The sheet's workflow, with the edges that keep the order; None if none can."""
    while True:
        after = Order(workflow := sheet.workflow(), reads)
        if not before.fixed <= after.nodes.keys():
            return None
        if (lapse := next(before.lapses(after), None)) is None:
            return workflow
        step, first = sheet[lapse[0]], lapse[1]
        if isinstance(step.get("after"), dict) or lapse[0] in after.earlier[first]:
            return None
        set_edges(step, [*edges_in(step), first])


def _is_fixed(name: str, step: Step, reads: Collection[str]) -> bool:
    if step.checks or step.kind in ("approval", "wait") or step.effect in ("idempotent", "write"):
        return True
    if step.effect == "read":
        return False
    return may_act(step) and (step.kind == "http" or name not in reads)
