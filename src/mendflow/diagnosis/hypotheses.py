"""Guesses at what is wrong with a step, each as an edit whose outcome can be checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

from mendflow.diagnosis.answers import compared_with
from mendflow.diagnosis.fields import ABSENT, Keys, dig, overlap, scalars, type_of, walk, words
from mendflow.diagnosis.flow import Flow, Part, Site
from mendflow.diagnosis.inquiry import Inquiry
from mendflow.diagnosis.mutations import UNITS, Change, mutations
from mendflow.diagnosis.recorded import Names, read
from mendflow.diagnosis.replay import WhatIf
from mendflow.diagnosis.scope import InScope
from mendflow.diagnosis.suspicion import usual_cause
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import Reference, spell
from mendflow.model.graph import choices_of
from mendflow.model.kinds import CODE, MODELS, SERVICES
from mendflow.model.steps import SwitchStep
from mendflow.model.values import is_number, preview

_SWAPPED_FIELDS = 6
_CODE_EDITS = 400
_SITES = 20
_LINE = 1_000
_REFERENCES = 12


@dataclass(frozen=True)
class Hypothesis:
    edit: WhatIf
    cause: Cause
    likelihood: float
    text: str
    """Completes "With …"."""
    is_telling: bool = False
    """It counts for something even if it only sends the failed runs where no record leads."""
    is_apparent: bool = False
    """Names alone speak for it."""
    adapts: tuple[Site, Reference] | None = None
    """The value that it converts, which may be the one that changed."""


def rewritten(part: Part, site: Site, source: str) -> WhatIf:
    text, old = str(dig(part.settings, site.place)), site.expression.source
    start = text.find(old, max(text.find("${{"), 0))
    return WhatIf(site.key, site.place, text[:start] + source + text[start + len(old) :])


def rewriting(
    part: Part, site: Site, source: str, cause: Cause, likelihood: float, **flags: Json
) -> Hypothesis:
    text = f"`{source[:200]}` in place of `{site.expression.source[:200]}`"
    return Hypothesis(rewritten(part, site, source), cause, likelihood, text, **flags)


class Hypotheses:
    def __init__(self, inquiry: Inquiry, flow: Flow) -> None:
        self._inquiry, self._flow = inquiry, flow
        self._in_scope = InScope(flow)

    def about(self, key: str) -> Iterator[Hypothesis]:
        """Those that need only the step's own text and values."""
        part = self._flow.parts[key]
        yield from self._edges(part)
        for site in self.sites(key):
            yield from self._expression(part, site)
        if key not in self._inquiry.run.skipped and not part.is_outputs:
            yield from self._settings(part)
            yield from self._swaps(part)
            yield from self._other_values(part)
        if part.kind in CODE:
            yield from islice(self._code(part), _CODE_EDITS)

    def about_reading(self, key: str) -> Iterator[Hypothesis]:
        """Those that search all that the step can see."""
        for site in self.sites(key):
            usual = usual_cause(self._inquiry, key, site)
            for names in self._inquiry.run.scopes(site, 1):
                for reference in site.expression.references[:_REFERENCES]:
                    if reference.root != "secrets" and not self._passes_on_a_skip(site, reference):
                        yield from self._reading(site, names, reference, usual)

    def _passes_on_a_skip(self, site: Site, reference: Reference) -> bool:
        """A step with no `after` was skipped with its data: the default is missing further up."""
        key = (
            self._flow.named(site.key, str(reference.keys[0])) if reference.root == "steps" else ""
        )
        return key in self._inquiry.run.skipped and not self._flow.parts[key].node.edges

    def sites(self, key: str) -> list[Site]:
        settings = self._flow.parts[key].settings
        return [
            site
            for site in self._inquiry.reach[key].sites[:_SITES]
            if site.place[0] != "checks"
            and len(site.expression.source) <= _LINE
            and isinstance(dig(settings, site.place), str)
        ]

    def _expression(self, part: Part, site: Site) -> Iterator[Hypothesis]:
        inquiry, source = self._inquiry, site.expression.source
        references = [one for one in site.expression.references if one.root != "secrets"]
        values = [
            read(seen, reference)[1]
            for run in (inquiry.run, *inquiry.failing)
            for seen in run.scopes(site, 2)
            for reference in references
        ]
        usual = usual_cause(inquiry, part.key, site)
        steers = usual in ("faulty_condition", "loop_or_deadlock")
        written = {str(key) for reference in references for key in reference.keys}
        siblings = _siblings(values[: len(references)])
        siblings |= {key: [] for key in written & siblings.keys()}
        for new, change, likelihood in mutations(source, _parts(values), siblings):
            cause = _named(change, usual)
            yield rewriting(part, site, new, cause, likelihood, is_telling=steers)
        if site.place[0] in ("cases", "until"):
            yield rewriting(part, site, f"not ({source})", usual, 0.7, is_telling=True)
        if site.place[0] == "next" and (kept := spell("state", site.place[1:])) not in source:
            yield rewriting(part, site, f"{kept} + ({source})", "context_conflict", 0.9)

    def _reading(
        self, site: Site, names: Names, reference: Reference, usual: Cause
    ) -> Iterator[Hypothesis]:
        """What if another value was meant, or this one in another form or with one more term?"""
        part = self._flow.parts[site.key]
        source, text = site.expression.source, reference.source
        found = list(re.finditer(rf"(?<![\w.]){re.escape(text)}(?!\w)", source))
        keys, value = read(names, reference)
        is_there = keys == reference.keys and value is not ABSENT

        def each_replaced(new: str) -> Iterator[str]:
            if found:
                yield found[0].re.sub(lambda _: new, source)
            for one in found if len(found) > 1 else ():
                yield source[: one.start()] + new + source[one.end() :]

        for other, likelihood, is_elsewhere, is_namesake in self._in_scope.stand_ins(
            site, names, reference
        ):
            cause = (
                "bad_dependency" if is_elsewhere else usual if is_there else "interface_mismatch"
            )
            # Reading around a skipped step can give the right output, though its work is undone.
            bypasses = value is ABSENT and part.is_outputs
            for new in () if bypasses else each_replaced(other.source):
                flags = {"is_telling": is_namesake, "is_apparent": is_namesake}
                yield rewriting(part, site, new, cause, likelihood, **flags)
            if value is ABSENT and is_elsewhere:
                for new in each_replaced(f"first({text}, {other.source})"):
                    yield rewriting(part, site, new, cause, likelihood)
        discount = 1 if self._is_from_outside(site, reference) else 0.7
        for form, cause, likelihood in _conversions(value) if is_there or value is ABSENT else ():
            for new in islice(each_replaced(form.replace("{}", text)), 1):
                likelihood *= discount if cause == "interface_mismatch" else 1
                yield rewriting(
                    part,
                    site,
                    new,
                    cause,
                    likelihood,
                    adapts=(site, reference),
                    is_telling=usual == "faulty_condition",
                )
        for term in self._in_scope.unread_numbers(site, names) if is_number(value) else ():
            for sign in "+-*":
                for new in each_replaced(f"({text} {sign} {term.source})"):
                    yield rewriting(part, site, new, usual, 0.6 * discount + 0.1)

    def _is_from_outside(self, site: Site, reference: Reference) -> bool:
        if reference.root != "steps":
            return reference.root != "state"
        source = self._flow.named(site.key, str(reference.keys[0]))
        return self._inquiry.kind(source) in SERVICES | MODELS | {"call"}

    def _edges(self, part: Part) -> Iterator[Hypothesis]:
        if part.is_outputs:
            return
        after = part.settings.get("after")
        edges = [str(edge) for edge in part.node.edges]
        is_any = isinstance(after, dict)
        options: list[tuple[Json, float]] = []
        if len(edges) > 1:
            options.append((edges if is_any else {"any": edges}, 0.85))
        for sibling in self._flow.inside[part.parent.key if part.parent else ""]:
            source = sibling.node
            cases = choices_of(source.step)
            followed = {
                e.case for one in source.followers for e in one.edges if e.step == source.id
            }
            others = [one for one in edges if one.partition(".")[0] != source.id]
            if is_any and others != edges:
                wider = ([*edges, f"{source.id}.{case}"] for case in cases)
                options += [({"any": new}, 0.9) for new in wider if new[-1] not in edges]
            for case in cases if source.id not in part.followers else ():
                new = [*others, f"{source.id}.{case}"]
                # A case that no step follows was most likely meant for one.
                likelihood = 0.7 if case in followed or case == "else" else 0.97
                if set(new) != set(edges):
                    options.append(({"any": new} if is_any else new, likelihood))
        for option, likelihood in options:
            text = f"`after: {preview(option)}`" + (
                f" in place of `{preview(after)}`" if after else ""
            )
            edit = WhatIf(part.key, ("after",), option)
            yield Hypothesis(edit, "bad_dependency", likelihood, text, is_telling=bool(after))

    def _swaps(self, part: Part) -> Iterator[Hypothesis]:
        cause: Cause = "tool_invocation" if part.kind in SERVICES else "interface_mismatch"
        for name in ("with", "json", "query", "form", "cases"):
            given: Json = part.settings.get(name)
            fields = list(given)[:_SWAPPED_FIELDS] if isinstance(given, dict) else []
            for one, other in combinations(fields, 2):
                text = f"{one} and {other} swapped in `{name}`"
                if name == "cases":
                    order = [{one: other, other: one}.get(case, case) for case in given]
                    edit = WhatIf(part.key, (name,), {case: given[case] for case in order})
                    yield Hypothesis(edit, "faulty_condition", 0.85, text, is_telling=True)
                else:
                    edit = WhatIf(part.key, (name,), given | {one: given[other], other: given[one]})
                    fits = [
                        len(words(a) & words(str(given[b])))
                        for a in (one, other)
                        for b in (one, other)
                    ]
                    gain = fits[1] + fits[2] - fits[0] - fits[3]
                    likelihood = 1 if gain > 0 else 0.8 if gain == 0 else 0.4
                    yield Hypothesis(edit, cause, likelihood, text, is_apparent=gain > 1)

    def _settings(self, part: Part) -> Iterator[Hypothesis]:
        """Other values for the numbers and flags that are written outside any expression."""
        reach, inquiry = self._inquiry.reach[part.key], self._inquiry
        for name in part.node.rendered if part.kind not in MODELS else ():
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
                        yield Hypothesis(WhatIf(part.key, place, other), cause, 0.8, text)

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
            edit = WhatIf(part.key, keys, value, forced=True)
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
        siblings, values = _siblings([given]), _parts([given])
        start = 0
        for line in code.splitlines(keepends=True):
            is_heading = re.match(r"\s*(def|function|import|from)\b.*[:{\w]\s*$", line)
            for new, change, likelihood in (
                () if is_heading or len(line) > _LINE else mutations(line, values, siblings)
            ):
                edit = WhatIf(part.key, (field,), code[:start] + new + code[start + len(line) :])
                text = f"`{new.strip()[:200]}` in place of `{line.strip()[:200]}`"
                yield Hypothesis(edit, _named(change, "code_defect"), likelihood, text)
            start += len(line)


def _named(change: Change, usual: Cause) -> Cause:
    if change == "spelling":
        return "interface_mismatch"
    if change == "merge":
        return "context_conflict"
    return "interface_mismatch" if change == "unit" and usual != "faulty_condition" else usual


def _conversions(value: Json) -> Iterator[tuple[str, Cause, float]]:
    if is_number(value):
        for unit in UNITS:
            yield f"({{}} / {unit})", "interface_mismatch", 0.75
            yield f"({{}} * {unit})", "interface_mismatch", 0.73
        yield "str({})", "interface_mismatch", 0.6
    elif isinstance(value, str) and len(value) <= 200:
        if re.fullmatch(r"-?\d+(\.\d+)?|true|false", value):
            yield "from_json({})", "interface_mismatch", 0.85
        for method in ("lower", "upper", "strip"):
            if getattr(value, method)() != value:
                yield f"{{}}.{method}()", "interface_mismatch", 0.7
    elif value is ABSENT:
        for default in ("0", "''", "None", "[]"):
            yield f"first({{}}, {default})", "missing_input_check", 0.72
    elif value is None:
        yield "({} or 0)", "missing_input_check", 0.7
        yield "({} or '')", "missing_input_check", 0.7


def _parts(values: list[Json]) -> list[Json]:
    return [part for value in values for _, part in islice(scalars(value, 5), 40)]


def _siblings(values: list[Json]) -> dict[str, list[str]]:
    """For each key in some values, the keys beside it that hold the same type."""
    found: dict[str, list[str]] = {}
    for mapping in (part for value in values for _, part in walk(value, 10)):
        if isinstance(mapping, dict) and len(mapping) <= 20:
            for key, value in mapping.items():
                alike = [k for k, v in mapping.items() if k != key and type_of(v) == type_of(value)]
                found.setdefault(key, alike[:4])
    return found
