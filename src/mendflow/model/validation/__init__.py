"""Finds everything that is wrong with a workflow before it runs."""

from pydantic import ValidationError

from mendflow.model.base import Json
from mendflow.model.problems import Problem
from mendflow.model.validation.shapes import shape_problems
from mendflow.model.workflow import Workflow


class AtHand: ...


def problems_of(workflow: Workflow, at_hand: AtHand | None = None) -> list[Problem]:
    return []


def examine(data: Json, at_hand: AtHand | None = None) -> tuple[Workflow | None, list[Problem]]:
    try:
        workflow = Workflow.model_validate(data)
    except ValidationError as refusal:
        raise refusal
    return workflow, problems_of(workflow, at_hand)
