"""When a failed attempt is followed by another. It depends on the log alone."""

from dataclasses import dataclass
from random import Random

from mendflow.engine.state import Execution
from mendflow.model import limits
from mendflow.model.identity import ancestors
from mendflow.model.steps import Retry

MAX_BACKOFF_SECONDS = 60.0


@dataclass(frozen=True)
class NextAttempt:
    target: int
    at: float


def next_attempt(
    execution: Execution, retry: Retry, targets: int, deadline: float, seed: str
) -> NextAttempt | None:
    last = execution.attempts[-1]
    failure, ended_at = last.failure, last.ended_at or 0.0
    if failure is None or failure.is_fatal or last.reused:
        return None
    if execution.effect == "write" and last.answered:
        return None
    made = sum(attempt.target == last.target for attempt in execution.attempts)
    told_to_wait = failure.retry_after or 0
    if failure.retryable and made < retry.attempts and told_to_wait <= limits.RETRY_WAIT_SECONDS:
        at = ended_at + max(told_to_wait, _backoff(retry, made, f"{seed}:{execution.path}"))
        if at < deadline:
            return NextAttempt(last.target, at)
    return NextAttempt(last.target + 1, ended_at) if last.target + 1 < targets else None


def _backoff(retry: Retry, made: int, seed: str) -> float:
    least = min(retry.backoff * 2.0 ** (made - 1), max(retry.backoff, MAX_BACKOFF_SECONDS))
    # Runs that one outage failed together come back apart, yet a resumed run gets the same time.
    return least * Random(f"{seed}:{made}").uniform(1, 1.25)


def to_forget(inside: list[Execution]) -> list[str]:
    """Which of a block's executions its next attempt does afresh.

    Effects and decisions stand. So does all that was settled before the last of them, or it
    might come out otherwise and no longer fit what was done.
    """
    binding = (one for one in inside if one.signal or one.may_have_happened)
    last_binding = max((one.first_event for one in binding), default=0)
    kept: set[str] = set()
    for one in inside:
        came_before = one.is_settled and not _stops_block(one) and one.last_event < last_binding
        # What lies in a block that will not run again is history, and stays on record.
        if _lasts(one) or came_before or not kept.isdisjoint(ancestors(one.path)):
            kept.add(one.path)
    return [one.path for one in inside if one.path not in kept]


def _lasts(execution: Execution) -> bool:
    if execution.signal is not None:
        return True
    if execution.effect == "read" or not execution.attempts:
        return False
    failure = execution.attempts[-1].failure
    if failure is None:
        return True
    # A failure that the block went past is not what it is being tried again for.
    return failure.outcome != "none" and (bool(execution.handled) or not failure.retryable)


def _stops_block(execution: Execution) -> bool:
    return execution.status == "failed" and not execution.handled
