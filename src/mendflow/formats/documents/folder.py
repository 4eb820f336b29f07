"""Reads every document in a folder, and says which files it leaves out."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mendflow.formats.documents.blocks import FILE_BYTES, READERS, LeftOutError
from mendflow.formats.documents.passages import (
    split_passages,
)
from mendflow.model.base import BadInputError
from mendflow.model.limits import MIB

FOLDER_FILES = 100_000
FOLDER_CHARACTERS = 100_000_000


class Passage(NamedTuple):
    text: str
    source: str


def read_folder(folder: Path, progress: Callable[[str], None]) -> list[Passage]:
    """Every document under `folder`, in the order of their paths."""
    if not folder.is_dir():
        cause = "this is a file" if folder.exists() else "there is no such folder"
        raise BadInputError(f"{folder}: {cause}; name the folder that holds the documents")

    def source(path: Path) -> str:
        return os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace")

    def skip(path: Path, why: str) -> None:
        progress(f"skipped {source(path)}: {why}")

    files = _files(folder, skip)
    passages: list[Passage] = []
    characters = documents = 0
    for number, file in enumerate(files, 1):
        try:
            texts = _read(file, folder)
        except (LeftOutError, OSError) as error:
            skip(file, getattr(error, "strerror", None) or str(error))
            continue
        name = source(file)
        passages += [Passage(text, name) for text in texts]
        documents += 1
        characters += sum(map(len, texts))
        if characters > FOLDER_CHARACTERS:
            raise _too_large(folder, f"{FOLDER_CHARACTERS:,} characters")
        if number % 100 == 0:
            progress(f"read {number:,} of {len(files):,} files")
    if not passages:
        raise BadInputError(
            f"{folder}: there is no document with text in it; "
            f"the types that can be read are {' '.join(filter(None, READERS))}"
        )
    progress(f"read {len(passages):,} passage(s) from {documents:,} file(s)")
    return passages


def _files(folder: Path, skip: Callable[[Path, str], None]) -> list[Path]:
    def wanted(path: Path) -> bool:
        if path.name.startswith((".", "~$")):
            skip(path, "it is hidden")
        elif path.is_symlink() and path.is_dir():
            skip(path, "it is a link to a folder")
        else:
            return True
        return False

    def unlisted(error: OSError) -> None:
        skip(Path(error.filename), str(error.strerror))

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=unlisted):
        folders[:] = [name for name in sorted(folders) if wanted(Path(parent, name))]
        found += filter(wanted, (Path(parent, name) for name in sorted(names)))
        if len(found) > FOLDER_FILES:
            raise _too_large(folder, f"{FOLDER_FILES:,} files")
    return sorted(found)


def _too_large(folder: Path, limit: str) -> BadInputError:
    return BadInputError(
        f"{folder}: a collection holds at most {limit}; index its subfolders one by one"
    )


def _read(file: Path, folder: Path) -> list[str]:
    reader = READERS.get(file.suffix.lower())
    if reader is None:
        raise LeftOutError(f"{file.suffix} is not a type of document that can be read")
    if not file.is_file():
        raise LeftOutError("it is a broken link, or not an ordinary file")
    if file.is_symlink() and not file.resolve().is_relative_to(folder.resolve()):
        raise LeftOutError("it is a link that leaves the folder")
    if file.stat().st_size > FILE_BYTES:
        raise LeftOutError(f"it is over the limit of {FILE_BYTES // MIB} MiB; split it")
    texts = list(split_passages(reader(file.read_bytes())))
    if not texts:
        raise LeftOutError("it holds no text")
    return texts
