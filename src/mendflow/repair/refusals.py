"""Failures for which no prompt or logic is to blame, whatever a diagnosis says."""

import re

from mendflow.model.failures import Failure
from mendflow.repair.outcomes import Outcome

_KEY = "a key or a permission was refused; renew it, then retry the runs"
_QUOTA = "an allowance is used up; raise it, then retry the runs"
_LIMIT = "a budget or a time limit ended the run, and only a person may raise that"
_BY_TYPE = {
    "access_denied": _KEY,
    "quota": _QUOTA,
    "missing_secret": "a secret is not set; set it, then retry the runs",
    "outcome_unknown": "an effect may or may not have happened; say which with `mendflow settle`",
    "effect_changed": "an effect was already made otherwise; decide with `mendflow settle`",
    "no_answer": "the run waits for a person or an event",
    "cancelled": "the run did not end by itself",
    "quarantined": "the run keeps stopping its executor",
    "internal": "mendflow itself failed",
    "sandbox": "the sandbox is not available",
    "unknown_workflow": "a called workflow is not at hand",
    "unknown_collection": "a collection is not at hand",
}
_TRANSIENT = frozenset({"timeout", "connection", "rate_limit", "model_unavailable"})
_SAYS_QUOTA = re.compile(r"quota|credit balance|billing|out of credit", re.IGNORECASE)
_SAYS_DENIED = re.compile(
    r"\b40[13]\b|unauthori[sz]ed|forbidden|PermissionError|(access|permission) denied"
    r"|(key|token) is not (allowed|permitted|valid)"
    r"|(invalid|expired|revoked) (api[ _])?(key|token)|(key|token) (has |is )?(expired|revoked)",
    re.IGNORECASE,
)
_SAYS_TRANSIENT = re.compile(
    r"Connection\w*Error|Timeout|timed out|unavailable|temporar|try again|rate.?limit|\b50[234]\b",
    re.IGNORECASE,
)


def refusal(outcome: Outcome) -> str | None:
    """What a person must do about this failure, if no patch should."""
    otherwise = None if outcome.is_reproducible else _LIMIT
    return next(filter(None, map(_refusal, _causes(outcome))), otherwise)


def outage(outcome: Outcome) -> Failure | None:
    """The fault of a network or a service behind this failure. Only settings may answer it."""
    return next(filter(is_transient, _causes(outcome)), None)


def _causes(outcome: Outcome) -> list[Failure]:
    """A wrong answer after a handled failure may be no more than its consequence."""
    if outcome.failure is None:
        return []
    if outcome.failure.type != "check":
        return [outcome.failure]
    return [one.failure for one in outcome.executions.values() if one.failure and one.handled]


def _refusal(failure: Failure) -> str | None:
    status = failure.details.get("status")
    if failure.type == "http":
        if status == 402 or (status in (403, 429) and _SAYS_QUOTA.search(failure.message)):
            return _QUOTA
        return _KEY if status in (401, 403, 407) else None
    if failure.type == "tool":
        if _SAYS_QUOTA.search(failure.message):
            return _QUOTA
        return _KEY if _SAYS_DENIED.search(failure.message) else None
    return _BY_TYPE.get(failure.type)


def is_transient(failure: Failure) -> bool:
    if failure.type == "tool":
        return bool(_SAYS_TRANSIENT.search(failure.message))
    return failure.type in _TRANSIENT or (failure.type == "http" and failure.retryable)
