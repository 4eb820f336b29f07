"""Finds the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

from mendflow.formats.cases.case import Faults
from mendflow.model import limits
from mendflow.model.problems import did_you_mean, listed

Row: TypeAlias = tuple[int, list[str]]

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_MOST_TITLE_ROWS = 30
_HEAD_CHARACTERS = 100_000


@dataclass(frozen=True)
class Table:
    separator: str
    header_line: int
    columns: dict[str, int]
    rows: list[Row]


class _Names:
    """Matches a header cell to a column's name, whatever its letter case and spaces."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._alike: dict[str, list[str]] = {}
        for name in names:
            self._alike.setdefault(folded(name), []).append(name)

    def match(self, cell: str) -> str | None:
        key = folded(cell)
        alike = self._alike.get(key) or self._alike.get(key.removeprefix("inputs."), [])
        if cell.strip() in alike:
            return cell.strip()
        return alike[0] if len(alike) == 1 else None


def read_table(text: str, columns: Sequence[str], faults: Faults) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.VALUE_BYTES))
    names, separators = _Names(columns), _SEPARATORS
    if declared := _DECLARED_SEPARATOR.match(text):
        text, separators = text[declared.end() :], declared[1]
    separator, header_line, header = _find_header(text[:_HEAD_CHARACTERS], separators, names)
    found = _match_header(header, names, header_line, faults)
    faults.raise_any()
    rows = []
    for line, cells in _rows(text, separator, header_line, faults):
        stray = [n for n, cell in enumerate(cells) if cell.strip() and n not in found.values()]
        if stray:
            fix = f"name the column, or quote the cell that holds {separator!r}"
            faults.add(line, f"cell {stray[0] + 1} is under no column of the header; {fix}")
        elif cells != header or len(found) == 1:  # Files that were joined repeat their header.
            rows.append((line, cells + [""] * (len(header) - len(cells))))
    return Table(separator, header_line, found, rows)


def header_of(text: str) -> list[str]:
    """For a file whose columns are not known: the first row that expects, or else the first."""
    separators = _SEPARATORS
    if declared := _DECLARED_SEPARATOR.match(text):
        text, separators = text[declared.end() :], declared[1]
    lines = filter(str.strip, io.StringIO(text[:_HEAD_CHARACTERS], newline=""))
    head = list(islice(lines, _MOST_TITLE_ROWS))
    line = next((one for one in head if "expected." in folded(one)), head[0] if head else "")
    rows = (
        next(csv.reader([line], delimiter=one, skipinitialspace=True), []) for one in separators
    )
    return max(rows, key=len)


def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(r"\s*\.\s*", ".", name.strip().casefold()))


def _find_header(head: str, separators: str, names: _Names) -> tuple[str, int, list[str]]:
    """The first row that names the most columns, under the separator that makes it so."""
    best: tuple[str, int, list[str]] = (separators[0], 1, [])
    best_score = (-1, 0, 0)
    for separator in separators:
        lines = enumerate(io.StringIO(head, newline=""), start=1)
        for line, source in islice((pair for pair in lines if pair[1].strip()), _MOST_TITLE_ROWS):
            cells = next(csv.reader([source], delimiter=separator, skipinitialspace=True))
            named = len(set(map(names.match, cells)) - {None})
            score = (named, -line, sum(1 for cell in cells if cell.strip()))
            if score[2] and score > best_score:
                best, best_score = (separator, line, cells), score
    return best


def _match_header(header: list[str], names: _Names, line: int, faults: Faults) -> dict[str, int]:
    found: dict[str, int] = {}
    for number, cell in enumerate(header):
        name = names.match(cell)
        if name in found:
            faults.add(line, f"the column {name!r} is there twice; remove one")
        elif name is not None:
            found[name] = number
        elif cell := cell.strip():
            fix = did_you_mean(cell, names.names, f"the header may name {listed(names.names)}")
            if f"expected.{cell}" in names.names:
                fix = f"did you mean 'expected.{cell}'?"
            faults.add(line, f"the column {cell[:80]!r} is no declared input or output; {fix}")
    return found


def _rows(text: str, separator: str, after: int, faults: Faults) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    header = next(islice(lines, after - 1, None), "")
    # Spaces are data, unless the header shows that they were typed after each separator.
    padded = f"{separator} " in header
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=padded)
    line = after + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.replace("\r\n", "\n") for cell in cells]
            line = after + reader.line_num + 1
    except csv.Error as error:
        fix = 'close each quoted cell, and double any " inside it'
        faults.add(line, f"not valid CSV: {error}; {fix}")
