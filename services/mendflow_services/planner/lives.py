"""Keeps the agents' life values, from the Results that have come since it was last asked.

While nobody asks, it does nothing. Under load it counts a sample, in a small share of one core.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import aclosing, suppress
from typing import NamedTuple

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.goals import GoalStore, digest
from mendflow.adapters.bus.library import AgentLibrary, life_of
from mendflow.engine.state import RunState
from mendflow.model.base import BadInputError
from mendflow.model.library import AgentList, AgentsRequest, Career, Life, Outcome
from mendflow.model.messages import GOAL, FeedbackGiven
from mendflow.model.plans import MOST_EXAMPLES
from mendflow.model.problems import did_you_mean
from mendflow.planning import life, rewards
from mendflow_services.chores import Chores
from mendflow_services.planner.releases import Releases
from mendflow_services.service import Service

LATEST_RESULTS, RUNS_OF_A_WORKFLOW = 500, 32
# Counting is free up to this much CPU; past it, it earns a pause.
FREE_SECONDS, SHARE_OF_A_CORE = 0.02, 0.05


class _Entry(NamedTuple):
    sequence: int | None
    """Of the Result. None for what has none: a trial, or feedback."""
    outcomes: dict[Outcome, float]


class Lives:
    def __init__(
        self, service: Service, releases: Releases, library: AgentLibrary, goals: GoalStore
    ) -> None:
        self._service = service
        self._releases = releases
        self._library = library
        self._goals = goals
        self._counting = Chores(self._count)
        self._counted = 0
        self._resumes_at = 0.0

    async def of(self, agents: Iterable[str]) -> dict[str, Life]:
        """With the Results so far, unless counting has used up its share of the time."""
        counted = self._counting.stir("results")
        if self._resumes_at <= time.monotonic():
            await counted.wait()
        return {one: life_of(await self._library.career(one), self._live(one)) for one in agents}

    async def describe(self, request: AgentsRequest) -> AgentList:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._counting.stir("results").wait(), 10)
        census = await self._library.census()
        if (name := request.name) is None:
            if request.refresh:
                raise BadInputError("name the agent to refresh; `mendflow agents` lists them")
            return AgentList(agents=list(census.agents.values()))
        if name not in census.agents:
            fix = did_you_mean(name, census.agents, "`mendflow agents` lists them")
            raise BadInputError(f"there is no agent {name[:200]!r}; {fix}")
        if request.refresh:
            await self._renew(name)
            census = await self._library.census()
        return AgentList(
            agents=[await self._library.taught(census.agents[name], census.careers[name])]
        )

    async def take_feedback(self, given: FeedbackGiven) -> None:
        log = await self._service.runs.read(given.run)
        if log and log.state.finished and not log.state.finished.failure:
            # Its Result counts first, or it would read as a recovery.
            await self.of(())
            await self.penalize(log.state)

    async def penalize(self, run: RunState) -> None:
        """For a failure that no Result tells of."""
        if rewards.is_wrong(run) or (run.finished and run.finished.failure):
            for agent, outcomes in (await self._outcomes(run)).items():
                await self._credit(agent, [_Entry(None, outcomes)])

    async def _count(self, _: str) -> None:
        await asyncio.sleep(self._resumes_at - time.monotonic())
        began, bus = time.process_time(), self._service.bus
        end = await reading.end_of(bus, layout.RESULTS.name)
        entries: defaultdict[str, list[_Entry]] = defaultdict(list)
        for result in await self._latest(end) if end > self._counted else ():
            if run := await self._library.run_of(result):
                run.feedback = None  # It is counted when it comes.
                for agent, outcomes in (await self._outcomes(run)).items():
                    entries[agent].append(_Entry(result.sequence, outcomes))
        for agent, its in entries.items():
            await self._credit(agent, its)
        self._counted = end
        if (spent := time.process_time() - began) > FREE_SECONDS:
            self._resumes_at = time.monotonic() + min(spent / SHARE_OF_A_CORE, 5)

    async def _latest(self, end: int) -> list[reading.Entry]:
        latest = defaultdict[str, deque[reading.Entry]](lambda: deque(maxlen=RUNS_OF_A_WORKFLOW))
        after = max(self._counted, end - LATEST_RESULTS)
        results = reading.follow(
            self._service.bus, layout.RESULTS.name, channels.RESULT.to(), after
        )
        async with aclosing(results) as found:
            async for entry in found:
                if entry is None or entry.sequence > end:
                    break
                latest[entry.subject.split(".")[-2]].append(entry)
        latest.pop(GOAL, None)
        return sorted((one for some in latest.values() for one in some), key=lambda e: e.sequence)

    async def _outcomes(self, run: RunState) -> rewards.Outcomes:
        goal = run.admitted.goal
        task: Outcome | None = None
        if goal and (state := await self._goals.states.get(goal)):
            task = "novel" if state.choice.source else "reused"
        career = await self._library.career(run.admitted.task.workflow)
        outcomes = rewards.outcomes_of(run, is_plan=career.is_plan, task=task)
        versions = rewards.versions_in(run)
        # A trial's own workflow has no version, and is the live one.
        return {
            name: one
            for name, one in outcomes.items()
            if versions[name] in (None, self._live(name))
        }

    async def _credit(self, agent: str, entries: list[_Entry]) -> None:
        live, rest = self._live(agent), self._service.settings.agent_rest_seconds

        def change(old: Career | None) -> Career:
            old = old or Career(name=agent)
            now, until, samples = life_of(old, live), old.until, list(old.samples)
            for sequence, outcomes in entries:
                # Each planner counts for itself, and a Result must count once.
                if sequence is None or sequence > until:
                    now, until = life.after(now, outcomes, time.time(), rest), sequence or until
                    samples += [sequence] if sequence and "correct" in outcomes else []
            changes = {"life": now, "version": live, "until": until}
            return old.model_copy(update=changes | {"samples": samples[-MOST_EXAMPLES:]})

        await self._library.careers.update(digest(agent), change)

    async def _renew(self, agent: str) -> None:
        def change(old: Career | None) -> Career:
            old = old or Career(name=agent)
            return old.model_copy(update={"life": life.renewed(old.life)})

        await self._library.careers.update(digest(agent), change)

    def _live(self, agent: str) -> int | None:
        release = self._releases.known.get(agent)
        return release.live if release else None
