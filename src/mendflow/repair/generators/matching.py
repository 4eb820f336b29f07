"""Scores how likely a recorded value is to be the field that its readers have lost."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from mendflow.model.base import Json
from mendflow.model.values import is_number, same_json
from mendflow.repair.candidates import needs_for
from mendflow.repair.generators.adapters import Fix
from mendflow.repair.generators.conversions import (
    AS_IT_IS,
    Conversion,
    retypings,
    scaled,
)
from mendflow.repair.generators.uses import Use, produced
from mendflow.repair.names import likeness, may_name_a_unit, means_something_else, unit_of
from mendflow.repair.rounds import NoValue
from mendflow.repair.scene import Scene
from mendflow.repair.units import Ratio, ratio_between
from mendflow.repair.values import EACH, Path, kind_of, values_at

FACTORS = (0.01, 100, 0.001, 1000, 1 / 60, 60, 1 / 3600, 3600)
# Names of the same family, and names that share a word.
_ALIKE, _CLOSE = 0.5, 0.7
# Pounds lie within the range of kilograms, so only expectations can tell the two apart.
BITS_FOR_A_UNIT = 2
_LABELLED = re.compile(r"\s*[-+]?\d[\d.,]*\s*°?([A-Za-z]{1,10})\s*")
_UNIT_KEYS = ("unit", "units", "uom")


class Option(NamedTuple):
    fix: Fix
    cost: float
    needs: float
    plausible: bool = False


class FieldMatcher:
    """What one producer gave in the failing and the passing cases, and what is read from it.

    If `is_raw`, that is its answer before its `reshape`, which is then the reader.
    """

    def __init__(
        self, scene: Scene, name: str | None, uses: Sequence[Use], *, is_raw: bool = False
    ) -> None:
        self._scene, self._name, self._all_uses, self._is_raw = scene, name, uses, is_raw
        self._uses = [use for use in uses if use.origin.producer == name]
        self._failing = produced(scene, name, scene.failing, is_raw)
        self._passing = produced(scene, name, scene.passing, is_raw)
        self._read = {use.origin.path: None for use in self._uses}
        failures = [r.outcome.failure for r in scene.rounds_in(None) if r.case in scene.failing]
        self._errors = " ".join(one.message for one in failures if one and one.type != "check")

    def _at(self, path: Path, values: list[Json] | None = None) -> list[Json]:
        return [
            found
            for one in (self._failing if values is None else values)
            for found in values_at(one, path)
        ]

    def _wanted_kinds(self, path: Path) -> set[str]:
        kinds = {kind_of(value) for value in self._at(path, self._passing) if value is not None}
        keys = [p[len(path)] for p in self._read if p[: len(path)] == path != p]
        return {"list" if key is EACH else "dict" for key in keys} or kinds

    def _scored(self, fix: Fix, values: list[Json], sources: dict[Path, None]) -> Iterator[Option]:
        values = [value for value in values if value is not None]
        wanted, before = self._wanted_kinds(fix.path), self._at(fix.path, self._passing)
        before = [value for value in before if value is not None]
        old, new = _name(fix.path), _name(fix.source)
        alike = self._likeness(fix, values)
        # A run with the new shape may pass too, by never reading the field.
        old_shapes = [one for one in self._passing if values_at(one, fix.path)]
        elsewhere = self._at(fix.source, old_shapes)
        is_alias = len(before) > 1 and same_json(elsewhere, before)
        is_taken = not is_alias and alike < 0.85 and (bool(elsewhere) or fix.source in self._read)
        if (
            fix.path not in self._read
            and not before
            and alike < 0.3
            and f"'{old}'" not in self._errors
        ):
            return
        distance = len(fix.path) + len(fix.source) - 2 * fix.shared - 2 * fix.is_missing
        cost = 1 + 1.1 * (1 - max(alike, is_alias)) + 0.1 * max(distance, 0) + 1.0 * is_taken
        cost += 0.8 * any(
            isinstance(key, int)
            and any(len(one) > 1 for one in self._at(fix.source[:n]) if isinstance(one, list))
            for n, key in enumerate(fix.source)
        )
        cost += 0.8 * (fix.source[0] in ("headers", "status") and fix.path[:1] == ("body",))
        fresh = [
            s
            for s in sources
            if not self._at(s, old_shapes) and {kind_of(v) for v in self._at(s)} <= wanted
        ]
        kinds = set(map(kind_of, values))
        has_a_peer = any(
            other != fix.source
            and other[:-1] == fix.source[:-1]
            and other not in self._read
            and not self._at(other, old_shapes)
            and kinds == set(map(kind_of, self._at(other)))
            and not means_something_else(old, _name(other))
            for other in sources
        )
        is_far = self._is_far(fix.path, values, before)
        ratio = self._ratio(fix, values)
        for conversion in _conversions(ratio, values):
            converted = list(map(conversion.apply, values))
            if (
                not converted
                or NoValue.ERROR in converted
                or (wanted and kind_of(converted[0]) not in wanted)
            ):
                continue
            is_like = resembles(converted, before)
            is_sole = (
                bool(before) and set(fresh) <= {fix.source} and not means_something_else(old, new)
            )
            is_named = alike >= _CLOSE or (alike >= _ALIKE and not has_a_peer)
            is_explained = is_alias or (not is_taken and (is_named or is_sole))
            total = cost + conversion.cost + 0.6 * (not is_like)
            stays_far = self._is_far(fix.path, converted, before)
            total += stays_far * (0.45 if before else 1.05)
            is_in_doubt = not ratio.is_certain and not is_alias and is_number(converted[0])
            is_sure = (
                is_explained
                and not is_in_doubt
                and conversion.cost < 0.8
                and not stays_far
                and (is_like or alike >= _ALIKE)
            )
            plausible = not is_taken and (
                is_explained
                or alike >= _ALIKE
                or (bool(before) and not means_something_else(old, new))
            )
            yield Option(
                replace(fix, conversion=conversion),
                total,
                0 if is_sure else max(needs_for(total), BITS_FOR_A_UNIT * is_in_doubt),
                plausible and (conversion.cost < 0.8 or (is_far and is_like and not stays_far)),
            )

    def _ratio(self, fix: Fix, values: list[Json]) -> Ratio:
        """By the new name, the text after the number, or a new key such as `unit` beside it."""
        old, new = _name(fix.path), _name(fix.source)
        labels = [found[1] for one in values if (found := _LABELLED.fullmatch(str(one)))]
        for key in _UNIT_KEYS:
            beside = (*fix.source[:-1], key)
            before = self._at(beside, self._passing)
            labels += [
                one for one in self._at(beside) if isinstance(one, str) and one not in before
            ]
        # A field that only got a wrapper keeps its name, and so its unit.
        is_wrapped = fix.source[: len(fix.path)] == fix.path
        named = unit_of(new) or (unit_of(old) if is_wrapped else None)
        units = set(map(unit_of, labels)) or {named}
        if len(units) > 1 or (labels and None in units) or may_name_a_unit(old, new):
            return Ratio(is_certain=False)
        return ratio_between(unit_of(old), units.pop(), self._scene.text)

    def _is_far(self, path: Path, values: list[Json], before: list[Json]) -> bool:
        """Whether these numbers are so unlike the usual ones that their unit may be another.

        With no passing run to go by, whole numbers are held against the limits set on them.
        """
        if before or not values or any(type(value) is not int for value in values):
            return not _is_near(values, before) if values else False
        limits = [
            side.value
            for use in self._uses
            if use.origin.path == path
            for node in ast.walk(use.site.expression.tree)
            if isinstance(node, ast.Compare) and use.node in (node.left, *node.comparators)
            for side in (node.left, *node.comparators)
            if isinstance(side, ast.Constant) and isinstance(side.value, int | float)
        ]
        limit = max(limits, default=0)
        return bool(10 <= limit < min(values) and median(values) > 10 * limit)

    def _likeness(self, fix: Fix, values: list[Json]) -> float:
        old, new = _name(fix.path), _name(fix.source)
        tail = "_".join(key for key in fix.source[fix.shared :] if isinstance(key, str))
        alike = max(
            likeness(old, new),
            likeness(old, tail),
            likeness("_".join(map(str, fix.path[-2:])), new),
        )
        if new in ("value", "amount", "data", "items", "results", "name", "code"):
            holder = _name(fix.source[:-1])
            alike = max(alike, 0.8 * likeness(old, holder), 0.6 * (not fix.is_missing))
        if values and isinstance(values[0], dict | list):
            # An object is known by the keys that are read from it.
            below = [p[len(fix.path) :] for p in self._read if p[: len(fix.path)] == fix.path != p]
            below = [p for p in below if p[-1] is not EACH]
            if below and all(any(values_at(value, p) for value in values) for p in below):
                alike = max(alike, 0.75)
        return alike


def _name(path: Path) -> str:
    return next((key for key in reversed(path) if isinstance(key, str)), "")


def _conversions(ratio: Ratio, values: list[Json]) -> Iterator[Conversion]:
    for conversion in (AS_IT_IS, *retypings(values)):
        conversion = conversion._replace(only_if=None)
        if not values or not is_number(conversion.apply(values[0])):
            yield conversion
            continue
        # Where the name gives another unit, to leave the number as it is needs the evidence.
        yield conversion._replace(cost=conversion.cost + 0.9 * (ratio.factor != 1))
        if ratio.factor != 1:
            yield scaled(conversion, ratio.factor, 0)
        yield from (scaled(conversion, one, 0.9) for one in FACTORS[:6] if one != ratio.factor)


def resembles(values: list[Json], before: list[Json]) -> bool:
    """Whether the values could have been among those of the passing runs."""
    if not before:
        return True
    if all(map(is_number, values + before)):
        return _is_near(values, before, 5) and (min(before) < 0 or min(values) >= 0)
    if all(isinstance(one, str) for one in values + before):
        is_choice = len(before) >= 2 * len(set(before)) + 2
        return bool(set(values) & set(before)) or (
            not is_choice and bool({*map(_form, values)} & {*map(_form, before)})
        )
    return True


def _is_near(values: list[Json], before: list[Json], times: float = 20) -> bool:
    if not before or not all(map(is_number, values + before)):
        return True
    sizes = [abs(one) for one in before]
    return bool(min(sizes) / times <= median(map(abs, values)) <= max(*sizes, 1) * times)


def _form(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+( [^\W\d]+)*", "a", text))[:6]
