"""Edits that change nothing. A real version holds more than its fault, so a diff is no giveaway."""

import ast
from collections.abc import Iterator
from typing import Any

from benchmarks.faults.injector.expressions import sources_in
from benchmarks.faults.injector.fault import Edit, Site
from benchmarks.faults.injector.slips import spliced

_MIRRORED: dict[type, Any] = {
    ast.Lt: ast.Gt,
    ast.LtE: ast.GtE,
    ast.Gt: ast.Lt,
    ast.GtE: ast.LtE,
}


def harmless_edits(site: Site) -> Iterator[Edit]:
    if site.kind in ("http", "tool"):
        yield (*site.place, "timeout"), 45
    if site.kind in ("llm", "agent"):
        yield (*site.place, "prompt"), f"Be careful and accurate.\n{site.step['prompt']}"
    for field, text, start, end in sources_in(site):
        source = text[start:end]
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.expr) and (same := _turned_round(node)):
                yield (*site.place, *field), text[:start] + spliced(source, node, same) + text[end:]


def _turned_round(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _MIRRORED:
            return ast.Compare(right, [_MIRRORED[type(op)]()], [left])
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return ast.BinOp(right, ast.Mult(), left)
    return None
