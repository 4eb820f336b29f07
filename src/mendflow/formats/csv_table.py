"""Rows as CSV in which no text becomes a formula when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Sequence

from mendflow.model.base import Json
from mendflow.model.values import as_text, is_number


def csv_of(columns: Sequence[str], rows: Iterable[Sequence[Json]]) -> str:
    text = io.StringIO()
    # Quoted, or a spreadsheet that splits at `;` would find a formula in `a;=1+1`.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_cell, row) for row in (columns, *rows))
    return text.getvalue()


def _cell(value: Json) -> Json:
    if isinstance(value, str):
        is_formula = value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value.startswith(
            ("\t", "\r")
        )
        return f"'{value}" if is_formula else value
    return value if value is None or is_number(value) else as_text(value)
