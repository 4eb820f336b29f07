"""What writing back has in common: each edited value goes to the platform's writer in turn."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

from mendflow.formats.platforms.changes import changes_between
from mendflow.formats.platforms.conversion import MISSHAPEN, Conversion, InexpressibleError, Refusal
from mendflow.model.base import Json
from mendflow.model.expressions import split_text
from mendflow.model.patch import changed_leaves
from mendflow.model.problems import KeyPath, dotted

T = TypeVar("T")


class Leaf(NamedTuple):
    """One edited value. `...` stands for one that is not there."""

    step: str | None
    """None outside the steps, where `path` begins with `inputs` or `outputs`."""
    path: KeyPath
    old: Json
    new: Json


def edit_each(
    conversion: Conversion, edited: dict[str, Json], title: str, write: Callable[[Leaf], None]
) -> None:
    """`write` raises ValueError for what it cannot express. All refusals are raised together."""
    changes = changes_between(conversion.workflow, edited)
    why = "only the settings of nodes go back; {} this node in " + title
    refusals = [Refusal(f"steps.{one.id}", why.format("add")) for one in changes.inserted]
    refusals += [Refusal(f"steps.{one.id}", why.format("remove")) for one in changes.removed]
    for leaf in _leaves(conversion.workflow, edited):
        try:
            write(leaf)
        except MISSHAPEN as error:
            said = str(error) if type(error) is ValueError else ""
            place = dotted(("steps", leaf.step, *leaf.path) if leaf.step else leaf.path)
            refusals.append(Refusal(place, said or f"{title} has no setting for this"))
    if refusals:
        raise InexpressibleError(*refusals)


def _leaves(before: dict[str, Json], after: dict[str, Json]) -> Iterator[Leaf]:
    for change in changes_between(before, after).edited:
        for name in change.fields:
            old, new = ((step or {}).get(name, ...) for step in (change.before, change.after))
            found = list(changed_leaves(old, new, (name,))) or [((name,), old, new)]
            yield from (Leaf(change.id, *one) for one in found)
    for name in ("inputs", "outputs"):
        found = list(changed_leaves(before.get(name, {}), after.get(name, {}), (name,)))
        yield from (Leaf(None, *one) for one in found)


def inside(code: str, before: str, after: str) -> str:
    """The author's own code, between the lines that the import put around it."""
    if not (code.startswith(before) and code.endswith(after)):
        raise ValueError("the lines around the author's own code were changed; put them back")
    return code[len(before) : len(code) - len(after)]


def canonical(source: str) -> str:
    """An expression without the white space, quotes and brackets that its writer chose."""
    return ast.unparse(ast.parse(source.strip(), mode="eval"))


def pieces_of(template: str, known: Callable[[ast.expr], T | None]) -> list[str | T]:
    """A text as constants and the platform's variables, which is all that most fields can hold."""

    def terms(tree: ast.expr) -> list[str | T]:
        if (variable := known(tree)) is not None:
            return [variable]
        match tree:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.BinOp(left, ast.Add(), right) if not any(map(_is_figure, (left, right))):
                return [*terms(left), *terms(right)]
        raise ValueError(
            f"`{ast.unparse(tree)[:60]}` is no variable that this node can read; "
            "compute it in a code node"
        )

    found = ([one] if isinstance(one, str) else terms(one.tree) for one in split_text(template))
    return [piece for some in found for piece in some]


def _is_figure(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Constant) and not isinstance(tree.value, str)


def tree_of(condition: Json) -> ast.expr:
    """Of a condition, or of a field that is one expression."""
    source = str(condition).strip().removeprefix("${{").removesuffix("}}")
    return ast.parse(source.strip(), mode="eval").body


def constants_in(tree: ast.expr) -> list[Json]:
    kinds = ast.Constant | ast.List | ast.UnaryOp
    found = []
    for node in (one for one in ast.walk(tree) if isinstance(one, kinds)):
        with suppress(ValueError):
            found.append(ast.literal_eval(node))
    return found


def clauses_of(tree: ast.expr, known: Mapping[str, T]) -> tuple[str, list[T]]:
    """A condition as `and` or `or`, and the known comparisons that it joins."""
    if not isinstance(tree, ast.BoolOp) or ast.unparse(tree) in known:
        tree = ast.BoolOp(ast.And(), [tree])
    clauses, rest = [], tree.values
    while rest:
        # One comparison may be several terms, as with its guard against null.
        runs = (rest[:length] for length in range(min(len(rest), 3), 0, -1))
        texts = (
            (len(run), ast.unparse(ast.BoolOp(tree.op, run) if run[1:] else run[0])) for run in runs
        )
        length, text = next((pair for pair in texts if pair[1] in known), (0, ""))
        if not length:
            raise ValueError(
                f"`{ast.unparse(rest[0])[:60]}` is no comparison that this node offers"
            )
        clauses.append(known[text])
        rest = rest[length:]
    return "or" if isinstance(tree.op, ast.Or) else "and", clauses
