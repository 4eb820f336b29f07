"""A value that may be absent, null, empty or skipped was used unchecked.

A default passes any case that only asks not to raise, so each needs expectations behind it.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator

from pydantic_core import to_json

from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, compile_expression
from mendflow.repair.candidates import Candidate, needs_for
from mendflow.repair.generators.sight import Sight
from mendflow.repair.generators.vocabulary import Vocabulary
from mendflow.repair.names import likeness
from mendflow.repair.rounds import NoValue, value_of
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Site, edits_for
from mendflow.repair.syntax import Source, key_read
from mendflow.repair.values import kind_of, leaves

_EMPTY = {"number": "0", "str": "''", "list": "[]", "dict": "{}", "bool": "False"}
_MOST_DEFAULTS = 24


def default_candidates(scene: Scene) -> Iterator[Candidate]:
    vocabulary, sight = Vocabulary(scene), Sight(scene)
    checked = " ".join(site.source for site in scene.sites if site.is_check)
    by_change: dict[tuple[str, str], dict[Site, str]] = defaultdict(dict)
    costs = {}
    for site in scene.suspect_sites:
        if site.span:
            gaps = _Gaps(scene, site, vocabulary, sight)
            for old, new, cost in gaps.changes():
                if site.field != "reshape" or not checked:
                    by_change[old, new][site] = gaps.written(old, new)
                    costs[old, new] = cost
    for (old, new), sources in by_change.items():
        # Also where no failing case has got to yet.
        everywhere = sources | {
            site: _Gaps(scene, site, vocabulary, sight).written(old, new)
            for site in scene.sites
            if site.span and old in site.source and not site.is_check and site.field != "on_error"
        }
        # A skip that flows on is often meant to, while a missing key stops every reader.
        alone, together = (0, 0.35) if new.startswith("first(") else (0.35, 0)
        choices = [({site: text}, alone) for site, text in sources.items()]
        choices = [(everywhere, together), *choices] if len(everywhere) > 1 else [(sources, 0)]
        for chosen, surcharge in choices:
            cost = costs[old, new] + surcharge
            step = next(iter(chosen)).step
            yield Candidate(
                edits_for(chosen),
                f"write {new} for {old}",
                "give a default",
                "missing_input_check",
                step,
                cost,
                needs=needs_for(cost),
                plausible=new.startswith("first(") and cost < 1.5,
                sources=chosen,
            )


class _Gaps:
    def __init__(self, scene: Scene, site: Site, vocabulary: Vocabulary, sight: Sight) -> None:
        self._scene, self._site, self._vocabulary, self._sight = scene, site, vocabulary, sight
        self._source = Source(site.source, site.expression.tree)

    def written(self, old: str, new: str) -> str:
        nodes = (node for node in ast.walk(self._source.tree) if isinstance(node, ast.expr))
        return self._source.replaced(
            {n: new for n in nodes if self._source.of(n) == old and not self._is_method(n)}
        )

    def _is_method(self, node: ast.AST) -> bool:
        parent = self._source.parents.get(node)
        return isinstance(parent, ast.Call) and parent.func is node

    def changes(self) -> Iterator[tuple[str, str, float]]:
        for node in ast.walk(self._source.tree):
            if isinstance(
                node, ast.Attribute | ast.Subscript | ast.Call | ast.Name | ast.ListComp
            ) and not self._is_method(node):
                failing, known = self._values(node)
                yield from self._for(node, failing, known)

    def _values(self, node: ast.expr) -> tuple[list[Json], list[Json]]:
        """In the failing cases, and wherever it has one. A comprehension's item has many."""
        text = self._source.of(node)
        holder = self._source.parents.get(node)
        while holder and not isinstance(
            holder, ast.ListComp | ast.GeneratorExp | ast.DictComp | ast.SetComp
        ):
            holder = self._source.parents.get(holder)
        clause: ast.comprehension | None = getattr(holder, "generators", [None])[0]
        names = {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}
        item = getattr(clause.target, "id", None) if clause else None
        failing, known = [], []
        try:
            expression = compile_expression(text)
            over = (
                compile_expression(self._source.of(clause.iter))
                if clause and item in names
                else None
            )
        except ExpressionError:
            return [], []
        for one in self._scene.sightings(self._site)[:80]:
            items = value_of(over, one.names) if over else [None]
            for each in items[:30] if isinstance(items, list) else ():
                value = value_of(expression, one.names | {str(item): each} if over else one.names)
                failing += [value] * (one.round.case in self._scene.failing)
                known += [value] * (value is not None and not isinstance(value, NoValue))
        return failing, known

    def _for(
        self, node: ast.expr, failing: list[Json], known: list[Json]
    ) -> Iterator[tuple[str, str, float]]:
        source, read = self._source, key_read(node)
        text, users = source.of(node), self._users(node)
        holders = self._values(read[0])[0] if read else []
        if (
            NoValue.SKIPPED in failing
            and not (read and NoValue.SKIPPED in holders)
            and text.startswith("steps.")
            and f"first({text}" not in source.text
        ):
            longest = [node, *users][-1]
            for default, cost in self._defaults(longest):
                yield source.of(longest), f"first({source.of(longest)}, {default})", cost - 0.3
        if (
            read
            and isinstance(read[1], str)
            and any(isinstance(h, dict) and read[1] not in h for h in holders)
        ):
            holder = source.atom(read[0])
            for default, cost in self._defaults(node):
                if default.startswith(("inputs", "steps", "item", "state")):
                    yield text, f"{text} if {read[1]!r} in {holder} else {default}", cost + 0.3
                    continue
                yield text, f"{holder}.get({read[1]!r}, {default})", cost
                if None in failing:
                    yield text, f"{holder}.get({read[1]!r}) or {default}", cost
            for user in users:
                for default, cost in self._defaults(user):
                    yield (
                        source.of(user),
                        f"{source.of(user)} if {holder}.get({read[1]!r}) else {default}",
                        cost + 0.1,
                    )
        if isinstance(node, ast.Subscript) and not read and NoValue.ERROR in failing:
            table, key = source.atom(node.value), source.of(node.slice)
            for default, cost in self._defaults(node):
                yield text, f"{table}.get({key}, {default})", cost - 0.5
        yield from self._for_empty(node, failing, known)

    def _for_empty(
        self, node: ast.expr, failing: list[Json], known: list[Json]
    ) -> Iterator[tuple[str, str, float]]:
        source, text = self._source, self._source.of(node)
        if None in failing or "" in failing:
            for default, cost in self._defaults(node):
                is_safe = default in _EMPTY.values() or all(known)
                if default != "None":
                    yield (
                        text,
                        f"{text} or {default}"
                        if is_safe
                        else f"{default} if {text} is None else {text}",
                        cost + 0.05,
                    )
        parent = source.parents.get(node)
        # Of a quotient, only the divisor can be at fault.
        is_harmless = isinstance(parent, ast.BinOp) and parent.left is node
        if any(not value for value in failing) and not is_harmless:
            for user in self._users(node, whole=True):
                if NoValue.ERROR in self._values(user)[0]:
                    for default, cost in self._defaults(user):
                        yield (
                            source.of(user),
                            f"{source.of(user)} if {text} else {default}",
                            cost + 0.15,
                        )

    def _users(self, node: ast.expr, *, whole: bool = False) -> list[ast.expr]:
        """The longer reads that start with the node; or, if `whole`, all that holds it."""
        users: list[ast.expr] = []
        inner: ast.AST = node
        while outer := self._source.parents.get(inner):
            if (
                not whole
                and not ((read := key_read(outer)) and read[0] is inner)
                and not self._is_method(inner)
            ):
                break
            if (
                isinstance(outer, ast.expr)
                and not self._is_method(outer)
                and not isinstance(outer, ast.GeneratorExp)
            ):
                users.append(outer)
            inner = outer
        return users

    def _defaults(self, node: ast.expr) -> list[tuple[str, float]]:
        kinds = {kind_of(value) for value in self._values(node)[1]} or set(_EMPTY)
        costs = {_EMPTY[kind]: 1.5 for kind in _EMPTY if kind in kinds} | {"None": 1.85}
        if self._site.field in ("prompt", "system", "messages") or self._site.is_condition:
            costs |= (
                {"False" if self._site.is_condition else "''": 1.5}
                if node is self._source.tree
                else {}
            )
        if "number" in kinds:
            costs |= {"1": 1.9} | {
                f"{n:g}": cost + 0.7 for n, cost in self._vocabulary.stated.items() if n
            }
        outcomes = {
            one.round.outcome
            for one in self._scene.sightings(self._site)
            if one.round.case in self._scene.failing
        }
        expected = Counter(to_json(v) for one in outcomes for _, v in leaves(one.expected))
        words = [
            value for one in outcomes for _, value in leaves(one.expected) if isinstance(value, str)
        ]
        if "number" in kinds:
            recurring = (text.decode() for text, count in expected.items() if count > 1)
            costs = {text: 2.2 for text in recurring if text[0].isdigit()} | costs
        if "str" in kinds:
            for word, cost in self._vocabulary.words_for(
                "", [*words, *(v for v in self._values(node)[1] if isinstance(v, str))]
            ):
                is_always = expected[to_json(word)] >= max(len(outcomes), 2)
                costs.setdefault(repr(word), 1.7 if is_always else cost + 0.4)
        own = self._source.of(node)
        for new, values in self._sight.of(
            self._site.owner, inside=self._site.formula.scope == "inner"
        ).items():
            if new != own and "[" not in new and not kinds.isdisjoint(map(kind_of, values)):
                alike = likeness(own.rpartition(".")[2], new.rpartition(".")[2])
                costs[new] = 2.3 - 0.7 * max(alike, self._sight.is_orphan(new))
        return sorted(costs.items(), key=lambda pair: pair[1])[:_MOST_DEFAULTS]
