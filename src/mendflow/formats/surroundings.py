"""Finds what is at hand for a workflow by reading files and variables. Nothing is run."""

import ast
import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from mendflow.engine.secrets import PREFIX
from mendflow.formats.library_folder import find_file
from mendflow.formats.text_file import read_text
from mendflow.formats.workflow_file import read_workflow
from mendflow.model import limits
from mendflow.model.base import BadInputError
from mendflow.model.settings import Settings
from mendflow.model.validation import AtHand
from mendflow.model.workflow import Workflow

# litellm knows all this, but takes seconds to import. A miss here only costs a warning.
_PROVIDER_OF_FAMILY = {"claude": "anthropic", "gemini": "gemini", "command": "cohere"}
_ODD_VARIABLES = {
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK"),
    "vertex_ai": ("GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_PROJECT"),
    "gemini": ("GOOGLE_API_KEY",),
    "together_ai": ("TOGETHERAI_API_KEY",),
}


def survey(settings: Settings, folders: Sequence[Path]) -> AtHand:
    """`folders` are where called workflows are looked for, in order."""
    secrets = (name for name in os.environ if name.startswith(PREFIX))
    seen: set[Path] = set()
    return AtHand(
        tools={name for path in settings.tools for name in _tools_in(path, seen)},
        mcp_servers=settings.mcp.keys(),
        secrets={name.removeprefix(PREFIX) for name in secrets},
        collections={path.stem for path in (settings.data / "collections").glob("*.json")},
        has_model=lambda name: name in settings.models or _has_key_for(name),
        find_workflow=cache(partial(_find_workflow, folders)),
    )


def _has_key_for(model: str) -> bool:
    provider, slash, _ = model.partition("/")
    if not slash:
        provider = _PROVIDER_OF_FAMILY.get(model.partition("-")[0], "openai")
    usual = (f"{provider.upper()}_{suffix}" for suffix in ("API_KEY", "API_BASE", "BASE_URL"))
    variables = (*usual, *_ODD_VARIABLES.get(provider, ()))
    return provider.startswith("ollama") or any(map(os.environ.get, variables))


def _find_workflow(folders: Sequence[Path], name: str) -> Workflow | None:
    file = find_file(folders, name)
    try:
        return read_workflow(file) if file else None
    except BadInputError:
        return None


def _tools_in(path: Path, seen: set[Path]) -> Iterator[str]:
    """The functions marked as tools in a file, and in the files beside it that it imports from."""
    if path in seen:
        return
    seen.add(path)
    try:
        tree = ast.parse(read_text(path, limits.WORKFLOW_BYTES))
    except (SyntaxError, ValueError) as error:
        raise BadInputError(f"{path}: not valid Python: {error}; correct it") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from (_name_by(mark, node.name) for mark in filter(_is_tool, node.decorator_list))
        elif isinstance(node, ast.Call) and _is_tool(node) and node.args:
            yield _name_by(node, ast.unparse(node.args[0]).rpartition(".")[2])
        elif isinstance(node, ast.ImportFrom) and node.module:
            sibling = path.parent / f"{node.module.replace('.', '/')}.py"
            if sibling.is_file():
                yield from _tools_in(sibling, seen)


def _is_tool(mark: ast.expr) -> bool:
    return ast.unparse(mark.func if isinstance(mark, ast.Call) else mark).split(".")[-1] == "tool"


def _name_by(mark: ast.expr, default: str) -> str:
    for option in mark.keywords if isinstance(mark, ast.Call) else ():
        if option.arg == "name" and isinstance(option.value, ast.Constant):
            return str(option.value.value or default)
    return default
