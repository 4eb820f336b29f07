"""Applies a patch to a workflow's text, and leaves alone every character that it need not touch.

The patch is applied to the data; the text is then walked beside the old and the new data, and only
the values that differ are written anew.
"""

import json
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher, unified_diff
from itertools import pairwise
from typing import NamedTuple

import yaml
from pydantic_core import to_json

from mendflow.formats.yaml_builder import UnreadableError
from mendflow.formats.yaml_document import read_document
from mendflow.formats.yaml_positions import Entry, Span, read_spans
from mendflow.formats.yaml_scalars import plain_value, stays_text
from mendflow.formats.yaml_writer import write_yaml
from mendflow.model.base import Json
from mendflow.model.patch import Patch

_COMMENTS = re.compile(r"\n *((?:#.*\n *)+)\Z")
_LONGEST_COMMENT = 2_000
_WORD = re.compile(r"\w[\w./-]*")


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def patch_text(text: str, patch: Patch) -> str:
    """`text` is a valid workflow, as YAML or JSON. Raises PatchError if the patch does not fit."""
    old = read_document(text).data
    return rewrite_text(text, old, patch.apply_to_data(old))


def rewrite_text(
    text: str, old: Json, new: Json, read_plain: Callable[[str], Json] = plain_value
) -> str:
    """The text of the document `old`, changed to say `new`."""
    plain = text.replace("\r\n", "\n")
    is_json = plain.lstrip("\ufeff \t\n").startswith(("{", "["))
    try:
        patched = _spliced(plain, _Rewriter(plain, is_json).value(read_spans(plain), old, new))
        faithful = to_json(read_document(patched, plain=read_plain).data) == to_json(new)
    except (yaml.YAMLError, UnreadableError):
        faithful = False
    if not faithful:
        # As when the value to change is an anchor that other steps share.
        as_json = json.dumps(new, indent=2, ensure_ascii=False) + "\n"
        patched = as_json if is_json else write_yaml(new)
    return patched.replace("\n", "\r\n") if "\r\n" in text else patched


def diff_of(before: str, after: str, name: str = "workflow.yaml") -> str:
    lines = unified_diff(before.splitlines(), after.splitlines(), name, name, n=2, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _spliced(text: str, splices: Iterator[_Splice], offset: int = 0) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, replacement in sorted(splices, key=lambda splice: splice[:2]):
        pieces += text[position : start - offset], replacement
        position = end - offset
    return "".join([*pieces, text[position:]])


class _Rewriter:
    def __init__(self, text: str, is_json: bool) -> None:
        self._text = text
        self._is_json = is_json

    def value(self, span: Span, old: Json, new: Json, indent: int = 0) -> Iterator[_Splice]:
        if to_json(old) == to_json(new):
            return
        if span.entries and isinstance(old, dict) and isinstance(new, dict) and new:
            yield from self._mapping(span, old, new)
        elif span.items and _are_records(old) and _are_records(new) and len(old) != len(new):
            yield self._records(span, old, new)
        elif span.items and isinstance(new, list) and len(new) == len(span.items):
            for item, before, after in zip(span.items, old, new, strict=True):
                yield from self.value(item, before, after, self._column(span.start))
        elif span.items and isinstance(new, list) and new and not span.is_flow:
            margin = " " * self._column(span.start)
            items = (f"- {self._inline(item, in_flow=False)}" for item in new)
            yield _Splice(span.start, span.end, f"\n{margin}".join(items))
        else:
            space = " " if span.start == span.end else ""
            yield _Splice(span.start, span.end, space + self._restyled(span, new, indent))

    def _mapping(self, span: Span, old: dict[str, Json], new: dict[str, Json]) -> Iterator[_Splice]:
        """Each entry keeps its own text, comments included, wherever it goes."""
        column = self._column(span.entries[0].start)
        bounds = self._flow_bounds(span) if span.is_flow else self._block_bounds(span)
        written = {}
        for entry, (start, end) in zip(span.entries, bounds, strict=True):
            inner = self._entry(entry, old, new, column)
            written[entry.key] = _spliced(self._text[start:end], inner, start)
        texts = [written["<<"]] if "<<" in written and "<<" not in new else []
        for key, value in new.items():
            if key in written:
                texts.append(written[key])
            elif key not in old or to_json(old[key]) != to_json(value):
                texts.append(self._new_entry(key, value, span.is_flow, column))
        yield _Splice(bounds[0][0], bounds[-1][1], self._joined(span, bounds, texts, column))

    def _records(self, span: Span, old: list[Json], new: list[Json]) -> _Splice:
        """A list that grew or shrank, in which each mapping that stays keeps its own text."""
        first, column = span.items[0], self._column(span.items[0].start)
        gap = "\n" + " " * self._column(span.start) + "-".ljust(first.start - span.start)
        if span.is_flow:
            gap = "," + (self._text[span.start + 1 : first.start] or " ")
        texts = []
        matcher = SequenceMatcher(None, [*map(to_json, old)], [*map(to_json, new)], autojunk=False)
        for _, start, end, new_start, new_end in matcher.get_opcodes():
            for index, item in enumerate(new[new_start:new_end], start):
                if index < end:
                    was = span.items[index]
                    inner = self.value(was, old[index], item, column)
                    texts.append(_spliced(self._text[was.start : was.end], inner, was.start))
                elif self._is_json and "\n" in gap:
                    texts.append(_indented(json.dumps(item, indent=2, ensure_ascii=False), column))
                elif span.is_flow or first.is_flow:
                    texts.append(self._inline(item, in_flow=True))
                else:
                    texts.append(_indented(write_yaml(item).rstrip("\n"), column))
        return _Splice(first.start, span.items[-1].end, gap.join(texts))

    def _entry(self, entry: Entry, old: Json, new: Json, column: int) -> Iterator[_Splice]:
        if entry.key in old and entry.key in new:
            yield from self.value(entry.value, old[entry.key], new[entry.key], column)

    def _flow_bounds(self, span: Span) -> list[tuple[int, int]]:
        return [(entry.start, entry.value.end) for entry in span.entries]

    def _block_bounds(self, span: Span) -> list[tuple[int, int]]:
        """An entry takes in the comments right above it, and the rest of its last line."""
        bounds: list[tuple[int, int]] = []
        for entry in span.entries:
            after = bounds[-1][1] if bounds else max(entry.start - _LONGEST_COMMENT, 0)
            above = _COMMENTS.search(self._text, after, entry.start)
            start = above.start(1) if above else entry.start
            end = self._text.find("\n", entry.value.end)
            bounds.append((start, len(self._text) if end < 0 else end))
        return bounds

    def _joined(
        self, span: Span, bounds: list[tuple[int, int]], texts: list[str], column: int
    ) -> str:
        gaps = [self._text[end:start] for (_, end), (start, _) in pairwise(bounds)]
        margin = self._text[span.entries[0].start - column : span.entries[0].start]
        usual = "\n" + " " * column
        if span.is_flow:
            usual = ", " if margin.strip() else f",\n{margin}"
        if len(texts) != len(bounds):
            # Each gap stays in front of the entry that it stood in front of.
            before = {
                self._text[a:b].partition(":")[0]: gap
                for (a, b), gap in zip(bounds[1:], gaps, strict=True)
            }
            gaps = [before.get(text.partition(":")[0], usual) for text in texts[1:]]
        return "".join(gap + text for gap, text in zip(["", *gaps], texts, strict=True))

    def _new_entry(self, key: str, value: Json, in_flow: bool, column: int) -> str:
        if in_flow:
            return f"{self._inline(key, in_flow=True)}: {self._inline(value, in_flow=True)}"
        values = value.values() if isinstance(value, dict) else [None]
        if all(isinstance(item, int | float) for item in values):
            return f"{self._inline(key, in_flow=False)}: {self._inline(value, in_flow=False)}"
        if isinstance(value, str) and "\n" not in value:
            return f"{self._inline(key, in_flow=False)}: {self._inline(value, in_flow=False)}"
        return _indented(write_yaml({key: value}).rstrip("\n"), column)

    def _restyled(self, span: Span, value: Json, indent: int) -> str:
        """The value, in the style of the one that it replaces."""
        if isinstance(value, str) and not self._is_json:
            if span.style in ("|", ">") or ("\n" in value and not span.in_flow):
                if block := self._block_scalar(span, value, indent):
                    return block
            elif span.style == "'" and value.isprintable():
                return "'" + value.replace("'", "''") + "'"
            elif span.style == '"':
                return _quoted(value)
        return self._inline(value, in_flow=span.in_flow)

    def _block_scalar(self, span: Span, value: str, indent: int) -> str | None:
        body = value.removesuffix("\n")
        if not body or body[0].isspace() or body[-1].isspace():
            return None
        if not body.replace("\n", "").replace("\t", "").isprintable():
            return None
        header, _, rest = self._text[span.start : span.end].partition("\n")
        is_block = span.style in ("|", ">")
        margin = re.search(r"^ +(?=\S)", rest, re.MULTILINE) if is_block else None
        comment = re.search(r"\s+#.*", header) if is_block else None
        mark = ">" if span.style == ">" and "\n" not in body else "|"
        header = mark + ("" if value.endswith("\n") else "-") + (comment[0] if comment else "")
        return _indented(f"{header}\n{body}", len(margin[0]) if margin else indent + 2)

    def _inline(self, value: Json, *, in_flow: bool) -> str:
        if self._is_json:
            return json.dumps(value, ensure_ascii=False)
        if isinstance(value, dict):
            pairs = (
                (self._inline(k, in_flow=True), self._inline(v, in_flow=True))
                for k, v in value.items()
            )
            return "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self._inline(item, in_flow=True) for item in value) + "]"
        if not isinstance(value, str):
            return json.dumps(value)
        is_plain = (
            _WORD.fullmatch(value) if in_flow else write_yaml([0, value]).endswith(f"- {value}\n")
        )
        return value if is_plain and stays_text(value) else _quoted(value)

    def _column(self, index: int) -> int:
        return index - self._text.rfind("\n", 0, index) - 1


def _are_records(value: Json) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(one, dict) for one in value)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.replace("\n", "").isprintable())


def _indented(text: str, columns: int) -> str:
    """Every line but the first, and none that is empty."""
    return re.sub(r"\n(?=[^\n])", "\n" + " " * columns, text)
