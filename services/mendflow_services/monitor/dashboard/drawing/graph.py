"""A workflow's graph as a picture, with what is uneventful in a large one folded away."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from mendflow.model.graph import Block
from mendflow_services.monitor.dashboard.drawing.layers import Link, Point, in_order, lay_out

ROOMY_STEPS = 24
"""A graph with more is folded."""
LEAST_FOLDED = 3
BOX_HEIGHT = 46
PADDING = 14
LETTER_WIDTH = 7.6
MOST_LETTERS = 26
LEAST_WIDTH = 128


@dataclass
class Mark:
    """What a page has to say about one step."""

    status: str = "plain"
    note: str = ""
    badge: str = ""
    href: str | None = None
    selected: bool = False

    @property
    def is_eventful(self) -> bool:
        return self.selected or self.status not in ("plain", "succeeded", "skipped", "pending")


@dataclass
class Box:
    name: str
    caption: str
    mark: Mark
    inner: "Picture | None" = None
    is_folded: bool = False
    is_eventful: bool = False
    x: float = 0
    y: float = 0

    @property
    def label(self) -> str:
        return _clipped(self.name)

    @property
    def width(self) -> float:
        letters = max(len(self.label), 0.85 * len(self.caption))
        own = max(LEAST_WIDTH, round(letters * LETTER_WIDTH) + 44)
        return max(own, self.inner.width + 2 * PADDING) if self.inner else own

    @property
    def height(self) -> float:
        return BOX_HEIGHT + (self.inner.height + PADDING + 4 if self.inner else 0)


@dataclass
class Arrow:
    path: str
    label: str
    label_at: Point
    is_faint: bool


@dataclass
class Picture:
    width: float
    height: float
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)

    @property
    def has_folds(self) -> bool:
        return any(box.is_folded or (box.inner and box.inner.has_folds) for box in self.boxes)


def draw(block: Block, marks: Mapping[str, Mark], *, whole: bool = False) -> Picture:
    """`marks` is by step id."""
    return _draw(block, marks, fold=not whole and len(list(places(block))) > ROOMY_STEPS)


def places(block: Block, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each step's path without indexes, and its id."""
    for node in block.nodes.values():
        yield prefix + node.id, node.id
        if node.inner:
            yield from places(node.inner, f"{prefix}{node.id}.")


def _draw(block: Block, marks: Mapping[str, Mark], *, fold: bool) -> Picture:
    boxes: dict[str, Box] = {}
    links: dict[Link, str] = {}
    for name, node in block.nodes.items():
        mark = marks.get(name, Mark())
        inside = [step for _, step in places(node.inner)] if node.inner else []
        is_eventful = any(marks[one].is_eventful for one in (name, *inside) if one in marks)
        is_shut = bool(inside) and fold and not is_eventful
        notes = [node.step.kind, mark.note, f"{len(inside)} inside" if is_shut else ""]
        inner = _draw(node.inner, marks, fold=fold) if node.inner and not is_shut else None
        caption = _clipped(" · ".join(filter(None, notes)))
        boxes[name] = Box(name, caption, mark, inner, is_shut, is_eventful)
        for source in sorted(node.mentions & block.nodes.keys()):
            cases = (edge.case for edge in node.edges if edge.step == source and edge.case)
            links[source, name] = _clipped(", ".join(cases))
    if fold or len(links) > 2 * len(boxes):
        links = _without_shortcuts(boxes, links)
    if fold:
        links = _fold(boxes, links, _alongside(boxes, links), "alongside")
        links = _fold(boxes, links, _in_a_row(boxes, links), "in a row")
    return _arranged(boxes, links)


def _without_shortcuts(boxes: Mapping[str, Box], links: dict[Link, str]) -> dict[Link, str]:
    """Drop each plain edge whose order a longer way implies."""
    sources, _ = _neighbours(links)
    earlier: dict[str, set[str]] = {}
    implied: dict[str, set[str]] = {}
    for name in in_order(boxes, links):
        implied[name] = set().union(*(earlier[source] for source in sources[name]))
        earlier[name] = implied[name].union(sources[name])
    return {link: case for link, case in links.items() if case or link[0] not in implied[link[1]]}


def _neighbours(links: Mapping[Link, str]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    sources, targets = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for source, target in links:
        sources[target].append(source)
        targets[source].append(target)
    return sources, targets


def _alongside(boxes: Mapping[str, Box], links: Mapping[Link, str]) -> list[list[str]]:
    """Steps that fared alike between the same neighbours; the first of each stays in sight."""
    sources, targets = _neighbours(links)
    groups = defaultdict[object, list[str]](list)
    for name, box in boxes.items():
        if not box.is_eventful:
            groups[frozenset(sources[name]), frozenset(targets[name]), box.mark.status].append(name)
    return [group[1:] for group in groups.values()]


def _in_a_row(boxes: Mapping[str, Box], links: Mapping[Link, str]) -> list[list[str]]:
    """Stretches of steps that fared alike; both ends of each stay in sight."""
    sources, targets = _neighbours(links)
    rows: dict[str, list[str]] = {}
    for name in in_order(boxes, links):
        before = sources[name]
        goes_on = len(before) == 1 and len(targets[before[0]]) == 1
        rows[name] = rows.pop(before[0]) if goes_on else []
        rows[name].append(name)

    def fate(name: str) -> object:
        box = boxes[name]
        return id(box) if box.is_eventful or box.is_folded else box.mark.status

    return [list(alike)[1:-1] for row in rows.values() for _, alike in groupby(row, fate)]


def _fold(
    boxes: dict[str, Box], links: Mapping[Link, str], groups: list[list[str]], how: str
) -> dict[Link, str]:
    """Replace each group by one box, and return the links that remain."""
    into: dict[str, str] = {}
    for group in groups:
        if len(group) >= LEAST_FOLDED:
            mark = Mark(boxes[group[0]].mark.status)
            for name in group[1:]:
                into[name] = group[0]
                del boxes[name]
            boxes[group[0]] = Box(f"{len(group)} more steps", how, mark, is_folded=True)
    moved = {(into.get(a, a), into.get(b, b)): "" if b in into else links[a, b] for a, b in links}
    return {link: case for link, case in moved.items() if link[0] != link[1]}


def _arranged(boxes: Mapping[str, Box], links: Mapping[Link, str]) -> Picture:
    layout = lay_out({name: (box.width, box.height) for name, box in boxes.items()}, links)
    for name, box in boxes.items():
        box.x, box.y = layout.corners[name]
    picture = Picture(layout.width, layout.height, list(boxes.values()))
    for link, points in layout.routes.items():
        (left, top), (right, bottom) = points[-2:]
        is_faint = any(boxes[end].mark.status in ("skipped", "pending") for end in link)
        middle = ((left + right) / 2, (top + bottom) / 2)
        picture.arrows.append(Arrow(_curve(points), links[link], middle, is_faint))
    return picture


def _curve(points: list[Point]) -> str:
    path = f"M{points[0][0]:.0f} {points[0][1]:.0f}"
    for (x, y), (to_x, to_y) in pairwise(points):
        half = (y + to_y) / 2
        path += f"C{x:.0f} {half:.0f} {to_x:.0f} {half:.0f} {to_x:.0f} {to_y:.0f}"
    return path


def _clipped(text: str) -> str:
    return text if len(text) <= MOST_LETTERS else text[: MOST_LETTERS - 1] + "…"
