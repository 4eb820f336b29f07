"""Guesses at what is wrong with a step, each as an edit whose outcome can be checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mendflow.diagnosis.answers import compared_with
from mendflow.diagnosis.fields import (
    ABSENT, Keys, dig, overlap, scalars, spell, type_of, walk, words,
)  # fmt: skip
from mendflow.diagnosis.flow import CODE, MODELS, SERVICES, Flow, Part, Site
from mendflow.diagnosis.inquiry import Inquiry
from mendflow.diagnosis.mutations import UNITS, Change, mutations
from mendflow.diagnosis.recorded import Names, read
from mendflow.diagnosis.replay import Edit
from mendflow.diagnosis.suspicion import usual_cause
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import Reference
from mendflow.model.steps import SwitchStep
from mendflow.model.values import is_number, preview

_STAND_INS = 8
_FIELDS = 150


@dataclass(frozen=True)
class Hypothesis:
    edit: Edit
    cause: Cause
    likelihood: float
    text: str
    """Completes "With …"."""
    is_telling: bool = False
    """It counts for something even if it only sends the failed runs where no record leads."""
    adapts: Reference | None = None
    """The value that it converts, which may be the one that changed."""


def rewritten(part: Part, site: Site, source: str) -> Edit:
    text, old = str(dig(part.settings, site.place)), site.expression.source
    start = text.find(old, max(text.find("${{"), 0))
    return Edit(site.key, site.place, text[:start] + source + text[start + len(old) :])


class Hypotheses:
    def __init__(self, inquiry: Inquiry, flow: Flow) -> None:
        self._inquiry, self._flow = inquiry, flow
        self._fields: dict[tuple[str, ...], list[tuple[Reference, Json]]] = {}

    def about(self, key: str) -> Iterator[Hypothesis]:
        part, reach = self._flow.parts[key], self._inquiry.reach[key]
        yield from self._edges(part)
        if key in self._inquiry.run.skipped:
            return
        for site in reach.sites:
            if site.place[0] != "checks" and isinstance(dig(part.settings, site.place), str):
                yield from self._expression(part, site)
        yield from self._settings(part)
        yield from self._other_values(part)
        if part.kind in CODE:
            yield from self._code(part)

    def _expression(self, part: Part, site: Site) -> Iterator[Hypothesis]:
        inquiry, source = self._inquiry, site.expression.source
        names = next(inquiry.run.scopes(site))
        references = [one for one in site.expression.references if one.root != "secrets"]
        values = [
            read(seen, reference)[1]
            for run in (inquiry.run, *inquiry.failing)
            for seen in run.scopes(site, 2)
            for reference in references
        ]
        usual = usual_cause(inquiry, part.key, site)
        steers = usual in ("faulty_condition", "loop_or_deadlock")

        def hypothesis(new: str, cause: Cause, likelihood: float, **more: Json) -> Hypothesis:
            text = f"`{new[:200]}` in place of `{source[:200]}`"
            return Hypothesis(rewritten(part, site, new), cause, likelihood, text, **more)

        written = {str(key) for reference in references for key in reference.keys}
        siblings = {
            k: v for k, v in _siblings(values[: len(references)]).items() if k not in written
        }
        for new, change, likelihood in mutations(source, values, siblings):
            yield hypothesis(new, _named(change, usual), likelihood, is_telling=steers)
        if site.place[0] in ("cases", "until"):
            yield hypothesis(f"not ({source})", usual, 0.7, is_telling=True)
        for reference in references:
            old = re.compile(rf"(?<![\w.]){re.escape(spell(reference.root, reference.keys))}(?!\w)")
            keys, value = read(names, reference)
            if not old.search(source):
                continue
            is_there = keys == reference.keys and value is not ABSENT
            for other, cause, likelihood in self._stand_ins(part, site, names, reference, usual):
                new = old.sub(spell(other.root, other.keys).replace("\\", r"\\"), source)
                yield hypothesis(new, cause, likelihood, is_telling=likelihood >= 0.95)
            for form, cause, likelihood in _conversions(value) if is_there else ():
                new = old.sub(form.replace("{}", r"\g<0>"), source)
                likelihood *= 1 if self._is_from_outside(site, reference) else 0.7
                yield hypothesis(new, cause, likelihood, adapts=reference)
        if site.place[0] == "next" and len(site.place) == 2:
            kept = spell("state", site.place[1:])
            if kept not in source:
                yield hypothesis(f"{kept} + ({source})", "context_conflict", 0.9)

    def _is_from_outside(self, site: Site, reference: Reference) -> bool:
        if reference.root != "steps":
            return reference.root != "state"
        source = self._flow.named(site.key, str(reference.keys[0]))
        return self._inquiry.kind(source) in SERVICES | MODELS | {"call"}

    def _in_scope(self, part: Part, site: Site, names: Names) -> Iterator[tuple[Reference, Json]]:
        roots = [Reference(root, ()) for root in ("inputs", "item", "state") if root in names]
        later, holder = _followers(part), part if site.is_inner else part.parent
        while True:
            siblings = self._flow.inside[holder.key if holder else ""]
            ids = [one.node.id for one in siblings if not one.is_outputs]
            roots += [Reference("steps", (one,)) for one in ids if one not in later]
            if holder is None or holder.kind == "call":
                break
            later, holder = later | _followers(holder), holder.parent
        for root in roots:
            cached = (part.parent.key if part.parent else "", root.root, *map(str, root.keys))
            if cached not in self._fields or site.is_inner:
                value = read(names, root)[1]
                found = list(walk(value, 2))[:_FIELDS] if value is not ABSENT else []
                self._fields[cached] = [(Reference(root.root, root.keys + k), v) for k, v in found]
            yield from self._fields[cached]

    def _stand_ins(
        self, part: Part, site: Site, names: Names, reference: Reference, usual: Cause
    ) -> list[tuple[Reference, Cause, float]]:
        """Other values that could have been meant."""
        keys, value = read(names, reference)
        is_there = keys == reference.keys and value is not ABSENT
        own, purpose = _last_name(reference), words(_last_name(Reference(part.node.id, site.place)))
        if site.place[-1] in ("value", "url", "output", "over"):
            purpose = words(part.node.id)
        found: list[tuple[Reference, Cause, float]] = []
        for other, candidate in self._in_scope(part, site, names):
            if other == reference or (is_there and type_of(candidate) != type_of(value)):
                continue
            name, is_elsewhere = _last_name(other), _owner(other) != _owner(reference)
            if is_elsewhere:
                is_alike = other.keys[1:] == reference.keys[1:] or name == own
                likelihood = 0.75 if is_alike else 0.45
            else:
                is_beside = other.keys[:-1] == reference.keys[: len(other.keys) - 1]
                likelihood = 0.8 if name == own or is_beside else 0.5
            if self._is_unread(site, other) and (is_elsewhere or not is_there):
                likelihood += 0.2
            if len(purpose & words(name)) > len(purpose & words(own)):
                likelihood += 0.17
            cause = (
                "bad_dependency" if is_elsewhere else usual if is_there else "interface_mismatch"
            )
            found.append((other, cause, min(likelihood, 1)))
        return sorted(found, key=lambda one: -one[2])[:_STAND_INS]

    @cached_property
    def _unread_steps(self) -> set[str]:
        return set(self._flow.unread_steps)

    def _is_unread(self, site: Site, reference: Reference) -> bool:
        if reference.root == "inputs":
            return bool(reference.keys) and reference.keys[0] in self._flow.unread_inputs(
                self._flow.parts[site.key]
            )
        name = str(reference.keys[0]) if reference.root == "steps" else ""
        return self._flow.named(site.key, name) in self._unread_steps

    def _edges(self, part: Part) -> Iterator[Hypothesis]:
        after = part.settings.get("after") if not part.is_outputs else None
        if after is None:
            return
        edges = [".".join(filter(None, edge)) for edge in part.node.edges]
        is_any = isinstance(after, dict)
        options: list[tuple[Json, float]] = []
        if len(edges) > 1:
            options.append((edges if is_any else {"any": edges}, 0.9))
        for number, edge in enumerate(part.node.edges):
            source = self._flow.parts[self._flow.named(part.key, edge.step)].node
            cases = [*source.step.cases, "else"] if isinstance(source.step, SwitchStep) else []
            cases += ["approved", "rejected"] if source.step.kind == "approval" else []
            followed = {one.case for node in source.followers for one in node.edges}
            for case in cases:
                others = [*edges[:number], f"{edge.step}.{case}", *edges[number + 1 :]]
                if case != edge.case:
                    likelihood = 0.8 if case in followed or case == "else" else 0.95
                    options.append(({"any": others} if is_any else others, likelihood))
        for option, likelihood in options:
            text = f"`after: {preview(option)}` in place of `{preview(after)}`"
            edit = Edit(part.key, ("after",), option)
            yield Hypothesis(edit, "bad_dependency", likelihood, text, is_telling=True)

    def _settings(self, part: Part) -> Iterator[Hypothesis]:
        """Other values for the numbers and flags that are written outside any expression."""
        reach, inquiry = self._inquiry.reach[part.key], self._inquiry
        for name in part.node.rendered:
            for keys, value in scalars(part.settings.get(name)):
                is_relevant = part.kind != "set" or reach.covers(keys)
                if isinstance(value, bool | int | float) and is_relevant and name != "concurrency":
                    place = (name, *keys)
                    site = Site(part.key, place, part.sites[0].expression) if part.sites else None
                    others = [not value] if isinstance(value, bool) else [value + 1, value - 1]
                    others += [value * 10 + 10] if name in ("max", "top") else []
                    for other in others:
                        text = f"{other} in place of {value} as {'.'.join(map(str, place))}"
                        cause = usual_cause(inquiry, part.key, site)
                        yield Hypothesis(Edit(part.key, place, other), cause, 0.8, text)

    def _other_values(self, part: Part) -> Iterator[Hypothesis]:
        """What if it had decided otherwise, for whatever reason?"""
        inquiry, step = self._inquiry, part.node.step
        cause, options = usual_cause(inquiry, part.key), list[tuple[Keys, Json]]()
        for node in inquiry.run.ran(part.key)[:1]:
            if isinstance(step, SwitchStep):
                options = [((), case) for case in [*step.cases, "else"]]
            for keys, value in scalars(node.output, 2) if part.kind not in SERVICES else ():
                if not any(overlap(keys, one) for one in inquiry.reach[part.key].fields):
                    continue
                if isinstance(value, bool) and part.kind in MODELS | CODE | {"set"}:
                    options += [(keys, True), (keys, False)]
                elif part.kind in MODELS:
                    options += [(keys, one) for one in self._answers(part, value)]
        for keys, value in options:
            text = f"{preview(value)} as {spell(part.node.id, keys)}"
            likelihood = 0.4 if part.kind in MODELS | CODE else 0.33
            edit = Edit(part.key, keys, value, forced=True)
            yield Hypothesis(edit, cause, likelihood, text, is_telling=part.kind == "switch")

    def _answers(self, part: Part, value: Json) -> list[Json]:
        runs = (self._inquiry.run, *self._inquiry.failing)
        wanted = [v for run in runs for _, v in scalars(run.trace.expected or {}, 2)]
        listed = [v for keys, v in scalars(part.settings.get("schema")) if "enum" in keys]
        options = [*wanted[:4], *listed, *compared_with(self._inquiry, part.key), *wanted[4:]]
        return list(dict.fromkeys(one for one in options if type_of(one) == type_of(value)))[:16]

    def _code(self, part: Part) -> Iterator[Hypothesis]:
        field = "template" if part.kind == "template" else "code"
        code, nodes = part.settings[field], self._inquiry.run.ran(part.key)
        given = dig(nodes[0].input, ("with",)) if nodes else {}
        siblings, values = _siblings([given]), [value for _, value in scalars(given)]
        start = 0
        for line in code.splitlines(keepends=True):
            is_heading = re.match(r"\s*(def|function|import|from)\b.*[:{\w]\s*$", line)
            for new, change, likelihood in () if is_heading else mutations(line, values, siblings):
                edit = Edit(part.key, (field,), code[:start] + new + code[start + len(line) :])
                text = f"`{new.strip()[:200]}` in place of `{line.strip()[:200]}`"
                yield Hypothesis(edit, _named(change, "code_defect"), likelihood, text)
            start += len(line)


def _named(change: Change, usual: Cause) -> Cause:
    if change == "merge":
        return "context_conflict"
    return "interface_mismatch" if change == "unit" and usual != "faulty_condition" else usual


def _conversions(value: Json) -> Iterator[tuple[str, Cause, float]]:
    if is_number(value):
        for unit in UNITS[:3]:
            yield f"({{}} / {unit})", "interface_mismatch", 0.75
            yield f"({{}} * {unit})", "interface_mismatch", 0.73
        yield "str({})", "interface_mismatch", 0.6
    elif isinstance(value, str) and len(value) <= 200:
        if re.fullmatch(r"-?\d+(\.\d+)?|true|false", value):
            yield "from_json({})", "interface_mismatch", 0.85
        for method in ("lower", "upper", "strip"):
            if getattr(value, method)() != value:
                yield f"{{}}.{method}()", "interface_mismatch", 0.7
    elif value is None or value is ABSENT:
        yield "({} or 0)", "missing_input_check", 0.7
        yield "({} or '')", "missing_input_check", 0.7


def _siblings(values: list[Json]) -> dict[str, list[str]]:
    """For each key in some values, the keys beside it that hold the same type."""
    found: dict[str, list[str]] = {}
    for mapping in (part for value in values for _, part in walk(value, 1)):
        if isinstance(mapping, dict) and len(mapping) <= 20:
            for key, value in mapping.items():
                alike = [k for k, v in mapping.items() if k != key and type_of(v) == type_of(value)]
                found.setdefault(key, alike[:4])
    return found


def _last_name(reference: Reference) -> str:
    return next((key for key in reversed(reference.keys) if isinstance(key, str)), reference.root)


def _owner(reference: Reference) -> str:
    return str(reference.keys[0]) if reference.root == "steps" else f"${reference.root}"


def _followers(part: Part) -> set[str]:
    nodes, ids = [part.node], {part.node.id}
    for node in nodes:
        new = [one for one in node.followers if one.id not in ids]
        ids.update(one.id for one in new)
        nodes += new
    return ids
