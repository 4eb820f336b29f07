"""Finds the tools in Python files."""

import hashlib
import importlib.util
import logging
import sys
import traceback
from collections.abc import Callable, Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from mendflow.adapters.tools.declaring import declaration_of
from mendflow.adapters.tools.functions import as_tool, place_of
from mendflow.engine.ports import Tool
from mendflow.model.base import BadInputError

logger = logging.getLogger(__name__)


def load_tools(
    paths: Iterable[Path | str], extra: Iterable[Callable[..., Any]] = ()
) -> dict[str, Tool]:
    """The marked functions that the files define or import, and the `extra` ones, by name."""
    functions = [function for path in paths for function in _marked_functions(Path(path))]
    tools: dict[str, Tool] = {}
    owners: dict[str, Callable[..., Any]] = {}
    for function in [*functions, *extra]:
        tool = as_tool(function)
        if (first := owners.setdefault(tool.name, function)) != function:
            raise BadInputError(
                f"{place_of(function)}: there is already a tool {tool.name!r}, at "
                f'{place_of(first)}; rename one, or give it @mendflow.tool(name="...")'
            )
        tools[tool.name] = tool
    return tools


def _marked_functions(path: Path) -> list[Callable[..., Any]]:
    if not path.is_file():
        cause = "this is a folder" if path.is_dir() else "there is no such file"
        raise BadInputError(f"{path}: {cause}; `tools` and --tools name Python files")
    found = [value for value in vars(import_file(path)).values() if declaration_of(value)]
    if not found:
        logger.warning("%s has no tools; mark its functions with @mendflow.tool", path)
    return found


def import_file(path: Path) -> ModuleType:
    file = path.resolve()
    # Last, so that a sibling called queue.py or http.py cannot replace what mendflow imports.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    importlib.invalidate_caches()
    name = _module_name(file)
    if name in sys.modules:
        return sys.modules[name]
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise BadInputError(_import_problem(file, error)) from None
    return module


def _module_name(file: Path) -> str:
    """The name under which siblings import the file, so that it runs once; if taken, another."""
    if file.stem in sys.modules:
        found = getattr(sys.modules[file.stem], "__file__", None)
    else:
        spec = importlib.util.find_spec(file.stem) if file.stem.isidentifier() else None
        found = spec.origin if spec else None
    if found and Path(found).resolve() == file:
        return file.stem
    return f"mendflow_tools_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"


def _import_problem(file: Path, error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}:{error.lineno}: this is not valid Python: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == file.parent]
    place = f"{own[-1].filename}:{own[-1].lineno}" if own else str(file)
    fix = "; install it where mendflow is installed" if type(error) is ModuleNotFoundError else ""
    return f"{place}: importing the tools raised {type(error).__name__}: {error}{fix}"
