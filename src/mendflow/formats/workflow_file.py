"""Workflow files: reading, checking and writing them."""

import logging
import re
from pathlib import Path

from mendflow.formats.text_file import read_text
from mendflow.formats.yaml_builder import UnreadableError
from mendflow.formats.yaml_document import read_document
from mendflow.formats.yaml_writer import write_yaml
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.problems import InvalidWorkflowError, Problem, error, errors_among
from mendflow.model.validation import AtHand, examine, too_many_steps
from mendflow.model.workflow import Workflow

logger = logging.getLogger(__name__)

_KIND = re.compile(r'\bkind"?:')


def read_source(path: str | Path) -> str:
    return read_text(path, limits.WORKFLOW_BYTES)


def read_workflow(path: str | Path) -> Workflow:
    return parse_workflow(read_source(path), str(path))


def parse_workflow(text: str, origin: str) -> Workflow:
    """Raise InvalidWorkflowError with every error in `text`; `origin` names it in messages."""
    workflow, of_text, of_meaning = _examine(text, origin, None)
    errors = errors_among(_in_order(of_text + of_meaning))
    if workflow is None or errors:
        raise InvalidWorkflowError(origin, errors)
    # YAML has changed these values, which someone who never runs `validate` must also hear.
    for problem in of_text:
        logger.warning("%s", problem.shown_in(origin))
    return workflow


def check_workflow(text: str, origin: str, at_hand: AtHand | None = None) -> list[Problem]:
    """Every error and warning, in the file's order."""
    _, of_text, of_meaning = _examine(text, origin, at_hand)
    return _in_order(of_text + of_meaning)


def dump_workflow(workflow: Workflow) -> str:
    written = workflow.as_written()
    origin = {"origin": workflow.origin} if workflow.origin else {}
    return write_yaml({**written, "steps": _arranged(written["steps"]), **origin})


def _examine(
    text: str, origin: str, at_hand: AtHand | None
) -> tuple[Workflow | None, list[Problem], list[Problem]]:
    if len(text.encode(errors="replace")) > limits.WORKFLOW_BYTES:
        cause = f"the file is over the limit of {limits.WORKFLOW_BYTES:,} bytes"
        return None, [error((), cause, "split it, and join the parts with `call`")], []
    # Counted in the text first, since reading so many steps would take over a second.
    if (steps := len(_KIND.findall(text))) > limits.WORKFLOW_STEPS:
        return None, [too_many_steps(steps)], []
    try:
        document = read_document(text, json_only=origin.lower().endswith(".json"))
    except UnreadableError as stop:
        return None, stop.problems, []
    workflow, problems = examine(document.data, at_hand)
    # What YAML misread is reported as that, and not again by its consequences.
    misread = {(problem.path, problem.line) for problem in errors_among(document.problems)}
    located = (problem.on_line(document.line_of(problem.path)) for problem in problems)
    return workflow, document.problems, [p for p in located if (p.path, p.line) not in misread]


def _in_order(problems: list[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: problem.line or 0)


def _arranged(steps: dict[str, Json]) -> dict[str, Json]:
    """Each step as a person would order it: what it is, what it does, then its safeguards."""
    rank = {"kind": -3, "description": -2, "after": -1}
    rank |= {"reshape": 1}
    rank |= dict.fromkeys(("needs", "effect", "timeout", "retry", "checks", "on_error"), 2)
    return {
        step_id: {
            key: _arranged(step[key]) if key == "steps" else step[key]
            for key in sorted(step, key=lambda key: rank.get(key, 0))
        }
        for step_id, step in steps.items()
    }
