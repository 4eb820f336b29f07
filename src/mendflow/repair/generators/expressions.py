"""Small mutations of the suspects' expressions, conditions and constants."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations

from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.expressions import ExpressionError, compile_expression, spell
from mendflow.model.values import is_number
from mendflow.repair.candidates import Candidate, needs_for
from mendflow.repair.generators.sight import Sight
from mendflow.repair.generators.tokens import Change, Surroundings, token_changes
from mendflow.repair.generators.trees import Hints, tree_changes
from mendflow.repair.generators.vocabulary import Vocabulary
from mendflow.repair.names import likeness
from mendflow.repair.rounds import NoValue, value_of
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Site, edits_for
from mendflow.repair.syntax import Source, key_read
from mendflow.repair.values import kind_of, leaves

FITTED_BITS = 5.0
_ROOTS = ("inputs", "steps", "item", "index", "state")
_IN_A_PROMPT = ("prompt", "system", "messages")


def expression_candidates(scene: Scene) -> Iterator[Candidate]:
    vocabulary, sight = Vocabulary(scene), Sight(scene)
    by_step = defaultdict(list)
    for site in scene.suspect_sites:
        if any(one.round.case in scene.failing for one in scene.sightings(site)):
            by_step[site.step, site.field].append(site)
            mutator = _Mutator(scene, site, vocabulary, sight)
            for candidate in map(mutator.candidate, mutator.changes()):
                # Where the two sides agree in other runs, the check has caught bad data.
                if not (candidate.doubt and scene.passing):
                    yield candidate
    for sites in by_step.values():
        yield from _exchanged(sites[:12])


def _exchanged(sites: list[Site]) -> Iterator[Candidate]:
    """Two arguments, outputs or conditions were given each other's place."""
    for one, other in combinations(sites, 2):
        if one.source != other.source and (one.span is None) == (other.span is None):
            sources = {one: other.source, other: one.source}
            summary = f"exchange {one.source} and {other.source}"
            gains = [_fit(a, b.source) - _fit(a, a.source) for a, b in ((one, other), (other, one))]
            is_crossed = min(gains) >= 0 and sum(gains) > 0.4
            cost = 1.0 if is_crossed else 1.4
            cause = cause_at(one, "bad_dependency")
            yield Candidate(
                edits_for(sources),
                summary,
                "exchange two values",
                cause,
                one.step,
                cost,
                needs=needs_for(cost),
                plausible=is_crossed,
                sources=sources,
            )


def _fit(site: Site, source: str) -> float:
    """How well the names in an expression suit the key that it stands under."""
    return max(likeness(str(site.path[-1]), word) for word in ["", *re.findall(r"\w+", source)])


def cause_at(site: Site, otherwise: Cause = "code_defect") -> Cause:
    if site.field in ("until", "max", "next", "state"):
        return "loop_or_deadlock"
    return "faulty_condition" if site.is_condition else otherwise


class _Mutator:
    def __init__(self, scene: Scene, site: Site, vocabulary: Vocabulary, sight: Sight) -> None:
        self._scene, self._site, self._vocabulary, self._sight = scene, site, vocabulary, sight
        self._source = Source(site.source, site.expression.tree)
        self._in_sight = sight.of(site.owner, inside=site.formula.scope == "inner")
        self._values = cache(self._evaluate)

    def candidate(self, change: Change) -> Candidate:
        site = self._site
        is_reading = change.tactic == "read another value"
        is_conversion = change.tactic == "convert a value" and not any(
            s in change.summary for s in (" + ", " - ")
        )
        follows = self._follows_from_the_error(change)
        cost = change.cost - 0.4 * follows
        is_call = site.owner is not None and site.owner.step.kind in ("http", "tool")
        if is_call and not is_reading and site.step not in self._scene.failed_steps:
            # A call that was answered was most likely made as it should be.
            cost += 0.5
        return Candidate(
            [site.edit(change.text)],
            f"{change.summary} in {site.place}",
            change.tactic,
            "bad_dependency"
            if is_reading
            else cause_at(site, "interface_mismatch" if is_conversion else "code_defect"),
            site.step,
            cost + 0.5 * (is_reading and self._is_the_models_only_sight),
            needs=0 if follows else FITTED_BITS if change.is_fitted else needs_for(cost),
            doubt=self._copies_a_check(change),
            sources={site: change.text},
            neighbours=[[site.edit(text)] for text in change.neighbours],
        )

    @property
    def _is_the_models_only_sight(self) -> bool:
        """If the model must see something more, it is safer to add that than to lose this."""
        site = self._site
        readers = sum(site.source in one.source for one in self._scene.sites if not one.is_check)
        return site.field in _IN_A_PROMPT and readers == 1 and not self._fails

    def _follows_from_the_error(self, change: Change) -> bool:
        """A tool that refuses an argument's type says what it wants."""
        is_cast = change.summary.startswith(("write str(", "write float(", "write int("))
        return is_cast and any(
            (failure := one.round.outcome.failure)
            and failure.type in ("tool_arguments", "bad_input")
            and one.round.execution(self._site.step or "")
            is one.round.outcome.executions.get(failure.step or "")
            and str(self._site.path[-1]) in failure.message
            for one in self._scene.sightings(self._site)
        )

    def _copies_a_check(self, change: Change) -> str | None:
        if change.tactic != "read another value":
            return None
        for one in self._scene.sightings(self._site):
            outcome = one.round.outcome
            check = (
                outcome.failure
                and outcome.failure.type == "check"
                and outcome.failure.details.get("expression")
            )
            if (
                check
                and not outcome.expected
                and change.summary.split()[1] in check
                and self._site.field != "with"
                and self._site.field != "json"
            ):
                return "it reads the very value that the failed check compares with"
        return None

    def changes(self) -> Iterator[Change]:
        site = self._site
        if (
            site.span is None
            and isinstance(site.written, str)
            and site.written.split(".")[0] in _ROOTS
        ):
            yield Change(site.written, f"evaluate {site.written}", "evaluate a text", 1.0)
        yield from self._other_references()
        own = f"state.{site.path[-1]}"
        if site.field == "next" and site.span and own not in site.source:
            added = f"{own} + {self._source.atom(site.expression.tree)}"
            yield Change(added, f"add to {own}", "keep a loop's state", 1.3)
        if site.field in _IN_A_PROMPT and isinstance(self._source.tree, ast.Attribute | ast.Name):
            return
        around = self._surroundings()
        yield from token_changes(site.source, "expression", around)
        if site.span:
            yield from tree_changes(
                self._source, Hints(self._kinds, self._terms(), self._tests(), around.members)
            )
            yield from self._filters()

    def _evaluate(self, node: ast.expr) -> list[Json]:
        try:
            expression = compile_expression(self._source.of(node))
        except ExpressionError:
            return []
        return [value_of(expression, one.names) for one in self._scene.sightings(self._site)[:80]]

    def _kinds(self, node: ast.expr) -> set[str]:
        values = self._values(node)
        if values and all(value is NoValue.ERROR for value in values) and (read := key_read(node)):
            # Part of a comprehension's item: whatever has that name in the values read.
            values = [value for path, value in self._leaves() if path[-1:] == (read[1],)]
        return {kind_of(value) for value in values if value is not None} - {"NoValue"}

    def _references(self) -> list[ast.expr]:
        """The longest reads of something in sight."""
        found = []
        for node in ast.walk(self._source.tree):
            if isinstance(node, ast.Name) and node.id in _ROOTS:
                longest: ast.expr = node
                while (outer := self._reader_of(longest)) is not None:
                    longest = outer
                found.append(longest)
        return found

    def _reader_of(self, node: ast.expr) -> ast.expr | None:
        parent = self._source.parents.get(node)
        grandparent = self._source.parents.get(parent) if parent else None
        is_method = isinstance(grandparent, ast.Call) and grandparent.func is parent
        read = key_read(parent) if isinstance(parent, ast.expr) and not is_method else None
        return parent if read and read[0] is node and isinstance(parent, ast.expr) else None

    def _leaves(self) -> list[tuple[tuple[Json, ...], Json]]:
        values = [
            v
            for node in self._references()
            for v in self._values(node)
            if not isinstance(v, NoValue)
        ]
        return list(leaves(values))[:3000]

    def _surroundings(self) -> Surroundings:
        compared = [
            side
            for node in ast.walk(self._source.tree)
            if isinstance(node, ast.Compare)
            for side in (node.left, *node.comparators)
            if not isinstance(side, ast.Constant)
        ]
        found = self._leaves()
        values = [value for side in compared for value in self._values(side)]
        if not values or NoValue.ERROR in values:
            values += [value for _, value in found]
        if self._site.span is None:
            values = self._compared_elsewhere()
        words = [value for value in values if isinstance(value, str)]
        for outcome in {one.round.outcome for one in self._scene.sightings(self._site)}:
            # Where one of its own texts comes out, what should come out instead.
            wanted = dict(leaves(outcome.expected))
            words += [
                wanted[path]
                for path, got in leaves(outcome.outputs or {})
                if isinstance(wanted.get(path), str)
                and isinstance(got, str)
                and got in self._site.source
            ]
        has_items = any(
            isinstance(node, ast.comprehension | ast.Lambda) for node in ast.walk(self._source.tree)
        )
        keys = (
            {key for path, _ in found for key in path if isinstance(key, str)}
            if has_items
            else set()
        )
        return Surroundings(self._vocabulary, list(filter(is_number, values)), words, sorted(keys))

    def _compared_elsewhere(self) -> list[Json]:
        """A constant in a `set` step may be the bound of a condition in another."""
        values: list[Json] = []
        for site in self._scene.sites:
            if f"steps.{self._site.step}" in site.source and is_number(self._site.written):
                other = _Mutator(self._scene, site, self._vocabulary, self._sight)
                values += other._surroundings().numbers if site.span else []
        return values

    def _other_references(self) -> Iterator[Change]:
        nodes = self._references()
        for old in dict.fromkeys(map(self._source.of, nodes)):
            same = [node for node in nodes if self._source.of(node) == old]
            values, kinds = self._values(same[0]), self._kinds(same[0])
            for new, theirs in self._in_sight.items():
                is_other_kind = bool(kinds) and kinds.isdisjoint(map(kind_of, theirs))
                is_near = new.startswith((f"{old}.", f"{old}[")) or old.startswith(f"{new}.")
                if new == old or (is_other_kind and not is_near and not self._fails):
                    continue
                cost = self._cost_of(old, new, NoValue.ERROR in values) + 0.3 * (
                    is_other_kind and not is_near
                )
                for chosen in [same] if len(same) == 1 else [same, *([node] for node in same)]:
                    yield Change(
                        self._source.replaced(dict.fromkeys(chosen, new)),
                        f"read {new} for {old}",
                        "read another value",
                        cost,
                    )
        if self._site.span is None:
            for new, theirs in self._in_sight.items():
                if kind_of(self._site.written) == kind_of(theirs[0]):
                    cost = self._cost_of("", new, False) + 0.3
                    yield Change(
                        new, f"read {new} for {self._site.source}", "read another value", cost
                    )

    @property
    def _fails(self) -> bool:
        return self._site.step in self._scene.failed_steps or any(
            one.value is NoValue.ERROR for one in self._scene.sightings(self._site)
        )

    def _cost_of(self, old: str, new: str, is_lost: bool) -> float:
        (old_holder, _, old_key), (new_holder, _, new_key) = (
            old.rpartition("."),
            new.rpartition("."),
        )
        if is_lost and old.split(".")[:2] == new.split(".")[:2] and not old.startswith("state"):
            # Finding a lost field, and keeping its old shape, is the work of another generator.
            return 3.0
        cost = 1.4 if old_key == new_key else 1.6 if old_holder == new_holder else 1.9
        cost -= 0.3 if self._sight.is_orphan(new) else 0.1 * self._sight.is_unread(new)
        cost -= 0.35 * max(
            likeness(str(self._site.path[-1]), new_key), is_lost * likeness(old_key, new_key)
        )
        return cost + 0.5 * ("[0]" in new and "[0]" not in old)

    def _unread(self, kind: str) -> Iterator[tuple[str, list[Json], float]]:
        for new, values in self._in_sight.items():
            if {kind_of(value) for value in values} == {kind} and "[" not in new:
                yield (
                    new,
                    values,
                    0 if self._sight.is_orphan(new) else 0.3 if self._sight.is_unread(new) else 0.6,
                )

    def _terms(self) -> dict[str, float]:
        terms = {new: cost for new, _, cost in self._unread("number")}
        names = [
            n.target.id
            for n in ast.walk(self._source.tree)
            if isinstance(n, ast.comprehension) and isinstance(n.target, ast.Name)
        ]
        keys = {
            path[-1]
            for path, value in self._leaves()
            if is_number(value) and isinstance(path[-1], str)
        }
        return terms | {
            f"{name}.{key}": 0.1 for name in names[:1] for key in sorted(keys) if key.isidentifier()
        }

    def _tests(self) -> dict[str, float]:
        tests: dict[str, float] = {}
        for new, _, cost in self._unread("bool"):
            tests |= {new: cost - 0.3, f"not {new}": cost - 0.3}
        for new, values, cost in self._unread("str"):
            for word in sorted(filter(self._vocabulary.is_known, set(values))):
                tests |= {f"{new} == {word!r}": cost + 0.1, f"{new} != {word!r}": cost + 0.4}
        unused = [n for n, cost in self._vocabulary.stated.items() if cost <= 1]
        for new, values, cost in self._unread("number"):
            for bound in (n for n in (0, *unused) if min(values) <= n <= max(values)):
                side = self._vocabulary.side_of(bound)
                for sign, counts in (
                    (">", "below"),
                    ("<=", "below"),
                    (">=", "above"),
                    ("<", "above"),
                ):
                    tests[f"{new} {sign} {bound:g}"] = (
                        cost + 0.3 + 0.4 * (side not in (None, counts))
                    )
        texts = {new: set(values) for new, values, _ in self._unread("str")}
        for one, other in combinations(list(texts)[:40], 2):
            if texts[one] & texts[other] and any(map(self._sight.is_unread, (one, other))):
                tests |= {f"{one} == {other}": 0.4, f"{one} != {other}": 0.4}
        return tests

    def _filters(self) -> Iterator[Change]:
        """A comprehension takes items that it should pass over."""
        for clause in ast.walk(self._source.tree):
            if not isinstance(clause, ast.comprehension) or not isinstance(clause.target, ast.Name):
                continue
            name, end = clause.target.id, self._source.span([clause.iter, *clause.ifs][-1])[1]
            tests: dict[str, float] = {}
            for path, value in leaves(
                [v for v in self._values(clause.iter) if isinstance(v, list)]
            ):
                part = spell(name, path[2:])
                if value is None or isinstance(value, bool):
                    tests |= dict.fromkeys(
                        [f"{part} is not None"] if value is None else [part, f"not {part}"], 1.9
                    )
                elif isinstance(value, str) and self._vocabulary.is_known(value):
                    tests |= {f"{part} == {value!r}": 2.0, f"{part} != {value!r}": 2.35}
            for test, cost in list(tests.items())[:40]:
                text = f"{self._site.source[:end]} if {test}{self._site.source[end:]}"
                yield Change(text, f"take only items if {test}", "add a filter", cost)
