"""Coze's JavaScript nodes are TypeScript. Erasing the types keeps every line in its place."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from mendflow.formats.platforms.script_syntax import syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

_ONLY_TYPES = frozenset(
    {
        *("type_annotation", "type_parameters", "type_arguments", "type_predicate_annotation"),
        *("asserts_annotation", "interface_declaration", "type_alias_declaration"),
        *("ambient_declaration", "function_signature", "implements_clause", "index_signature"),
        *("accessibility_modifier", "override_modifier", "readonly"),
    }
)
_TYPE_FOLLOWS = frozenset({"as_expression", "satisfies_expression", "non_null_expression"})
_MARKED = frozenset({"optional_parameter", "public_field_definition", "variable_declarator"})
_LACKING = {
    "import_statement": "imports a package",
    "enum_declaration": "declares an enum",
    "internal_module": "declares a namespace",
    "abstract_class_declaration": "declares an abstract class",
}
_UNDEFINED = {b"require": "imports a package", b"fetch": "calls `fetch`"}


class Erased(NamedTuple):
    code: str
    lacks: list[str]
    """What it does that a `javascript` step cannot."""


def without_types(code: str) -> Erased:
    source = code.encode(errors="replace")
    kept, end, lacks = [], 0, list[str]()
    for start, stop in sorted(_erasable(syntax_tree(code), lacks)):
        kept += [source[end:start], b"\n" * source.count(b"\n", start, stop)]
        end = stop
    return Erased(b"".join([*kept, source[end:]]).decode(), sorted(set(lacks)))


def _erasable(root: "Node", lacks: list[str]) -> Iterator[tuple[int, int]]:
    pending = [root]
    while pending:
        node = pending.pop()
        children = node.children
        if node.type in _LACKING:
            lacks.append(_LACKING[node.type])
        elif node.type == "call_expression" and children[0].type == "identifier":
            lacks += filter(None, [_UNDEFINED.get(children[0].text or b"")])
        if node.type in _ONLY_TYPES:
            yield node.start_byte, node.end_byte
        elif node.type in _TYPE_FOLLOWS:
            yield children[0].end_byte, node.end_byte
            pending.append(children[0])
        elif node.type == "export_statement" and (inner := node.child_by_field_name("declaration")):
            yield node.start_byte, inner.start_byte
            pending.append(inner)
        else:
            marks = [one for one in children if node.type in _MARKED and one.type in ("?", "!")]
            yield from ((one.start_byte, one.end_byte) for one in marks)
            pending += children
