"""A field was renamed, moved or retyped: finds it again among the recorded values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from mendflow.model.base import Json
from mendflow.model.expressions import spell
from mendflow.model.values import is_number
from mendflow.repair.candidates import Candidate, needs_for
from mendflow.repair.generators.adapters import Fix, at_producer, at_readers
from mendflow.repair.generators.conversions import (
    AS_IT_IS,
    normal_forms,
    retypings,
    scaled,
)
from mendflow.repair.generators.matching import (
    BITS_FOR_A_UNIT,
    FACTORS,
    FieldMatcher,
    Option,
    resembles,
)
from mendflow.repair.generators.uses import uses_in, uses_in_reshape
from mendflow.repair.rounds import NoValue
from mendflow.repair.scene import Scene
from mendflow.repair.sites import edits_for
from mendflow.repair.units import Ratio
from mendflow.repair.values import EACH, Path, kind_of, parts, paths_in, values_at

_KEY_READ = re.compile(
    r"""\.get\(\s*["'](\w+)["']|\[["'](\w+)["']\]|(?<=[\w\])?])\.([A-Za-z_]\w*)\b(?!\()"""
)
_OPTIONS_PER_FIELD = 16


def field_candidates(scene: Scene) -> Iterator[Candidate]:
    uses = uses_in(scene)
    for producer in [None, *sorted(scene.suspects)]:
        if any(use.origin.producer == producer for use in uses):
            yield from _Producer(scene, producer, uses).candidates()
    for producer in sorted(scene.suspects & scene.failed_steps):
        if reads := uses_in_reshape(scene, producer):
            yield from _Producer(scene, producer, reads, is_raw=True).candidates()


class _Producer(FieldMatcher):
    def candidates(self) -> Iterator[Candidate]:
        changed: list[list[Option]] = []
        for path in {**self._read, **self._read_inside}:
            is_lost = self._is_lost(path)
            found = self._elsewhere(path) if is_lost else self._in_place(path)
            options = sorted(found, key=lambda one: one.cost)[:_OPTIONS_PER_FIELD]
            for option in options:
                yield from self._written([option])
            if options and (not options[0].needs or (is_lost and path in self._read)):
                changed.append(options)
        yield from self._together(changed)

    def _together(self, changed: list[list[Option]]) -> Iterator[Candidate]:
        """An API seldom changes just one field."""
        lost = [options for options in changed if options[0].fix.is_missing]
        holders = dict.fromkeys(options[0].fix.path[:-1] for options in lost)
        beside = [[one for one in lost if one[0].fix.path[:-1] == holder] for holder in holders]
        groups = [lost, changed, *beside]
        for group in (one for n, one in enumerate(groups) if one not in groups[:n]):
            paths = [options[0].fix.path for options in group]
            group = [
                one
                for one, p in zip(group, paths, strict=True)
                if not any(p[: len(q)] == q != p for q in paths)
            ]
            best: list[Option] = []
            for options in sorted(group, key=lambda options: options[0].cost):
                taken = {one.fix.source for one in best}
                best += [one for one in options if one.fix.source not in taken][:1]
            if len(best) < 2:
                continue
            yield from self._written(best)
            for other in (one for options in group for one in options[:5] if one not in best):
                yield from self._written(
                    [other if o.fix.path == other.fix.path else o for o in best]
                )

    @cached_property
    def _read_inside(self) -> dict[Path, None]:
        """Paths that may be read in a value that is handed on whole, as to code or a template."""
        found: dict[Path, None] = {}
        for use in self._uses:
            step = use.site.owner.step if use.site.owner else None
            text = getattr(step, "code", None) or getattr(step, "template", None)
            if not use.is_whole:
                continue
            keys = {"".join(one) for one in _KEY_READ.findall(text)} if text else set()
            keys |= set(re.findall(r"no key '(\w+)'", self._errors)) - {
                p[-1] for p in self._read if p
            }
            if step and step.kind == "set":
                # It may hand the value on, as a merge does, to those that read the step.
                later = (one.origin for one in self._all_uses)
                keys |= {p[-1] for name, p in later if name == use.site.step and p} - {EACH}
            if not keys:
                continue
            base = use.origin.path
            inner = [
                (*base, *p)
                for v in self._at(base, self._passing + self._failing)[:40]
                for p in paths_in(v)
            ]
            present = {p[-1] for p in inner if p}
            found |= dict.fromkeys(p for p in inner if p and p[-1] in keys)
            for key in sorted(keys):
                if key not in present or (not self._passing and f"'{key}'" in self._errors):
                    holders = (
                        p
                        for p in dict.fromkeys(inner)
                        if any(isinstance(v, dict) for v in self._at(p))
                    )
                    found |= dict.fromkeys((*p, key) for p in holders)
        return found

    def _is_lost(self, path: Path) -> bool:
        holders = self._at(path[:-1]) if path and path[-1] is not EACH else []
        return any(isinstance(one, dict) and path[-1] not in one for one in holders)

    def _elsewhere(self, path: Path) -> Iterator[Option]:
        """Wherever else the field may be: within the same item, if it belongs to one."""
        depth = len(path) - path[::-1].index(EACH) if EACH in path else 0
        anchors = self._at(path[:depth])
        lacking = [one for one in anchors if not values_at(one, path[depth:])]
        sources = dict.fromkeys((*path[:depth], *p) for one in lacking[:8] for p, _ in parts(one))
        sources = {s: None for s in sources if s != path[: len(s)]}
        is_ours = (
            self._name is not None
            and not self._at(path, self._failing + self._passing)
            and self._defines_its_keys
        )
        for source in sources:
            values = [v for one in lacking for v in values_at(one, source[depth:])]
            old = [
                one
                for one in self._at(path[:depth], self._passing)
                if not values_at(one, path[depth:])
            ]
            fix = Fix(
                path,
                source,
                may_lack_both=len(values) < len(lacking) or bool(old),
                may_be_null=None in self._at(path[:-1], self._failing + self._passing),
                is_slip=is_ours,
            )
            yield from self._scored(fix, values, sources)

    @property
    def _defines_its_keys(self) -> bool:
        step = self._scene.steps[str(self._name)].step
        return (
            step.kind in ("python", "javascript", "loop")
            or bool(getattr(step, "schema_", None))
            or (
                isinstance(getattr(step, "value", None), dict)
                and all(len(p) <= 1 for p in self._read)
            )
        )

    def _in_place(self, path: Path) -> Iterator[Option]:
        values = [value for value in self._at(path) if value is not None]
        before = [value for value in self._at(path, self._passing) if value is not None]
        wanted = self._wanted_kinds(path)
        odd = [value for value in values if kind_of(value) not in wanted]
        is_entered = any(p[: len(path)] == path != p for p in self._read)
        if not odd and not is_entered:
            # The passing cases may have the new type too, and pass by luck.
            odd, wanted = values, set()
        if odd and (wanted or not is_entered):
            inner = dict.fromkeys((*path, *p) for one in odd[:8] for p, _ in parts(one, 2) if p)
            is_suspect = bool(wanted) or self._is_named_in_errors(path)
            for source in inner if is_suspect or path else ():
                found = [v for one in odd for v in values_at(one, source[len(path) :])]
                for option in self._scored(Fix(path, source, is_missing=False), found, inner):
                    yield (
                        option
                        if is_suspect
                        else option._replace(cost=option.cost + 0.6, needs=max(option.needs, 2))
                    )
            for conversion in retypings(odd):
                converted = list(map(conversion.apply, odd))
                if NoValue.ERROR not in converted and (
                    not wanted or kind_of(converted[0]) in wanted
                ):
                    cost = 0.9 + conversion.cost + 0.4 * (not is_suspect)
                    fix = Fix(path, path, conversion, False)
                    option = Option(fix, cost, 0 if is_suspect else needs_for(cost))
                    yield from self._in_its_unit(option, odd, before)
        yield from self._in_a_normal_form(path, values, before)
        if path and path[-1] is not EACH and values and all(map(is_number, values)):
            yield from self._in_another_unit(path, values)

    def _in_its_unit(self, option: Option, odd: list[Json], before: list[Json]) -> Iterator[Option]:
        """A number that now comes as text may have changed its unit too."""
        fix, usual = option.fix, list(filter(is_number, before))
        numbers = [fix.conversion.apply(one) for one in odd if isinstance(one, str)]
        is_numeric = bool(numbers) and all(map(is_number, numbers))
        if is_numeric and (ratio := self._ratio(fix, odd)) != Ratio():
            # The text names its unit, as "18.7 lb" does.
            needs = option.needs if ratio.is_certain else max(option.needs, BITS_FOR_A_UNIT)
            if ratio.factor != 1:
                conversion = scaled(fix.conversion._replace(only_if="str"), ratio.factor, 0)
                is_far = self._is_far(fix.path, [one * ratio.factor for one in numbers], usual)
                cost = option.cost + 1.2 * is_far
                wanted = max(needs, BITS_FOR_A_UNIT * is_far)
                yield Option(replace(fix, conversion=conversion), cost, wanted, plausible=True)
                option, needs = option._replace(cost=option.cost + 0.9), BITS_FOR_A_UNIT
            yield option._replace(needs=needs, plausible=True)
            return
        if not is_numeric or not self._is_far(fix.path, numbers, usual):
            yield option
            return
        cost = option.cost + 0.6
        yield Option(fix, cost, needs_for(cost), plausible=True)
        for factor in FACTORS[:4]:
            rescaled = [number * factor for number in numbers]
            if resembles(rescaled, usual) and not self._is_far(fix.path, rescaled, usual):
                conversion = scaled(fix.conversion._replace(only_if="str"), factor, 0)
                yield Option(
                    replace(fix, conversion=conversion), cost - 0.15, needs_for(cost), True
                )

    def _in_a_normal_form(
        self, path: Path, values: list[Json], before: list[Json]
    ) -> Iterator[Option]:
        for conversion in normal_forms(values):
            converted = {
                new
                for old in values
                if (new := conversion.apply(old)) != old and isinstance(new, str)
            }
            is_known = any(
                new and (new in before or f"'{new}'" in self._scene.text) for new in converted
            )
            if converted and "§.find" in conversion.template and "JSON" in self._errors:
                fix = Fix(
                    path,
                    path,
                    conversion._replace(name="from its first bracket", cause="response_format"),
                    False,
                )
                yield Option(fix, 1.1, 0)
            elif converted and (is_known or path in self._read):
                cost = (1.2 if is_known else 1.7) + conversion.cost
                yield Option(
                    Fix(path, path, conversion, False),
                    cost,
                    0.9 if is_known else needs_for(cost),
                    is_known,
                )

    def _in_another_unit(self, path: Path, values: list[Json]) -> Iterator[Option]:
        if told_apart := self._old_values(path, values):
            marker, before = told_apart
            for factor in () if resembles(values, before) else FACTORS:
                if resembles([value * factor for value in values], before):
                    conversion = scaled(
                        AS_IT_IS._replace(only_if=None if marker else "int"), factor, 0
                    )
                    fix = Fix(path, path, conversion, False, marker=marker)
                    yield Option(fix, 1.6, 2, plausible=True)
        readers = sum(use.origin.path == path for use in self._uses)
        diagnosis = self._scene.diagnosis
        blamed = diagnosis and (diagnosis.step, diagnosis.cause)
        is_whole = all(type(value) is int for value in values)
        may_be_cents = is_whole and blamed == (self._name, "interface_mismatch")
        for factor in FACTORS[:6] if readers > 1 or path in self._read_inside else ():
            # To raise one reader's limit instead would leave the others taking cents for euros.
            cost = 1.5 if factor in (0.01, 0.001) and may_be_cents else 1.8
            yield Option(Fix(path, path, scaled(AS_IT_IS, factor, 0), False), cost, needs_for(2))

    def _old_values(self, path: Path, values: list[Json]) -> tuple[str | None, list[Json]] | None:
        """Both units can be kept only if a key beside the number, or its type, tells them apart.

        Some passing runs may have the new unit too, and pass by luck.
        """
        passing, failing = (
            [one for one in self._at(path[:-1], runs) if isinstance(one, dict)]
            for runs in (self._passing, self._failing)
        )
        passing = [one for one in passing if is_number(one.get(path[-1]))]
        shared = set.intersection(*map(set, failing)) if failing else set()
        for marker in sorted(shared, key=lambda key: (sum(key in one for one in passing), key)):
            before = [one[path[-1]] for one in passing if marker not in one]
            lucky = [one[path[-1]] for one in passing if marker in one]
            if before and not any(resembles([one], before) for one in lucky):
                return marker, before
        before = [one[path[-1]] for one in passing if type(one[path[-1]]) is float]
        whole = [one[path[-1]] for one in passing if type(one[path[-1]]) is int]
        is_by_type = all(type(value) is int for value in values) and not any(
            resembles([one], before) for one in whole
        )
        return (None, before) if before and is_by_type else None

    def _is_named_in_errors(self, path: Path) -> bool:
        """Whether a step that reads the path raised an error."""
        readers = {
            u.site.step
            for u in self._uses
            if path[: len(u.origin.path)] == u.origin.path and u.is_whole
        }
        raised = bool(readers & self._scene.failed_steps) or (
            None in readers and not self._scene.failed_steps
        )
        return raised and bool(
            re.search(r"Type|must be|cannot|not work|text|str|number", self._errors)
        )

    def _written(self, options: Sequence[Option]) -> Iterator[Candidate]:
        fixes, scene = [one.fix for one in options], self._scene
        sources = at_readers(fixes, self._uses)
        is_hidden = any(fix.path in self._read_inside for fix in fixes)
        is_short = sources and len(sources) == len(fixes) == 1 and not is_hidden
        path = fixes[0].path
        is_short = is_short and sum(use.origin.path[: len(path)] == path for use in self._uses) == 1
        edits, step = edits_for(sources) if sources else [], self._name
        stays = sources and not self._is_raw and (is_short or all(fix.is_slip for fix in fixes))
        if (
            self._name
            and not stays
            and (edit := at_producer(fixes, self._name, scene, self._is_raw))
        ):
            edits, sources = [edit], None
        if not edits:
            return
        first = fixes[0]
        yield Candidate(
            edits,
            ", ".join(self._told(fix) for fix in fixes),
            "find a field" if first.source != first.path else "convert a field",
            first.conversion.cause,
            step or next(iter(sources or ())).step,
            sum(one.cost - 0.9 for one in options) + 0.9,
            needs=sum(one.needs for one in options),
            plausible=all(one.plausible or not one.needs for one in options),
            sources=sources or {},
        )

    def _told(self, fix: Fix) -> str:
        root = f"steps.{self._name}" if self._name else "inputs"
        old, new = (
            spell("", (0 if key is EACH else key for key in p)) for p in (fix.path, fix.source)
        )
        where = f" from {new.removeprefix('.')}" if old != new else ""
        return f"read {root}{old}{where} {fix.conversion.name}".strip()
