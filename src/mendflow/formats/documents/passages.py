"""Splits a document into passages, the pieces that a search returns."""

import re
from collections.abc import Iterable, Iterator

from mendflow.formats.documents.blocks import Block

# About what a small embedding model reads of English.
PASSAGE_CHARACTERS = 1_000
HEADING_CHARACTERS = 300
# Where to cut a long paragraph, best first: after a sentence's line, a line, a sentence, a word.
_CUTS = [re.compile(f"(?s).*{end}") for end in (r"[.!?]\n", r"\n", r"(?:[.!?]\s|[。！？])", r"\s")]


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
