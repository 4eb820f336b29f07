"""The order in which n8n runs the nodes, with each cycle of links gathered into a loop."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush

from mendflow.formats.n8n.canvas import Link, Node, reached


@dataclass(eq=False)
class Loop:
    head: Node
    """Where a round begins. The links back to it end one."""
    members: set[Node]
    body: "list[Node | Loop]" = field(default_factory=list)


def done_output(node: Node) -> int | None:
    """The output by which Loop Over Items leaves its loop."""
    if node.type != "splitInBatches" or node.version < 2 or node.is_disabled:
        return None
    return 1 if node.version < 3 else 0


class Order:
    def __init__(self, roots: list[Node], *, by_branch: bool) -> None:
        if not by_branch:
            _start_idle_inputs(roots)
        self._rank = {node: n for n, node in enumerate(_first_visits(roots, by_branch))}
        self.around: dict[Node, list[Loop]] = {node: [] for node in self._rank}
        """For each node that a run can reach, the loops that it is in, the outermost first."""
        self.back: set[Link] = set()
        self.top = self._arranged(set(self._rank))
        self.position = {node: n for n, node in enumerate(_flat(self.top))}

    def links_into(self, node: Node) -> list[Link]:
        """Those that a run can take, but for the ones that close a loop."""
        links = (one for one in node.incoming if one.source in self._rank and one not in self.back)
        return sorted(links, key=lambda link: (self._rank[link.source], link.output))

    def outputs_towards(self, source: Node, reader: Node) -> list[int]:
        earlier = reached([reader], lambda node: (link.source for link in self.links_into(node)))
        links = (link for node in earlier for link in self.links_into(node))
        return sorted({link.output for link in links if link.source is source})

    def _arranged(self, nodes: set[Node]) -> list[Node | Loop]:
        unit_of: dict[Node, Node | Loop] = {}
        for node in sorted(nodes, key=self._rank.__getitem__):
            # Only a node with a link from one that is first seen later can begin a cycle.
            links = self.links_into(node)
            may_begin = any(self._rank[one.source] >= self._rank[node] for one in links)
            if node not in unit_of and may_begin and (loop := self._loop_at(node, nodes)):
                unit_of |= dict.fromkeys(loop.members, loop)
            unit_of.setdefault(node, node)
        return self._sorted(unit_of)

    def _loop_at(self, head: Node, nodes: set[Node]) -> Loop | None:
        def following(node: Node) -> Iterator[Node]:
            links = (link for link in node.outgoing if link not in self.back)
            return (link.target for link in links if link.target in nodes)

        later = reached(following(head), following)
        if head not in later:
            return None
        inside = set(later)
        members = set(
            reached([head], lambda n: (k.source for k in self.links_into(n) if k.source in inside))
        )
        self.back |= {link for link in head.incoming if link.source in members}
        # What hangs off the batches without leading back is done for each batch too.
        leaves_by_test = any("noItemsLeft" in str(node.raw) for node in members)
        is_batched = done_output(head) is not None and not leaves_by_test
        for node in sorted(later, key=self._rank.__getitem__) if is_batched else ():
            ends = [(link.source, link.output) for link in self.links_into(node)]
            if all(end[0] in members and end != (head, done_output(head)) for end in ends):
                members.add(node)
        loop = Loop(head, members)
        for node in members:
            self.around[node].append(loop)
        loop.body = self._arranged(members)
        return loop

    def _sorted(self, unit_of: dict[Node, Node | Loop]) -> list[Node | Loop]:
        def rank(unit: Node | Loop) -> int:
            return self._rank[unit.head if isinstance(unit, Loop) else unit]

        units = {rank(unit): unit for unit in unit_of.values()}
        followers: dict[int, list[int]] = defaultdict(list)
        for node, unit in unit_of.items():
            for link in self.links_into(node):
                if unit_of.get(link.source, unit) is not unit:
                    followers[rank(unit_of[link.source])].append(rank(unit))
        waits = Counter(one for some in followers.values() for one in some)
        heapify(ready := [one for one in units if not waits[one]])
        order = []
        while ready:
            order.append(units[next_one := heappop(ready)])
            for follower in followers[next_one]:
                waits[follower] -= 1
                if not waits[follower]:
                    heappush(ready, follower)
        return order


def _start_idle_inputs(roots: list[Node]) -> None:
    """In the older order, a node with two inputs has whatever feeds them run, linked or not."""
    running = dict.fromkeys(reached(roots, lambda node: (link.target for link in node.outgoing)))
    joins = [node for node in running if any(link.input for link in node.incoming)]
    for node in reached(joins, lambda node: (link.source for link in node.incoming)):
        if node not in running and not node.incoming and not node.is_trigger:
            roots[0].link_to(node)


def _first_visits(roots: list[Node], by_branch: bool) -> list[Node]:
    if by_branch:
        return reached(
            roots, lambda node: sorted((k.target for k in node.outgoing), key=lambda n: n.place)
        )
    found = dict.fromkeys(roots)
    for node in (queue := list(roots)):
        queue += (new := [link.target for link in node.outgoing if link.target not in found])
        found |= dict.fromkeys(new)
    return list(found)


def _flat(units: list[Node | Loop]) -> Iterator[Node]:
    for unit in units:
        yield from _flat(unit.body) if isinstance(unit, Loop) else [unit]
