"""Which part of which step's value each expression reads, through items and comprehensions."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, Skipped, compile_template
from mendflow.repair.rounds import NoValue, answer_of
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Site
from mendflow.repair.syntax import key_read
from mendflow.repair.values import EACH, Path

_KEEPS_ITEMS = frozenset({"sorted", "reversed", "list"})


class Origin(NamedTuple):
    producer: str | None
    """A step, or None for the inputs."""
    path: Path

    def then(self, key: Json) -> "Origin":
        return Origin(self.producer, (*self.path, key))


@dataclass(eq=False)
class Use:
    site: Site
    node: ast.expr
    origin: Origin
    is_whole: bool = True
    """Whether the value goes on as it is, with no key or item read from it here."""

    @property
    def is_optional(self) -> bool:
        return isinstance(self.node, ast.Call)


def uses_in(scene: Scene) -> list[Use]:
    uses: list[Use] = []
    items: dict[str, Origin] = {}
    for site in scene.sites:
        bound: dict[str, Origin] = {"inputs": Origin(None, ())}
        if site.owner:
            holders = (*site.owner.holders, site.owner.id)[
                : None if site.formula.scope == "inner" else -1
            ]
            maps = [step for step in holders if scene.steps[step].step.kind == "map"]
            bound |= {"item": items[maps[-1]]} if maps and maps[-1] in items else {}
            bound |= {"output": Origin(site.owner.id, ())} if site.is_check else {}
        resolver = _Resolver(site)
        origin = resolver.resolve(site.expression.tree, bound)
        if origin and site.owner and site.path == (*site.owner.path, "over"):
            items[site.owner.id] = origin.then(EACH)
        uses += resolver.uses.values()
    return uses


def uses_in_reshape(scene: Scene, step: str) -> list[Use]:
    """What a step's `reshape` reads of its answer."""
    uses: list[Use] = []
    for site in scene.sites:
        if (site.step, site.field) == (step, "reshape"):
            resolver = _Resolver(site)
            resolver.resolve(site.expression.tree, {"output": Origin(step, ())})
            uses += resolver.uses.values()
    return uses


class _Resolver:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.uses: dict[ast.AST, Use] = {}

    def resolve(self, node: ast.AST, bound: Mapping[str, Origin]) -> Origin | None:
        match node:
            case ast.Name(id=name) if name in bound:
                return self._note(node, bound[name])
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node, bound)
            case ast.Call(func=ast.Name(id=name), args=[first, *rest]):
                return self._call(
                    name,
                    self.resolve(first, bound),
                    [*rest, *(k.value for k in node.keywords)],
                    bound,
                )
            case ast.Subscript(value=container, slice=ast.Slice()):
                return self.resolve(container, bound)
        if read := key_read(node):
            assert isinstance(node, ast.expr)
            return self._key(node, *read, bound)
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            children[0] = node.func.value
        for child in children:
            self.resolve(child, bound)
        return None

    def _key(
        self, node: ast.expr, container: ast.expr, key: str | int, bound: Mapping[str, Origin]
    ) -> Origin | None:
        if isinstance(container, ast.Name) and container.id == "steps":
            return self._note(node, Origin(str(key), ()))
        for default in node.args[1:] if isinstance(node, ast.Call) else ():
            self.resolve(default, bound)
        origin = self.resolve(container, bound)
        self._is_entered(container)
        return origin and self._note(node, origin.then(EACH if isinstance(key, int) else key))

    def _call(
        self, name: str, first: Origin | None, rest: list[ast.expr], bound: Mapping[str, Origin]
    ) -> Origin | None:
        for argument in rest:
            if first and isinstance(argument, ast.Lambda) and argument.args.args:
                self.resolve(argument.body, {**bound, argument.args.args[0].arg: first.then(EACH)})
            else:
                self.resolve(argument, bound)
        if first and name in ("min", "max") and all(isinstance(one, ast.Lambda) for one in rest):
            return first.then(EACH)
        return first if name in _KEEPS_ITEMS or name == "first" else None

    def _comprehension(
        self,
        node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp,
        bound: Mapping[str, Origin],
    ) -> Origin | None:
        inner = dict(bound)
        for clause in node.generators:
            origin = self.resolve(clause.iter, inner)
            for target in ast.walk(clause.target):
                inner.pop(getattr(target, "id", ""), None)
            if origin and isinstance(clause.target, ast.Name):
                inner[clause.target.id] = origin.then(EACH)
                self._is_entered(clause.iter)
            for condition in clause.ifs:
                self.resolve(condition, inner)
        made = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        origin, *_ = [self.resolve(part, inner) for part in made]
        is_filter = origin and origin.path[-1:] == (EACH,) and not isinstance(node, ast.DictComp)
        return Origin(origin.producer, origin.path[:-1]) if origin and is_filter else None

    def _note(self, node: ast.expr, origin: Origin) -> Origin:
        self.uses[node] = Use(self._site, node, origin)
        return origin

    def _is_entered(self, node: ast.AST) -> None:
        if node in self.uses:
            self.uses[node].is_whole = False


def produced(
    scene: Scene, producer: str | None, cases: frozenset[int], is_raw: bool = False
) -> list[Json]:
    """The producer's values in these cases, those that missed its checks included."""
    if producer is None:
        return [one.names["inputs"] for one in scene.rounds_in(None) if one.case in cases]
    values = []
    reshape = scene.steps[producer].step.reshape
    for round_, execution in scene.executions(producer, cases):
        answer = answer_of(execution)
        if answer is NoValue.UNKNOWN:
            continue
        if is_raw:
            values.append(answer)
            continue
        try:
            if reshape is not None and not execution.has_value:
                answer = compile_template(reshape).render(round_.names | {"output": answer})
        except (ExpressionError, Skipped):
            continue
        values.append(execution.value if execution.has_value else answer)
    return values
