"""Why a step failed, and what may be done about it."""

from typing import Literal

from mendflow.model.base import Json, Record
from mendflow.model.messages import RunError, Usage

# What became of an effect: certainly `none` (never sent, or refused), `failed` at the target,
# or `unknown` because no answer came.
Outcome = Literal["none", "failed", "unknown"]

# No retry, `on_error` or `on_item_error` catches these.
FATAL = frozenset({"budget", "outcome_unknown", "effect_changed"})

# The failures that only a person can settle.
IN_DOUBT = ("outcome_unknown", "effect_changed")


class Failure(Record):
    type: str
    message: str
    step: str | None = None
    retryable: bool = False
    retry_after: float | None = None
    outcome: Outcome = "none"
    details: dict[str, Json] = {}

    @property
    def is_fatal(self) -> bool:
        return self.type in FATAL

    def as_error(self) -> RunError:
        return RunError(step=self.step, type=self.type, message=self.message)


class StepError(Exception):
    """Raised by a step or an adapter. The types are listed in docs/errors.md."""

    def __init__(
        self,
        type: str,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        outcome: Outcome = "none",
        details: dict[str, Json] | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.usage = usage
        self.failure = Failure(
            type=type,
            message=message,
            retryable=retryable,
            retry_after=retry_after,
            outcome=outcome,
            details=details or {},
        )

    @classmethod
    def of(cls, failure: Failure) -> "StepError":
        error = cls(failure.type, failure.message)
        error.failure = failure
        return error
