"""Simulates two equivalent agents, of which one fails for a while. A task comes each second."""

from random import Random

from mendflow.model.library import Life
from mendflow.planning.life import after, pick, refreshed

PHASES = {"both well": 600, "one fails": 1800, "well again": 3600}
REST_SECONDS = 60


def shares(seed: int, *, by_life: bool) -> dict[str, float]:
    """For each phase, the share of the tasks that went to the one that fails."""
    random, lives, now, found = Random(seed), {"steady": Life(), "shaky": Life()}, 0, {}
    for phase, seconds in PHASES.items():
        chosen = []
        for now in range(now + 1, now + 1 + seconds):  # noqa: B020
            lives = {name: refreshed(life, now) for name, life in lives.items()}
            name = pick({n: (one.value if by_life else 1, 1) for n, one in lives.items()}, random)
            outcome = "failed" if (phase, name) == ("one fails", "shaky") else "correct"
            lives[name] = after(lives[name], {outcome: 1}, now, REST_SECONDS)
            chosen.append(name == "shaky")
        found[phase] = sum(chosen) / seconds
    return found
