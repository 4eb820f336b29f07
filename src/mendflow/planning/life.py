"""Life values: outcomes raise and lower them, and choices among agents follow them.

An agent at zero is archived. It rests, twice as long after each relapse, and then comes back with
so little life that it gets a small share of the work and one more failure archives it again.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import prod
from random import Random
from typing import TypeVar

from mendflow.model.library import FIRST_LIFE, FULL_LIFE, Life, Outcome

T = TypeVar("T")

# An agent that is reused holds its own as long as it fails fewer than one task in five.
WEIGHTS: Mapping[Outcome, float] = {
    "correct": 4,
    "reused": 1,
    "novel": 6,
    "failed": -20,
    "drifted": -20,
    "idle": -6,
}
REFRESHED_LIFE = 15.0
LONGEST_REST_SECONDS = 6 * 3600.0


def after(life: Life, outcomes: Mapping[Outcome, float], now: float, rest_seconds: float) -> Life:
    """`outcomes` has the agent's share in each: 1, or less where it shares the blame."""
    life = refreshed(life, now)
    change = sum(WEIGHTS[outcome] * share for outcome, share in outcomes.items())
    value = min(max(round(life.value + change, 6), 0), FULL_LIFE)
    rests_until, relapses = life.rests_until, life.relapses
    if value > 0:
        rests_until, relapses = None, 0 if value >= FIRST_LIFE else relapses
    elif rests_until is None:
        rest = min(rest_seconds * 2 ** min(relapses, 32), max(LONGEST_REST_SECONDS, rest_seconds))
        rests_until, relapses = now + rest, relapses + 1
    return Life(
        value=value,
        outcomes=Counter(life.outcomes) + Counter(outcomes.keys()),
        is_ailing=outcomes.get("failed", 0) + outcomes.get("drifted", 0) >= 1,
        rests_until=rests_until,
        relapses=relapses,
        refreshes=life.refreshes,
    )


def refreshed(life: Life, now: float) -> Life:
    """The life as it is now: out of the archive if its rest is over."""
    if life.rests_until is None or now < life.rests_until:
        return life
    changes = {"value": REFRESHED_LIFE, "rests_until": None, "refreshes": life.refreshes + 1}
    return life.model_copy(update=changes)


def renewed(life: Life) -> Life:
    """For a new version, or on a person's word: no worse off than a new agent."""
    return Life(
        value=max(life.value, FIRST_LIFE),
        outcomes=life.outcomes,
        refreshes=life.refreshes + (life.value == 0),
    )


def vitality(lives: Iterable[Life]) -> float:
    """Of a plan, from 0 to 1. In a choice between two, the agents that they share cancel out."""
    return prod(life.value / FULL_LIFE for life in lives)


def pick(options: Mapping[T, tuple[float, float]], random: Random) -> T | None:
    """With a chance in proportion to life times compatibility. None if no option has both."""
    weights = [life * compatibility for life, compatibility in options.values()]
    return random.choices(list(options), weights)[0] if any(weights) else None
