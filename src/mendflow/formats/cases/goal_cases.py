"""Cases for a workflow that does not exist yet: the file itself names its inputs and outputs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mendflow.formats.cases.case import Case, Faults
from mendflow.formats.cases.csv_cases import csv_cases
from mendflow.formats.cases.json_cases import json_cases
from mendflow.formats.cases.reader import cases_text, is_json
from mendflow.formats.cases.table import folded, header_of
from mendflow.model.base import BadInputError, Json
from mendflow.model.plans import Agent
from mendflow.model.values import UnfitValueError, as_json
from mendflow.model.workflow import Workflow

_COLUMN = re.compile(r"\s*(?:(expected|inputs)\s*\.\s*)?(.*?)\s*", re.IGNORECASE | re.DOTALL)


def read_goal_cases(path: str | Path, agents: Sequence[Agent]) -> list[Case]:
    """A CSV column takes its type from the agents' inputs of that name, if they agree."""
    text, faults = cases_text(path), Faults(str(path))
    if is_json(path, text):
        found = list(json_cases(text, faults))
    else:
        found = list(csv_cases(text, _stand_in(header_of(text), agents), faults))
    for line, case in found:
        try:
            as_json([case.inputs, case.expected])
        except UnfitValueError as error:
            faults.add(line, str(error))
    faults.raise_any()
    if not found:
        raise BadInputError(f"{path}: holds no cases; add a line for each one")
    return [case for _, case in found]


def _stand_in(header: Iterable[str], agents: Sequence[Agent]) -> Workflow:
    inputs: dict[str, Json] = {}
    outputs: dict[str, Json] = {}
    made = [name for agent in agents for name in agent.returns.get("properties", ())]
    taken = [name for agent in agents for name in agent.inputs]
    for match in filter(None, map(_COLUMN.fullmatch, filter(str.strip, header))):
        if (match[1] or "").lower() == "expected":
            outputs[_spelled(match[2], made)] = None
            continue
        name = _spelled(match[2], taken)
        schemas = [agent.inputs[name] for agent in agents if name in agent.inputs]
        agree = schemas and all(one.get("type") == schemas[0].get("type") for one in schemas)
        inputs[name] = (
            {k: v for k, v in schemas[0].items() if k in ("type", "format")} if agree else {}
        )
    return Workflow(mendflow=1, name="goal", inputs=inputs, steps={}, outputs=outputs)


def _spelled(cell: str, known: Sequence[str]) -> str:
    """As the agents spell it, since a spreadsheet's header may have other capitals and spaces."""
    return cell if cell in known else next((n for n in known if folded(n) == folded(cell)), cell)
