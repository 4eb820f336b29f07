"""Writes the edits that make a producer's value fit its readers again, in either shape.

A field with one reader is mended where it is read. Otherwise the producer gets a `reshape`, which
is one line however many read the field, and the only way if a check does.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mendflow.model.expressions import marked, spell, split_text
from mendflow.model.expressions.text import sole_expression
from mendflow.model.patch import Edit, put
from mendflow.repair.generators.conversions import AS_IT_IS, Conversion
from mendflow.repair.generators.uses import Use
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Site
from mendflow.repair.syntax import Source, key_read
from mendflow.repair.values import EACH, Path

_VARIABLES = ("each", "inner", "part", "piece", "bit")


@dataclass(frozen=True)
class Fix:
    """What the readers look for at `path` is at `source`, once converted."""

    path: Path
    source: Path
    conversion: Conversion = AS_IT_IS
    is_missing: bool = True
    """Whether `path` leads nowhere in the failing cases; otherwise it holds the wrong thing."""
    may_lack_both: bool = False
    may_be_null: bool = False
    """Whether what holds the field is null in some runs."""
    is_slip: bool = False
    """There never was an old shape, so none is kept."""
    marker: str | None = None
    """A key beside the field that only the new shape has."""

    @property
    def shared(self) -> int:
        """The length of the path that leads to both."""
        pairs = zip(self.path, self.source, strict=False)
        return next(
            (n for n, (a, b) in enumerate(pairs) if a != b), min(len(self.path), len(self.source))
        )

    def new_value(self, text_at: Callable[[int], str]) -> str:
        source = spell(text_at(self.shared), self.source[self.shared :])
        return self.conversion.guarded(source) if self.is_missing else self.conversion.of(source)

    def in_place(self, text_at: Callable[[int], str]) -> str:
        old = text_at(len(self.path))
        if self.marker:
            holder = text_at(len(self.path) - 1)
            return f"{self.new_value(text_at)} if {self.marker!r} in {holder} else {old}"
        if self.source == self.path:
            return self.conversion.guarded(old)
        holder = "list" if isinstance(self.source[len(self.path)], int) else "dict"
        return f"{self.new_value(text_at)} if isinstance({old}, {holder}) else {old}"

    def has_source(self, text_at: Callable[[int], str], word: str = "in") -> str:
        return f"{self.source[self.shared]!r} {word} {text_at(self.shared)}"


def at_readers(fixes: Sequence[Fix], uses: Sequence[Use]) -> dict[Site, str] | None:
    """New expressions for the sites among `uses`; None if some reader cannot be mended."""
    changes: dict[Site, dict[ast.expr, str]] = defaultdict(dict)
    for use in uses:
        source, path = Source(use.site.source, use.site.expression.tree), use.origin.path
        fix = next((one for one in fixes if one.path == path), None)
        inside = [one for one in fixes if one.path[: len(path)] == path and one.path != path]
        try:
            if fix:
                changes[use.site][use.node] = _at_reader(fix, use, source)
            elif inside and use.is_whole and use.site.field != "over":
                changes[use.site][use.node] = _adapted(inside, path, _climbing(use, source))
        except LookupError:
            return None
    if not changes or any(site.is_check for site in changes):
        return None
    return {
        site: Source(site.source, site.expression.tree).replaced(_outermost(nodes))
        for site, nodes in changes.items()
    }


def _outermost(nodes: dict[ast.expr, str]) -> dict[ast.expr, str]:
    inner = {child for node in nodes for child in ast.walk(node) if child is not node}
    return {node: text for node, text in nodes.items() if node not in inner}


def _climbing(use: Use, source: Source) -> Callable[[int], str]:
    def text_at(length: int) -> str:
        node = use.node
        for _ in range(len(use.origin.path) - length):
            if (read := key_read(node)) is None:
                raise LookupError
            node = read[0]
        return source.atom(node)

    return text_at


def _at_reader(fix: Fix, use: Use, source: Source) -> str:
    text_at, old = _climbing(use, source), source.of(use.node)
    if not fix.is_missing:
        return fix.in_place(text_at)
    new = fix.new_value(text_at)
    if use.is_optional:
        return (
            f"({new}) if {fix.has_source(text_at)} else {old}"
            if " if " in new
            else f"{new} if {fix.has_source(text_at)} else {old}"
        )
    return (
        new
        if fix.is_slip
        else f"{old} if {fix.path[-1]!r} in {text_at(len(fix.path) - 1)} else {new}"
    )


def at_producer(
    fixes: Sequence[Fix], producer: str, scene: Scene, is_raw: bool = False
) -> Edit | None:
    """The fixes come after any `reshape` that is there, or before it if they are to its input."""
    placed = scene.steps[producer]
    adapted = _adapted(fixes, (), lambda length: "output")
    if (earlier := placed.step.reshape) is not None:
        expression = sole_expression(split_text(earlier)) if isinstance(earlier, str) else None
        if expression is None:
            return None
        first, then = (adapted, expression.source) if is_raw else (expression.source, adapted)
        adapted = f"[{then} for output in [{first}]][0]"
    return put(scene.document, (*placed.path, "reshape"), marked(adapted))


def _adapted(fixes: Sequence[Fix], path: Path, text_at: Callable[[int], str]) -> str:
    """An expression for the value at `path`, with the fixes made inside it."""
    here, depth = text_at(len(path)), len(path)
    if fix := next((one for one in fixes if one.path == path), None):
        return fix.in_place(text_at)

    def deeper(text: str) -> Callable[[int], str]:
        return lambda length: text if length > depth else text_at(length)

    if fixes[0].path[depth] is EACH:
        name = _VARIABLES[path.count(EACH) % len(_VARIABLES)]
        return f"[{_adapted(fixes, (*path, EACH), deeper(name))} for {name} in {here}]"
    missing = [one for one in fixes if one.is_missing and len(one.path) == depth + 1]
    by_key: dict[str, list[Fix]] = defaultdict(list)
    for one in fixes:
        if one not in missing:
            by_key[one.path[depth]].append(one)
    entries = [
        f"{key!r}: {_adapted(inner, (*path, key), deeper(spell(here, [key])))}"
        for key, inner in by_key.items()
    ]
    kept = _merged(here, entries)
    if not missing:
        return kept
    test = f"{missing[0].path[-1]!r} in {here}"
    if missing[0].may_be_null:
        test = f"not {here} or {test}"
    if missing[0].may_lack_both:
        test += f" or {missing[0].has_source(text_at, 'not in')}"
    return f"{kept} if {test} else {_merged(here, [*entries, *_supplied(missing, text_at)])}"


def _supplied(missing: list[Fix], text_at: Callable[[int], str]) -> list[str]:
    first = missing[0]
    if len(missing) > 1 and all(
        (one.source, one.conversion) == ((*first.source[:-1], one.path[-1]), AS_IT_IS)
        for one in missing
    ):
        return ["**" + spell(text_at(first.shared), first.source[first.shared : -1])]
    return [f"{one.path[-1]!r}: {one.new_value(text_at)}" for one in missing]


def _merged(base: str, entries: list[str]) -> str:
    return "{" + ", ".join([f"**{base}", *entries]) + "}" if entries else base
