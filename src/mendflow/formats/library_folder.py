"""A folder of workflow files, in which `call` and the planner find each by its name."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import BadInputError
from mendflow.model.workflow import Workflow

SUFFIXES = (".yaml", ".yml", ".json")
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,127}")


class LibraryFolder(NamedTuple):
    workflows: dict[str, Workflow]
    """By the name that `call` finds each under, which is its file's."""
    left_out: list[str]
    """For each file that cannot be used, why not."""


def is_callable_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def find_file(folders: Sequence[Path], name: str) -> Path | None:
    """The file that `call` finds under this name, in the first folder that has one."""
    files = (folder / f"{name}{suffix}" for folder in folders for suffix in SUFFIXES)
    return next(filter(Path.is_file, files), None)


def read_library(folder: Path) -> LibraryFolder:
    """One broken file does not keep the others from being used."""
    try:
        files = [file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES]
    except OSError as error:
        raise BadInputError(
            f"{folder}: {error.strerror}; give a folder of workflow files"
        ) from None
    library = LibraryFolder({}, [])
    for file in sorted(files, key=lambda one: (one.stem, SUFFIXES.index(one.suffix.lower()))):
        if file.stem in library.workflows or file.name.startswith("."):
            continue
        try:
            workflow = read_workflow(file)
            if not is_callable_name(file.stem) or file.suffix not in SUFFIXES:
                raise BadInputError(f"{file}: `call` cannot find it; name it {workflow.name}.yaml")
        except BadInputError as error:
            library.left_out.append(str(error))
        else:
            library.workflows[file.stem] = workflow.model_copy(update={"name": file.stem})
    return library
