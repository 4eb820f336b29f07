"""Reads each type of document into its headings and paragraphs."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from html.parser import HTMLParser
from typing import NamedTuple
from xml.etree import ElementTree

from mendflow.model.limits import MIB

FILE_BYTES = 64 * MIB
_NOT_TEXT = "it is binary, or text that must be saved as UTF-8"


class Block(NamedTuple):
    text: str
    level: int = 0
    """From 1 for a heading; 0 for a paragraph."""


class LeftOutError(Exception):
    """Says why a file is left out."""


def _decode(data: bytes) -> str:
    if b"\0" in data:
        raise LeftOutError(_NOT_TEXT)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LeftOutError(_NOT_TEXT) from None
    return "\n".join(line.rstrip() for line in text.splitlines())


def _plain(data: bytes) -> Iterator[Block]:
    return map(Block, re.split(r"\n{2,}", _decode(data)))


_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_RULE = re.compile(r"([-=~^*+#\"'])\1{2,}")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


def _marked_up(data: bytes, *, markdown: bool) -> Iterator[Block]:
    """Both Markdown and reStructuredText underline headings; the first style met ranks highest."""
    styles = ["=", "-"] if markdown else []
    lines: list[str] = []
    fence = ""
    for line in _decode(data).split("\n"):
        if fence:
            lines.append(line)
            fence = "" if line.lstrip().startswith(fence) else fence
        elif markdown and (opened := _FENCE.match(line)):
            lines.append(line)
            fence = opened[1]
        elif markdown and (heading := _HASHES.match(line)):
            yield Block("\n".join(lines))
            yield Block(heading[2].removesuffix(f" {heading[1]}"), len(heading[1]))
            lines = []
        elif _RULE.fullmatch(line) and len(lines) == 1:
            styles += [] if line[0] in styles else [line[0]]
            yield Block(lines.pop().strip(), styles.index(line[0]) + 1)
        elif not line or _RULE.fullmatch(line):
            yield Block("\n".join(lines))
            lines = []
        else:
            lines.append(line)
    yield Block("\n".join(lines))


def _table(data: bytes) -> Iterator[Block]:
    """The header, with any title above it, heads every passage."""
    rows = [row for row in _decode(data).split("\n") if row.strip(",;|\t ")]
    wide = (n for n, row in enumerate(rows[:5], 1) if re.search(r"[,;|\t]", row.strip(",;|\t ")))
    header = next(wide, 0)
    yield Block("\n".join(rows[:header]), 1)
    yield Block("\n".join(rows[header:]))


_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[01])[0-9a-fA-F]{4})+")


def _json(data: bytes) -> Iterator[Block]:
    """Many programs write all but ASCII as escapes, which no query would match."""

    def unescape(found: re.Match[str]) -> str:
        if found[0] == "\\\\":
            return found[0]
        return bytes.fromhex(found[0].replace("\\u", "")).decode("utf-16-be", "replace")

    yield Block(_ESCAPES.sub(unescape, _decode(data)))


class _Html(HTMLParser):
    _UNSEEN = ("script", "style", "template", "noscript", "svg", "nav")
    _BREAKS = re.compile(
        "h[1-6]|title|p|div|li|tr|dt|dd|pre|table|[uo]l|hr|blockquote|section|article|header"
        "|footer|main|aside|body|figcaption|caption|summary"
    )

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self._pieces: list[str] = []
        self._tag = ""
        self._unseen = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._UNSEEN:
            self._unseen += 1
        elif tag in ("br", "td", "th"):
            self._pieces.append("\n" if tag == "br" else " | " * any(map(str.strip, self._pieces)))
        elif self._BREAKS.fullmatch(tag):
            self.end_block()
            self._tag = tag

    def handle_endtag(self, tag: str) -> None:
        if tag in self._UNSEEN:
            self._unseen = max(0, self._unseen - 1)
        elif self._BREAKS.fullmatch(tag):
            self.end_block()

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._pieces.append(data)

    def end_block(self) -> None:
        text = "".join(self._pieces)
        level = int(self._tag[1]) if self._tag[1:].isdigit() else int(self._tag == "title")
        self.blocks.append(Block(text if self._tag == "pre" else " ".join(text.split()), level))
        self._pieces, self._tag = [], ""


def _html(data: bytes) -> Iterator[Block]:
    parser = _Html()
    parser.feed(_decode(data))
    parser.close()
    parser.end_block()
    return iter(parser.blocks)


def _pdf(data: bytes) -> Iterator[Block]:
    from pypdf import PdfReader

    try:
        pages = [page.extract_text() for page in PdfReader(io.BytesIO(data)).pages]
    except Exception as error:  # A damaged file raises errors of every kind.
        raise LeftOutError(f"it is a damaged or locked PDF ({error})") from None
    return (Block(page.encode(errors="replace").decode()) for page in pages)


_WORD_SPACES = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def _docx(data: bytes) -> Iterator[Block]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if archive.getinfo("word/document.xml").file_size > FILE_BYTES:
                raise ValueError(f"it unpacks to more than {FILE_BYTES // MIB} MiB")
            document = ElementTree.fromstring(archive.read("word/document.xml"))
    except Exception as error:
        raise LeftOutError(f"it cannot be read as a Word document ({error})") from None
    for paragraph in document.iterfind(".//{*}p"):
        style = paragraph.find("{*}pPr/{*}pStyle")
        heading = re.fullmatch(
            r"Heading(\d)", "" if style is None else "".join(style.attrib.values())
        )
        parts = ((part.tag.rpartition("}")[2], part) for part in paragraph.iterfind(".//{*}r/*"))
        text = "".join(
            part.text or "" if tag == "t" else _WORD_SPACES.get(tag, "") for tag, part in parts
        )
        yield Block(text, int(heading[1]) if heading else 0)


READERS: Mapping[str, Callable[[bytes], Iterator[Block]]] = {
    **dict.fromkeys(("", ".txt", ".text", ".yaml", ".yml"), _plain),
    **dict.fromkeys((".md", ".markdown", ".mdx"), lambda data: _marked_up(data, markdown=True)),
    ".rst": lambda data: _marked_up(data, markdown=False),
    **dict.fromkeys((".html", ".htm"), _html),
    **dict.fromkeys((".csv", ".tsv"), _table),
    **dict.fromkeys((".json", ".jsonl"), _json),
    ".pdf": _pdf,
    ".docx": _docx,
}
