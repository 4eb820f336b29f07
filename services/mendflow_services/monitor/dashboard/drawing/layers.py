"""Lays out an acyclic graph from top to bottom, after Sugiyama.

Boxes are put in layers; an edge that passes a layer gets a waypoint in it; each layer is ordered
so that few edges cross; and then everything moves as near to its neighbours as that order allows.
"""

from bisect import bisect_right, insort
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean

GAP_ACROSS = 22
GAP_DOWN = 38
SWEEPS = 6

Point = tuple[float, float]
Link = tuple[str, str]


@dataclass
class Layout:
    width: float
    height: float
    corners: dict[str, Point]
    """The top left of each box."""
    routes: dict[Link, list[Point]]


@dataclass(eq=False)
class _Slot:
    """A box, or a waypoint."""

    layer: int
    width: float = 0
    height: float = 0
    x: float = 0
    above: "list[_Slot]" = field(default_factory=list)
    below: "list[_Slot]" = field(default_factory=list)


def lay_out(sizes: Mapping[str, Point], links: Collection[Link]) -> Layout:
    depths = _depths(sizes, links)
    boxes = {name: _Slot(depths[name], *size) for name, size in sizes.items()}
    layers: list[list[_Slot]] = [[] for _ in range(max(depths.values(), default=-1) + 1)]
    for box in boxes.values():
        layers[box.layer].append(box)
    chains = {link: _chain(boxes[link[0]], boxes[link[1]], layers) for link in links}
    layers = _untangled(layers)
    width = _spread(layers)

    heights = [max(slot.height for slot in layer) for layer in layers]
    tops = [0, *accumulate(height + GAP_DOWN for height in heights)]
    return Layout(
        width,
        max(tops[-1] - GAP_DOWN, 0),
        {name: (box.x - box.width / 2, tops[box.layer]) for name, box in boxes.items()},
        {link: _route(chain, tops) for link, chain in chains.items()},
    )


def in_order(names: Collection[str], links: Collection[Link]) -> list[str]:
    sorter = TopologicalSorter[str](dict.fromkeys(names, ()))
    for source, target in links:
        sorter.add(target, source)
    return list(sorter.static_order())


def _depths(names: Collection[str], links: Collection[Link]) -> dict[str, int]:
    order = in_order(names, links)
    targets: dict[str, list[str]] = {name: [] for name in names}
    for source, target in links:
        targets[source].append(target)
    depths = dict.fromkeys(names, 0)
    for name in order:
        for target in targets[name]:
            depths[target] = max(depths[target], depths[name] + 1)
    # A box sits just above the first that needs it, which keeps edges short.
    for name in reversed(order):
        if targets[name]:
            depths[name] = min(depths[target] for target in targets[name]) - 1
    return depths


def _chain(source: _Slot, target: _Slot, layers: list[list[_Slot]]) -> list[_Slot]:
    waypoints = [_Slot(layer) for layer in range(source.layer + 1, target.layer)]
    for waypoint in waypoints:
        layers[waypoint.layer].append(waypoint)
    chain = [source, *waypoints, target]
    for upper, lower in pairwise(chain):
        upper.below.append(lower)
        lower.above.append(upper)
    return chain


def _untangled(layers: list[list[_Slot]]) -> list[list[_Slot]]:
    """Sort each layer by where its neighbours are, down and up in turn, and keep the best."""
    for layer in layers:
        _number(layer)
    best, fewest = [list(layer) for layer in layers], _crossings(layers)
    for sweep in range(SWEEPS):
        for layer in reversed(layers) if sweep % 2 else layers:
            pulls = {slot: _pull(slot, slot.below if sweep % 2 else slot.above) for slot in layer}
            layer.sort(key=pulls.__getitem__)
            _number(layer)
        if (crossings := _crossings(layers)) < fewest:
            best, fewest = [list(layer) for layer in layers], crossings
    return best


def _number(layer: list[_Slot]) -> None:
    for place, slot in enumerate(layer):
        slot.x = place


def _pull(slot: _Slot, neighbours: list[_Slot]) -> float:
    return fmean([one.x for one in neighbours]) if neighbours else slot.x


def _crossings(layers: list[list[_Slot]]) -> int:
    count = 0
    for layer in layers:
        ends: list[float] = []
        for _, end in sorted((slot.x, lower.x) for slot in layer for lower in slot.below):
            count += len(ends) - bisect_right(ends, end)
            insort(ends, end)
    return count


def _spread(layers: list[list[_Slot]]) -> float:
    """Give every slot its x, and return the width of the whole."""
    for layer in layers:
        _place(layer, [0.0] * len(layer))
    for sweep in range(SWEEPS + 1):
        for layer in reversed(layers) if sweep % 2 else layers:
            _place(layer, [_pull(slot, slot.below if sweep % 2 else slot.above) for slot in layer])
    slots = [slot for layer in layers for slot in layer]
    left = min((slot.x - slot.width / 2 for slot in slots), default=0)
    for slot in slots:
        slot.x -= left
    return max((slot.x + slot.width / 2 for slot in slots), default=0)


def _place(layer: list[_Slot], wishes: list[float]) -> None:
    """Slots that would overlap are pooled, and a pool goes to the mean of its wishes."""
    steps = ((left.width + right.width) / 2 + GAP_ACROSS for left, right in pairwise(layer))
    offsets = [0, *accumulate(steps)]
    pools: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, count = wish - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            earlier = pools.pop()
            total, count = total + earlier[0], count + earlier[1]
        pools.append((total, count))
    shifts = (total / count for total, count in pools for _ in range(count))
    for slot, offset, shift in zip(layer, offsets, shifts, strict=True):
        slot.x = offset + shift


def _route(chain: list[_Slot], tops: list[float]) -> list[Point]:
    """An edge runs straight down through a layer, and bends only between layers."""
    first, second, *_ = chain
    *_, last_but_one, last = chain
    leaves, arrives = _port(first, second, first.below), _port(last, last_but_one, last.above)
    points = [(leaves, tops[first.layer] + first.height), (leaves, tops[second.layer] - GAP_DOWN)]
    for slot in chain[1:-1]:
        points += [(slot.x, tops[slot.layer]), (slot.x, tops[slot.layer + 1] - GAP_DOWN)]
    return [*points, (arrives, tops[last.layer])]


def _port(box: _Slot, other: _Slot, neighbours: list[_Slot]) -> float:
    place = sum(one.x < other.x for one in neighbours) - (len(neighbours) - 1) / 2
    return box.x + place * min(20, 0.7 * box.width / len(neighbours))
