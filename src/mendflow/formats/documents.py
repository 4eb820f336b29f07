"""Reads a folder of documents into passages, the pieces that a search returns."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mendflow.formats.document_blocks import FILE_BYTES, READERS, Block, UnreadableError
from mendflow.model.base import BadInputError
from mendflow.model.limits import MIB

# About what a small embedding model reads of English.
PASSAGE_CHARACTERS = 1_000
HEADING_CHARACTERS = 300
FOLDER_FILES = 100_000
FOLDER_CHARACTERS = 100_000_000

# Where to cut a long paragraph, best first: after a sentence's line, a line, a sentence, a word.
_CUTS = [re.compile(f"(?s).*{end}") for end in (r"[.!?]\n", r"\n", r"(?:[.!?]\s|[。！？])", r"\s")]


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
        except (UnreadableError, OSError) as error:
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
        raise UnreadableError(f"{file.suffix} is not a type of document that can be read")
    if not file.is_file():
        raise UnreadableError("it is a broken link, or not an ordinary file")
    if file.is_symlink() and not file.resolve().is_relative_to(folder.resolve()):
        raise UnreadableError("it is a link that leaves the folder")
    if file.stat().st_size > FILE_BYTES:
        raise UnreadableError(f"it is over the limit of {FILE_BYTES // MIB} MiB; split it")
    texts = list(split_passages(reader(file.read_bytes())))
    if not texts:
        raise UnreadableError("it holds no text")
    return texts


def split_passages(blocks: Iterable[Block]) -> Iterator[str]:
    """Whole paragraphs of one section, as many as fit, under the headings that lead to it."""
    for headings, paragraphs in _sections(blocks):
        title = " > ".join(headings)
        if len(title) > HEADING_CHARACTERS:
            paragraphs = [headings[-1], *paragraphs]
            title = ""
        body = ""
        for piece in (piece for paragraph in paragraphs for piece in _pieces(paragraph)):
            if body and len(body) + 2 + len(piece) > PASSAGE_CHARACTERS:
                yield _joined(title, body)
                body = ""
            body = _joined(body, piece)
        yield _joined(title, body)


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[list[str], list[str]]]:
    trail: list[Block] = []
    paragraphs: list[str] = []
    for block in blocks:
        if not block.text.strip():
            continue
        if not block.level:
            paragraphs.append(block.text)
            continue
        # An empty section counts only if no subsection will carry its heading.
        if paragraphs or (trail and trail[-1].level >= block.level and trail[-1] != block):
            yield [heading.text for heading in trail], paragraphs
        trail = [*(heading for heading in trail if heading.level < block.level), block]
        paragraphs = []
    if trail or paragraphs:
        yield [heading.text for heading in trail], paragraphs


def _pieces(paragraph: str) -> Iterator[str]:
    start = 0
    while start < len(paragraph):
        end = start + PASSAGE_CHARACTERS
        if end < len(paragraph):
            cuts = (cut.match(paragraph, start + PASSAGE_CHARACTERS // 3, end) for cut in _CUTS)
            end = next((found.end() for found in cuts if found), end)
        if piece := paragraph[start:end].strip():
            yield piece
        start = end


def _joined(first: str, second: str) -> str:
    return f"{first}\n\n{second}" if first and second else first or second
