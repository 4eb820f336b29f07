"""Slips that span more than a token, in an expression or in Python code."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from mendflow.repair.generators.tokens import Change
from mendflow.repair.syntax import Source

_WRAPS: Mapping[str, Mapping[str, float]] = {
    "number": {
        "§ + 1": 1.7, "§ - 1": 1.7, "round(§, 2)": 1.5, "round(§, 1)": 1.8, "round(§)": 1.8,
        "int(§)": 1.9, "§ / 100": 1.8, "§ * 100": 1.8, "§ / 1000": 2.1, "§ * 1000": 2.1,
        "§ / 1024": 2.3, "(§ - 32) * 5 / 9": 2.4, "§ * 9 / 5 + 32": 2.4,
        "§ / 60": 2.2, "§ * 60": 2.2, "1 - §": 2.0, "1 + §": 2.0, "-§": 2.2, "str(§)": 1.5,
    },
    "str": {
        "§.strip()": 1.5, "§.strip().lower()": 1.55, "§.strip().upper()": 1.6, "float(§)": 1.5,
        "int(§)": 1.85, "§.title()": 2.0, "[§]": 2.0, "len(§)": 2.4,
    },
    "list": {
        "len(§)": 1.7, "§[0]": 1.7, "§[-1]": 1.9, "sum(§)": 1.8, "sorted(§)": 1.8, "§[::-1]": 2.0,
        "sorted(set(§))": 2.1, "list(dict.fromkeys(§))": 2.2, "', '.join(§)": 2.0, "§[1:]": 2.3,
        "[one for one in § if one is not None]": 1.8, "[one for part in § for one in part]": 2.2,
    },
    "dict": {"list(§.values())": 2.0, "[§]": 2.0},
    "bool": {"not §": 1.3},
}  # fmt: skip
_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.ListComp)
_LEFT_OUT = 2.3


@dataclass
class Hints:
    kinds: Callable[[ast.expr], set[str]]
    """What a node is known, or likely, to evaluate to."""
    terms: Mapping[str, float]
    """Numbers in sight that may have been left out, with what each adds to the cost."""
    tests: Mapping[str, float]
    """Likewise, conditions."""
    members: Mapping[str, float]
    """Likewise, the texts of a list."""


def tree_changes(source: Source, hints: Hints) -> Iterator[Change]:
    for node in ast.walk(source.tree):
        if not isinstance(node, ast.expr) or not _is_value(node, source):
            continue
        for tactic, found in (
            ("rearrange an expression", _rearranged(node, source)),
            ("convert a value", _wrapped(node, source, hints)),
            ("change a list", _relisted(node, source, hints)),
            ("add a term", _completed(node, source, hints)),
        ):
            for new, cost in found:
                yield Change(
                    source.replaced({node: new}), f"write {new} for {source.of(node)}", tactic, cost
                )


def _is_value(node: ast.expr, source: Source) -> bool:
    parent = source.parents.get(node)
    is_callee = isinstance(parent, ast.Call) and parent.func is node
    is_namespace = isinstance(node, ast.Name) and node.id in ("steps", "inputs", "errors")
    is_target = isinstance(getattr(node, "ctx", None), ast.Store)
    while parent and not isinstance(parent, ast.JoinedStr):
        parent = source.parents.get(parent)
    # Python 3.11 does not say where the parts of an f-string stand.
    return not (is_callee or is_namespace or is_target or parent)


def _rearranged(node: ast.expr, source: Source) -> Iterator[tuple[str, float]]:
    def exchanged(one: ast.expr, other: ast.expr) -> str:
        (start, end), (a, b), (c, d) = map(
            source.span, (node, *sorted((one, other), key=source.span))
        )
        first, second = sorted((one, other), key=source.span)
        text = source.text
        return text[start:a] + source.atom(second) + text[b:c] + source.atom(first) + text[d:end]

    match node:
        case ast.BinOp(left=left, op=operator, right=right):
            if not isinstance(operator, ast.Mult):
                yield exchanged(left, right), 1.3
            yield from (
                (source.of(kept), 1.9)
                for kept in (left, right)
                if not isinstance(kept, ast.Constant)
            )
            yield from _regrouped(node, source)
        case ast.BoolOp(values=values):
            word = " and " if isinstance(node.op, ast.And) else " or "
            for dropped in values:
                yield (
                    word.join(
                        source.atom(v) if isinstance(v, ast.BoolOp | ast.IfExp) else source.of(v)
                        for v in values
                        if v is not dropped
                    ),
                    1.9,
                )
            yield from _regrouped(node, source)
        case ast.Dict(keys=[None, None, *_], values=[first, second, *_]):
            yield exchanged(first, second), 1.2
        case ast.IfExp(body=body, orelse=orelse):
            yield exchanged(body, orelse), 1.2
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
            yield exchanged(left, right), 1.5
        case ast.Call():
            yield from _other_calls(node, source, exchanged)
        case ast.Subscript(value=value, slice=ast.Slice()):
            yield source.of(value), 1.7


def _other_calls(
    node: ast.Call, source: Source, exchanged: Callable[[ast.expr, ast.expr], str]
) -> Iterator[tuple[str, float]]:
    name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
    opening = source.of(node)[:-1].rstrip().rstrip(",")
    for one, other in zip(node.args, node.args[1:], strict=False):
        yield exchanged(one, other), 1.5
    if isinstance(node.func, ast.Attribute):
        yield source.of(node.func.value), 1.8
    elif node.args and not isinstance(node.args[0], ast.GeneratorExp):
        yield source.of(node.args[0]), 1.8
    if name in ("sorted", "sort") and all(one.arg != "reverse" for one in node.keywords):
        yield f"{opening}{'' if opening.endswith('(') else ', '}reverse=True)", 1.3
    if name in ("round", "int") and len(node.args) == 1:
        yield from ((f"round({source.of(node.args[0])}, {digits})", 1.5) for digits in (2, 1))
    if name == "enumerate" and len(node.args) == 1:
        yield f"{opening}, 1)", 1.6


def _regrouped(node: ast.BinOp | ast.BoolOp, source: Source) -> Iterator[tuple[str, float]]:
    """Brackets were left out, or put in the wrong place."""

    def halves(one: ast.AST) -> tuple[ast.expr, str, ast.expr] | None:
        if isinstance(one, ast.BinOp):
            left, right = one.left, one.right
        elif isinstance(one, ast.BoolOp) and len(one.values) == 2:
            left, right = one.values
        else:
            return None
        return left, source.text[source.span(left)[1] : source.span(right)[0]].strip("() \n"), right

    if outer := halves(node):
        left, sign, right = outer
        if inner := halves(left):
            a, b = source.atom(inner[0]), source.atom(inner[2])
            yield f"{a} {inner[1]} ({b} {sign} {source.atom(right)})", 1.5
        if inner := halves(right):
            a, b = source.atom(inner[0]), source.atom(inner[2])
            yield f"({source.atom(left)} {sign} {a}) {inner[1]} {b}", 1.5


def _relisted(node: ast.expr, source: Source, hints: Hints) -> Iterator[tuple[str, float]]:
    """A list that is tested for membership lacks a member, or has one too many."""
    match node:
        case ast.Compare(
            left=left,
            ops=[ast.Eq() | ast.NotEq() as sign],
            comparators=[ast.Constant(value=str(old))],
        ):
            # A text that no case has may be how the value was spelt before.
            test = f"{source.of(left)} {'in' if isinstance(sign, ast.Eq) else 'not in'}"
            for word, cost in hints.members.items():
                if word != old:
                    yield f"{test} {[old, word]}", 1.45 + 0.4 * (old in hints.members) + cost / 2
    if isinstance(node, ast.List | ast.Tuple | ast.Set) and isinstance(
        source.parents.get(node), ast.Compare
    ):
        texts = list(map(source.of, node.elts))
        for word, cost in hints.members.items():
            yield f"[{', '.join([*texts, repr(word)])}]", 1.6 + cost
        for dropped in texts if len(texts) > 1 else ():
            yield f"[{', '.join(one for one in texts if one != dropped)}]", 1.7


def _wrapped(node: ast.expr, source: Source, hints: Hints) -> Iterator[tuple[str, float]]:
    parent = source.parents.get(node)
    if isinstance(parent, ast.Attribute) and not isinstance(source.parents.get(parent), ast.Call):
        return
    if _is_test(node, parent) and not isinstance(node, ast.Compare | ast.UnaryOp | ast.Constant):
        yield f"not {source.atom(node)}", 1.2
    for kind in sorted(hints.kinds(node)) if isinstance(node, _VALUES) else ():
        for template, cost in _WRAPS.get(kind, {}).items():
            is_argument = "(§" in template and "(§." not in template
            yield template.replace("§", source.of(node) if is_argument else source.atom(node)), cost


def _is_test(node: ast.expr, parent: ast.AST | None) -> bool:
    if isinstance(parent, ast.comprehension):
        return node in parent.ifs
    return (
        isinstance(node, ast.BoolOp | ast.Compare)
        or isinstance(parent, ast.BoolOp)
        or getattr(parent, "test", None) is node
    )


def _completed(node: ast.expr, source: Source, hints: Hints) -> Iterator[tuple[str, float]]:
    parent, text = source.parents.get(node), source.of(node)
    is_whole = parent is None or isinstance(
        parent,
        ast.Return
        | ast.Assign
        | ast.AugAssign
        | ast.Dict
        | ast.GeneratorExp
        | ast.ListComp
        | ast.Call
        | ast.Compare,
    )
    if isinstance(node, _VALUES) and "number" in hints.kinds(node):
        for term, cost in hints.terms.items():
            for sign in "+-*/":
                left = text if sign in "+-" and isinstance(node, ast.BinOp) else source.atom(node)
                yield (
                    f"{left} {sign} {term}",
                    _LEFT_OUT + cost + 0.2 * (not is_whole) + 0.2 * (sign == "/"),
                )
    if (_is_test(node, parent) or "bool" in hints.kinds(node)) and not isinstance(
        parent, ast.BoolOp
    ):
        left = source.atom(node) if isinstance(node, ast.BoolOp | ast.IfExp) else text
        for test, cost in hints.tests.items():
            yield from ((f"{left} {word} {test}", _LEFT_OUT + cost) for word in ("and", "or"))


def statement_changes(source: Source) -> Iterator[Change]:
    """A statement too many, in the wrong block or in the wrong order."""
    lines = source.text.split("\n")

    def written(first: int, last: int, new: list[str], what: str, cost: float) -> Change:
        text = "\n".join([*lines[: first - 1], *new, *lines[last:]])
        return Change(text, f"{what} `{lines[first - 1].strip()}`", "move a statement", cost)

    for holder in ast.walk(source.tree):
        body = getattr(holder, "body", None)
        if not isinstance(body, list) or isinstance(holder, ast.Module):
            continue
        for before, statement in zip([None, *body], body, strict=False):
            first, last = statement.lineno, statement.end_lineno or statement.lineno
            own = lines[first - 1 : last]
            if before is None and len(body) == 1:
                continue
            if not isinstance(
                statement, ast.Raise | ast.Assert | ast.Return
            ) and "raise" not in "".join(own):
                yield written(first, last, [], "remove", 2.0)
            if statement is body[-1] and not isinstance(holder, ast.FunctionDef):
                step = statement.col_offset - getattr(holder, "col_offset", 0)
                yield written(
                    first, last, [line[step:] for line in own], "move out of its block", 1.4
                )
            if isinstance(before, ast.For | ast.While | ast.If):
                margin = " " * (before.body[0].col_offset - before.col_offset)
                yield written(
                    first, last, [margin + line for line in own], "move into the block", 1.6
                )
            if before:
                earlier = lines[before.lineno - 1 : first - 1]
                yield written(before.lineno, last, own + earlier, "do later", 1.9)
