"""Compares a canary's Results with the live version's, and withdraws it if it does worse."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass
from math import exp, lgamma

from mendflow.adapters.bus import channels, layout, reading
from mendflow.model.messages import Result
from mendflow.model.versions import Canary
from mendflow_services.chores import Chores
from mendflow_services.planner.releases import Releases
from mendflow_services.service import Service

LEAST_FAILURES = 3
SIGNIFICANCE = 0.01


@dataclass
class Score:
    runs: int = 0
    failed: int = 0


def does_worse(canary: Score, live: Score) -> bool:
    """Fisher's exact test: would luck seldom put this many of all failures on the canary?"""
    if canary.failed < LEAST_FAILURES or canary.failed * live.runs <= live.failed * canary.runs:
        return False
    failed = canary.failed + live.failed
    splits = _log_ways(canary.runs + live.runs, failed)
    chance = sum(
        exp(_log_ways(canary.runs, many) + _log_ways(live.runs, failed - many) - splits)
        for many in range(canary.failed, min(failed, canary.runs) + 1)
    )
    return chance < SIGNIFICANCE


def _log_ways(among: int, chosen: int) -> float:
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)


class Canaries:
    """Every planner counts from the canary's first Result, so none has anything to hand over."""

    def __init__(self, service: Service, releases: Releases) -> None:
        self._service = service
        self._releases = releases
        self._chores = Chores(self._judge)
        self._counting: dict[str, tuple[Canary, asyncio.Task[str]]] = {}

    def on_release(self, name: str) -> None:
        canary = self._releases.known[name].canary
        if name in self._counting and self._counting[name][0] != canary:
            self._counting[name][1].cancel()
        if canary:
            self._chores.stir(name)

    async def _judge(self, name: str) -> None:
        release = self._releases.known[name]
        if (canary := release.canary) is None:
            return
        counting = asyncio.create_task(self._count_until_worse(name, canary, release.live))
        self._counting[name] = canary, counting
        await asyncio.wait([counting])
        del self._counting[name]
        if not counting.cancelled():
            await self._releases.end_canary(name, canary, counting.result())

    async def _count_until_worse(self, name: str, canary: Canary, live: int) -> str:
        bus, new, old = self._service.bus, Score(), Score()
        scores: dict[int | None, Score] = {canary.version: new, live: old}
        subject = channels.RESULT.to(workflow=name)
        async with aclosing(
            reading.follow(bus, layout.RESULTS.name, subject, canary.after)
        ) as found:
            while not does_worse(new, old):
                if (entry := await anext(found)) is None:
                    continue
                # A large Result's stand-in has all that is needed here.
                result = Result.model_validate_json(entry.data)
                is_fair = result.status in ("succeeded", "failed") and not result.healed_from
                if is_fair and (score := scores.get(result.version)):
                    score.runs += 1
                    score.failed += result.status == "failed"
        return (
            f"it failed {new.failed} of {new.runs} runs, "
            f"and version {live} failed {old.failed} of {old.runs}"
        )
