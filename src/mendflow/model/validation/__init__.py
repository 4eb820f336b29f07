"""Finds everything that is wrong with a workflow before it runs."""

from pydantic import ValidationError

from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.problems import Problem, error
from mendflow.model.validation.at_hand import AtHand, absences
from mendflow.model.validation.declarations import declaration_problems
from mendflow.model.validation.fields import field_problems
from mendflow.model.validation.outline import Outline
from mendflow.model.validation.recognition import why_not_ours
from mendflow.model.validation.references import ReferenceCheck
from mendflow.model.validation.salvage import Salvage
from mendflow.model.workflow import Workflow

__all__ = ["AtHand", "examine", "problems_of", "too_many_steps"]


def problems_of(workflow: Workflow, at_hand: AtHand | None = None) -> list[Problem]:
    """Errors and warnings, without lines. A workflow with no error can be compiled."""
    return _problems_in(Outline(workflow), at_hand)


def examine(data: Json, at_hand: AtHand | None = None) -> tuple[Workflow | None, list[Problem]]:
    """The workflow that a file's `data` describes, if its shape is right, and every problem."""
    if refusal := why_not_ours(data):
        return None, [refusal]
    try:
        workflow = Workflow.model_validate(data)
    except ValidationError:
        salvage = Salvage(data)
        found = _problems_in(Outline(salvage.workflow, salvage.unsure_steps), at_hand)
        return None, salvage.problems + [p for p in found if not salvage.is_made_up(p.path)]
    return workflow, problems_of(workflow, at_hand)


def too_many_steps(count: int) -> Problem:
    cause = f"there are {count:,} steps, over the limit of {limits.WORKFLOW_STEPS:,}"
    return error(("steps",), cause, "repeat steps with `map`, or split them with `call`")


def _problems_in(outline: Outline, at_hand: AtHand | None) -> list[Problem]:
    if len(outline.sites) > limits.WORKFLOW_STEPS:
        return [too_many_steps(len(outline.sites))]
    references = ReferenceCheck(outline)
    problems = [*declaration_problems(outline), *references.problems]
    for site in outline.sites:
        problems += field_problems(site.step, site.path)
    if at_hand is not None:
        problems += absences(outline, references.secrets, at_hand)
    return problems
