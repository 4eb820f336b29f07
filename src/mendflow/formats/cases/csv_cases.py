"""Cases as CSV: a column for each input, and an `expected.<output>` column for some outputs."""

from collections.abc import Iterator

from mendflow.formats.cases import numbers
from mendflow.formats.cases.case import Case, Faults
from mendflow.formats.cases.cells import Column
from mendflow.formats.cases.output_types import Schema, output_schema
from mendflow.formats.cases.table import Table, read_table
from mendflow.model.base import Json
from mendflow.model.values import preview
from mendflow.model.workflow import Workflow

_EXPECTED = "expected."


def csv_cases(text: str, workflow: Workflow, faults: Faults) -> Iterator[tuple[int, Case]]:
    table = read_table(text, [*workflow.inputs, *(_EXPECTED + n for n in workflow.outputs)], faults)
    missing = [
        name
        for name, schema in workflow.inputs.items()
        if name not in table.columns and "default" not in schema
    ]
    if missing and table.columns:
        for name in missing:
            faults.add(table.header_line, f"the input {name!r} is missing; add a column for it")
        faults.raise_any()
    columns = _typed_columns(table, workflow)
    for line, cells in table.rows:
        inputs: dict[str, Json] = {}
        expected: dict[str, Json] = {}
        guessed: dict[str, str] = {}
        for name, column in columns.items():
            cell, output = cells[table.columns[name]], name.removeprefix(_EXPECTED)
            if not cell.strip():
                continue
            try:
                if name in workflow.inputs:
                    inputs[name] = column.read(cell)
                else:
                    # An output of any type is null when it reads a skipped step.
                    value = expected[output] = None if cell == "null" else column.read(cell)
                    if value is None or (value != cell and not column.types):
                        guessed[output] = cell
            except ValueError as why:
                faults.add(line, f"column {name!r}: {preview(cell)} {why}")
        yield line, Case(inputs, expected or None, f"{faults.origin}:{line}", guessed)


def _typed_columns(table: Table, workflow: Workflow) -> dict[str, Column]:
    schemas: dict[str, Schema] = {
        name: workflow.inputs[name]
        if name in workflow.inputs
        else output_schema(workflow, name.removeprefix(_EXPECTED))
        for name in table.columns
    }
    cells = {name: [row[at] for _, row in table.rows] for name, at in table.columns.items()}
    numeric = (name for name in cells if "string" not in Column(schemas[name], (), None).types)
    shown = numbers.decimal_marks(cell for name in numeric for cell in cells[name])
    if not shown and table.separator != ";":
        # Where the comma is the decimal mark, spreadsheets separate with semicolons.
        shown = {numbers.PLAIN}
    mark = shown.pop() if len(shown) == 1 else None
    return {name: Column(schemas[name], cells[name], mark) for name in cells}
