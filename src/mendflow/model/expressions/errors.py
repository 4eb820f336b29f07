"""How an expression fails.

Secrets are masked later, by exact match, so no message holds a shortened or transformed value.
"""

from typing import Literal, Self, TypeAlias

from mendflow.model.base import Json

Place: TypeAlias = tuple[str | int, ...]
Problem = Literal[
    "missing_key", "index", "type", "value", "limit", "syntax", "name", "zero_division"
]

_QUOTED_SOURCE = 300


class ExpressionError(Exception):
    """An expression cannot be compiled or evaluated."""

    def __init__(
        self, message: str, source: str, details: dict[str, Json], place: Place = ()
    ) -> None:
        super().__init__(message, source, details, place)
        self.message = message
        self.source = source
        self.details = details
        self.place = place

    def __str__(self) -> str:
        return self.message

    def at(self, place: Place) -> Self:
        return type(self)(self.message, self.source, self.details, place)


class Skipped(Exception):
    """Evaluation read a step that was skipped."""

    def __init__(self, step: str) -> None:
        super().__init__(step)
        self.step = step


class Fault(Exception):
    """A failure inside this package, before it is known which expression it belongs to."""

    def __init__(self, problem: Problem, cause: str, **details: Json) -> None:
        super().__init__(cause)
        self.problem = problem
        self.cause = cause
        self.details = details

    def within(self, source: str) -> ExpressionError:
        quoted = " ".join(line.strip() for line in source[:_QUOTED_SOURCE].splitlines())
        more = "…" if len(source) > _QUOTED_SOURCE else ""
        stop = "" if self.cause.endswith("?") else "."
        details = {"expression": source, "problem": self.problem, **self.details}
        return ExpressionError(f"In `{quoted}{more}`: {self.cause}{stop}", source, details)


class Foreign(Exception):
    """Carries a namespace's exception past the handlers that explain Python's own."""

    def __init__(self, error: Exception) -> None:
        self.error = error
