"""Parses the Python of a platform's code node, without running any."""

import ast
import sys
import warnings

_OUTSIDE_MODULES = {"socket", "http", "subprocess", "smtplib", "urllib.request", "http.client"}


def python_tree(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def foreign_imports(source: str) -> list[str]:
    """The modules that some Python imports, and that the sandbox lacks."""
    names = []
    for node in ast.walk(tree) if (tree := python_tree(source)) else ():
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return [
        name
        for name in dict.fromkeys(names)
        if name in _OUTSIDE_MODULES or name.partition(".")[0] not in sys.stdlib_module_names
    ]
