"""Reads a cases file, and finds its problems before any case runs."""

import re
from pathlib import Path

from mendflow.formats.cases.case import Case, Faults
from mendflow.formats.cases.csv_cases import csv_cases
from mendflow.formats.cases.json_cases import json_cases
from mendflow.formats.text_file import read_text
from mendflow.model import limits
from mendflow.model.base import BadInputError
from mendflow.model.inputs import check_expected, resolve_inputs
from mendflow.model.workflow import Workflow

MOST_BYTES = 256 * limits.MIB

_STARTS_AS_JSON = re.compile(r"\s*(\{|\[\s*[{\]])")


def read_cases(path: str | Path, workflow: Workflow) -> list[Case]:
    """Raise BadInputError with every problem, each on a line that starts `file:line:`."""
    text, faults = cases_text(path), Faults(str(path))
    found = json_cases(text, faults) if is_json(path, text) else csv_cases(text, workflow, faults)
    cases = []
    for line, case in found:
        cases.append(case)
        if line not in faults.lines:
            for fault in _misfits(case, workflow):
                faults.add(line, fault)
    faults.raise_any()
    if not cases:
        raise BadInputError(f"{path}: holds no cases; add a line for each one")
    return cases


def cases_text(path: str | Path) -> str:
    text = read_text(path, MOST_BYTES)
    if "\0" in text:
        raise BadInputError(f"{path}: is not UTF-8 text; save it as CSV or JSON Lines, in UTF-8")
    return text


def is_json(path: str | Path, text: str) -> bool:
    is_named_so = Path(path).suffix.lower() in (".json", ".jsonl", ".ndjson")
    return is_named_so or bool(_STARTS_AS_JSON.match(text))


def _misfits(case: Case, workflow: Workflow) -> list[str]:
    found = []
    for check, values in ((resolve_inputs, case.inputs), (check_expected, case.expected or {})):
        try:
            check(workflow, values)
        except BadInputError as refusal:
            found.append(str(refusal))
    return found
