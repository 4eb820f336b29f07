"""The learned shape of one step's values: its fields, their types, ranges and usual values."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from mendflow.diagnosis.fields import (
    DEPTH,
    WIDTH,
    Keys,
    fields_of,
    folded,
    shortened,
    type_of,
    walk,
)
from mendflow.diagnosis.specs import specification
from mendflow.diagnosis.text import garbled
from mendflow.model.base import Json
from mendflow.model.diagnosis import Evidence, Specification
from mendflow.model.expressions import spell
from mendflow.model.trace import TraceNode
from mendflow.model.values import is_number, preview

Departure = Literal[
    "absent", "moved", "type", "null", "empty", "range", "novel", "respelled", "form",
    "garbled", "unequal", "skipped",
]  # fmt: skip

_CHOICES = 8
_EXAMPLES = 3
_SHORT = 40
_ITEMS = 20
_LUCKY_RUNS = 5
# A number is out of range when it is this many times beyond all that were seen.
_MARGIN = 10
_FIELD_BYTES = 190
_CLASSES = {"mapping": "dict", "list": "list", "text": "str", "boolean": "bool"}


class Shape(BaseModel):
    runs: int = 0
    count: int = 0
    types: dict[str, int] = {}
    values: list[Json] = []
    """Every value seen or, once `is_open`, a few examples."""
    is_open: bool = False
    low: float | None = None
    high: float | None = None
    was_empty: bool = False
    was_garbled: bool = False
    form: str | None = None
    """The punctuation that all its texts share, if all are made of digits and punctuation."""
    fields: "dict[str, Shape]" = {}
    items: "Shape | None" = None

    def requires(self, name: str) -> bool:
        return self.fields[name].count >= self.types.get("mapping", 0)

    def sometimes_has(self, name: str) -> bool:
        inner = [*self.fields.values(), *([self.items] if self.items else [])]
        is_here = name in self.fields and not self.requires(name)
        return is_here or any(shape.sometimes_has(name) for shape in inner)

    @property
    def is_choice(self) -> bool:
        is_text = self.types.keys() == {"text"}
        return is_text and not self.is_open and self.runs >= 3 * len(self.values)

    @property
    def bounds(self) -> tuple[float, float] | None:
        if self.low is None or self.high is None or self.low == self.high == 0:
            return None
        reach = max(abs(self.low), abs(self.high)) * _MARGIN
        floor = self.low / _MARGIN if self.low > 0 else 0 if self.low == 0 else -reach
        return float(f"{floor:.2g}"), float(f"{reach:.2g}")


@dataclass(frozen=True)
class Breach:
    key: str
    node: TraceNode
    field: Keys
    departure: Departure
    specification: Specification
    text: str
    seen: Json = None
    passing: Sequence[Json] = ()

    @property
    def is_stark(self) -> bool:
        """Whether chance hardly explains it."""
        if self.departure == "range":
            return is_number(self.seen) and abs(self.seen) > max(map(abs, self.passing)) > 0
        return self.departure in ("moved", "type", "respelled", "garbled")

    @property
    def evidence(self) -> Evidence:
        return Evidence(
            source="invariants",
            step=self.specification.step,
            text=self.text,
            assertion=self.specification.assertion,
            specification=self.specification.id,
            seen=shortened(self.seen),
            passing=list(self.passing),
        )


def learn(shape: Shape, values: list[Json], reserve: Callable[[int], bool], depth: int = 0) -> None:
    """Take in one run's values. `reserve` says whether there is room for so many more bytes."""
    shape.runs += 1
    for value in values:
        _learn_value(shape, value, reserve)
    if depth >= DEPTH:
        return
    parts: dict[str, list[Json]] = {}
    for value in values:
        for name, part in fields_of(value, depth):
            parts.setdefault(name, []).append(part)
    for name, found in parts.items():
        is_new = name not in shape.fields and len(shape.fields) < WIDTH
        if is_new and len(name) <= 2 * _SHORT and reserve(_FIELD_BYTES + len(name.encode())):
            shape.fields[name] = Shape()
        if name in shape.fields:
            learn(shape.fields[name], found, reserve, depth + 1)
    if items := [item for one in values if isinstance(one, list) for item in one[:_ITEMS]]:
        if shape.items is None and reserve(_FIELD_BYTES):
            shape.items = Shape()
        if shape.items:
            learn(shape.items, items[: 5 * _ITEMS], reserve, depth + 1)


def _learn_value(shape: Shape, value: Json, reserve: Callable[[int], bool]) -> None:
    kind = type_of(value)
    if kind == "text":
        form = _form(value)
        shape.form = form if kind not in shape.types or form == shape.form else None
        shape.was_garbled |= garbled(value) is not None
    elif kind == "number" and abs(value) < 1e300:
        shape.low = value if shape.low is None else min(shape.low, value)
        shape.high = value if shape.high is None else max(shape.high, value)
    shape.count += 1
    shape.types[kind] = shape.types.get(kind, 0) + 1
    shape.was_empty |= value in ("", [], {})
    if kind in ("mapping", "list") or value in shape.values:
        return
    room = _EXAMPLES if shape.is_open else _CHOICES
    fits = len(str(value)) <= _SHORT and len(shape.values) < room
    if fits and reserve(len(preview(value, 400).encode()) + 1):
        shape.values.append(value)
    else:
        shape.is_open, shape.values = True, shape.values[:_EXAMPLES]


def _form(text: str) -> str | None:
    is_figures = 0 < len(text) <= _SHORT and re.fullmatch(r"[\d\W]*\d[\d\WTZ]*", text)
    return re.sub(r"[0-9]", "", text) if is_figures else None


def _predicate(shape: Shape, departure: Departure, it: str) -> str | None:
    """What a value must be for its shape to have no such departure."""
    match departure:
        case "type" | "null":
            classes = [_CLASSES.get(kind, "int, float") for kind in shape.types if kind != "null"]
            listed = ", ".join(classes)
            test = f"isinstance({it}, {f'({listed})' if ',' in listed else listed})"
            return (
                classes and (f"{it} is None or {test}" if "null" in shape.types else test)
            ) or None
        case "empty" if not shape.was_empty and shape.types.keys() <= {"text", "list"}:
            return f"len({it}) > 0"
        case "range" if shape.bounds and shape.types.keys() == {"number"}:
            return f"{shape.bounds[0]:g} <= {it} <= {shape.bounds[1]:g}"
        case "novel" | "respelled" if shape.types.keys() == {"text"} and not shape.is_open:
            return f"{it} in {sorted(shape.values)!r}"
        case "form" if shape.form is not None and shape.types.keys() == {"text"}:
            return f"''.join(c for c in {it} if not c.isdigit()) == {shape.form!r}"
        case "garbled":
            return f"not any(mark in {it} for mark in ['Ã', 'â€', '\\ufffd'])"
    return None


def _specify(
    shape: Shape, key: str, name: str | None, keys: Keys, departure: Departure
) -> Specification | None:
    """For an absent field, `shape` is that of the mapping which should have it."""
    is_field = departure in ("absent", "moved")
    it, loops, path = "output" if name else "inputs", "", keys[:-1] if is_field else keys
    for depth, part in enumerate(path):
        if isinstance(part, int):
            it, loops = f"x{depth}", f"{loops} for x{depth} in {it}"
        else:
            it = spell(it, (part,))
    predicate = f"{keys[-1]!r} in {it}" if is_field else _predicate(shape, departure, it)
    if predicate is None:
        return None
    predicate = f"all({predicate}{loops})" if loops else predicate
    family = {"moved": "absent", "null": "type", "respelled": "novel"}.get(departure, departure)
    about = f"{key} {[part if isinstance(part, str) else 0 for part in keys]} {family}"
    kind: Literal["existence", "causal"] = (
        "existence" if family in ("absent", "type", "empty") else "causal"
    )
    return specification(name, predicate, kind, "learned", shape.runs, about)


def specifications(
    shape: Shape, key: str, name: str | None, keys: Keys = ()
) -> Iterator[Specification | None]:
    departures: list[Departure] = ["type", "empty", "range", "form"]
    for departure in [*departures, "novel"] if shape.is_choice else departures:
        yield _specify(shape, key, name, keys, departure)
    # An assertion about what lies in an optional part would fail, as a check, where it is absent.
    if shape.types.keys() == {"mapping"}:
        for part in filter(shape.requires, shape.fields):
            yield _specify(shape, key, name, (*keys, part), "absent")
            yield from specifications(shape.fields[part], key, name, (*keys, part))
    if shape.items and shape.types.keys() == {"list"}:
        yield from specifications(shape.items, key, name, (*keys, 0))


def breaches(shape: Shape, key: str, name: str | None, node: TraceNode) -> Iterator[Breach]:
    found = list(_compare(shape, node.output, ()))
    new = [(keys, value) for keys, departure, _, value in found if departure is None]
    for keys, departure, part, value in found:
        if departure is None:
            continue
        where, passing = spell(node.name, keys), part.values[:_EXAMPLES]
        if departure == "absent":
            lost = part.fields[str(keys[-1])]
            is_required = part.requires(str(keys[-1]))
            # Only a new field of much the same name shows that an optional one has moved.
            successor = _successor(keys, lost, new, 2 if is_required else 5)
            successor = successor or _successor(keys, lost, _stand_ins(part, lost, keys, value), 3)
            if not (is_required or successor):
                continue
            departure, passing = "moved" if successor else "absent", lost.values[:_EXAMPLES]
            text = f"{where} is missing, but {'every' if is_required else 'a'} passing run had it"
            if successor:
                text += f"; there is a new {spell(node.name, successor[0])}"
            value = {spell("output", successor[0]): successor[1]} if successor else list(value)
        elif departure == "range":
            passing = [part.low, part.high]
            text = f"{where} is {value}, but in passing runs it was {part.low:g} to {part.high:g}"
        else:
            usual = ", ".join(map(preview, passing)) or f"a {' or '.join(part.types)}"
            usual = "never empty" if departure == "empty" else usual
            text = f"{where} is {preview(value)}, but in passing runs it was {usual}"
        if broken := _specify(part, key, name, keys, departure):
            yield Breach(key, node, keys, departure, broken, f"{text}.", value, passing)


def _stand_ins(shape: Shape, lost: Shape, keys: Keys, value: Json) -> list[tuple[Keys, Json]]:
    """Fields that passing runs had just when they lacked the lost one.

    After a change upstream, the few runs that never read the field pass, and teach its new name.
    """
    lacking = shape.types.get("mapping", 0) - lost.count
    return [
        ((*keys[:-1], name), value[name])
        for name, other in shape.fields.items()
        if name in value and other.count == lacking <= _LUCKY_RUNS
    ]


def _successor(
    keys: Keys, lost: Shape, new: list[tuple[Keys, Json]], least: int
) -> tuple[Keys, Json] | None:
    """The new field that most likely took the place of a lost one."""
    parts = [(at, part) for start, value in new for at, part in walk(value, 1, start)]
    name = folded(str(keys[-1]))

    def likeness(candidate: tuple[Keys, Json]) -> int:
        at, value = candidate
        other = folded(str(at[-1]))
        named = 4 * (other == name) + 2 * (name in other or other in name)
        return named + 2 * (type_of(value) in lost.types) + (at[:-1] == keys[:-1])

    best = max(parts, key=likeness, default=None)
    return best if best and likeness(best) >= least else None


def _compare(
    shape: Shape, value: Json, keys: Keys
) -> Iterator[tuple[Keys, Departure | None, Shape, Json]]:
    """A field that was never seen before has no departure."""
    if departure := _departure(shape, value):
        yield keys, departure, shape, value
    elif isinstance(value, dict) and len(keys) < DEPTH:
        for name in shape.fields:
            if name not in value:
                yield (*keys, name), "absent", shape, value
        for name, part in fields_of(value, len(keys)):
            if name in shape.fields:
                yield from _compare(shape.fields[name], part, (*keys, name))
            else:
                yield (*keys, name), None, shape, part
    elif isinstance(value, list) and shape.items:
        for index, item in enumerate(value[:_ITEMS]):
            yield from _compare(shape.items, item, (*keys, index))


def _departure(shape: Shape, value: Json) -> Departure | None:
    kind = type_of(value)
    if kind not in shape.types:
        return "null" if value is None else None if shape.types.keys() == {"null"} else "type"
    if value in ("", []) and not shape.was_empty:
        return "empty"
    if kind == "number" and (bounds := shape.bounds):
        return None if bounds[0] <= value <= bounds[1] else "range"
    if kind != "text" or value in shape.values:
        return None
    if not shape.was_garbled and garbled(value):
        return "garbled"
    if shape.form is not None and _form(value) != shape.form:
        return "form"
    is_few = not shape.is_open and shape.runs >= 2 * len(shape.values)
    if is_few and any(folded(value) == folded(str(one)) for one in shape.values):
        return "respelled"
    return "novel" if shape.is_choice else None
