"""Cases files: a workflow's inputs, and what it should answer, as JSON Lines or CSV."""

from mendflow.formats.cases.case import Case
from mendflow.formats.cases.goal_cases import read_goal_cases
from mendflow.formats.cases.reader import read_cases

__all__ = ["Case", "read_cases", "read_goal_cases"]
