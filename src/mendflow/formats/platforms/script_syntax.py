"""Parses JavaScript and TypeScript, without running any."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Parser


@cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_typescript

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_typescript.language_typescript()))


def syntax_tree(code: str) -> "Node":
    return _parser().parse(code.encode(errors="replace")).root_node
