"""The library of agents: every live workflow and announced tool, with its life and examples.

No run writes here. Lives are worked out from Results when the library is consulted, and examples
are read from the logs of runs that are still kept.
"""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic_core import to_json

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.goals import digest
from mendflow.adapters.bus.runs import Runs
from mendflow.adapters.bus.versions import Versions
from mendflow.engine.state import RunState
from mendflow.model import limits
from mendflow.model.allocation import Nothing
from mendflow.model.library import AgentInfo, Career, Life, Tools
from mendflow.model.messages import Result
from mendflow.model.plans import Agent
from mendflow.planning import agent_of_workflow, learned, life, rewards

ASK_SECONDS = 5
EXAMPLE_BYTES = 16 * limits.KIB


@dataclass(frozen=True)
class Census:
    agents: dict[str, AgentInfo]
    careers: dict[str, Career]


class AgentLibrary:
    def __init__(self, bus: Bus, versions: Versions, runs: Runs) -> None:
        self.careers = Bucket(bus, "agents", Career)
        self._bus = bus
        self._versions = versions
        self._runs = runs
        self._tools: dict[str, Tools] = {}

    async def career(self, name: str) -> Career:
        # A tool's name may hold anything, and a key may not.
        return await self.careers.get(digest(name)) or Career(name=name)

    async def census(self) -> Census:
        """Of a workflow and a tool that share a name, the workflow is the agent."""
        tools = await self.tools()
        live = {name: one.live for name, one in (await self._versions.releases.items()).items()}
        workflows = {name: await self._versions.workflow(name, live[name]) for name in live}
        careers = {one.name: one for one in (await self.careers.items()).values()}
        agents = dict(tools or {})
        effects = {name: tool.effect for name, tool in agents.items()}
        for name, workflow in workflows.items():
            agents[name] = agent_of_workflow(workflow, workflows, effects)
            await asyncio.sleep(0)
        careers = {name: careers.get(name) or Career(name=name) for name in agents}
        described = {name: _info(agents[name], careers[name], live.get(name)) for name in agents}
        return Census(dict(sorted(described.items())), careers)

    async def tools(self) -> dict[str, Agent] | None:
        """Those of the live executors; None if there is no executor to ask."""
        board = await self._bus.ask(channels.BOARD, Nothing(), timeout=ASK_SECONDS)
        kinds = {tuple(one.capabilities): name for name, one in board.executors.items()}
        asked = self._tools = {
            executor: self._tools.get(executor)
            or await self._bus.ask(channels.TOOLS, Nothing(), timeout=ASK_SECONDS, id=executor)
            for executor in kinds.values()
        }
        return {tool.name: tool for one in asked.values() for tool in one.agents} if asked else None

    async def taught(self, agent: AgentInfo, career: Career) -> AgentInfo:
        """With the schemas and examples that its passing runs show, but no secret's mask."""
        stream, known = layout.RESULTS.name, agent.examples
        entries = [await reading.at(self._bus, stream, sequence) for sequence in career.samples]
        if not any(entries) and agent.kind == "workflow":
            subject = channels.RESULT.to(workflow=agent.name)
            entries = [await reading.last(self._bus, stream, subject)]
        for entry in filter(None, entries):
            run = await self.run_of(entry)
            if run is None or rewards.versions_in(run).get(agent.name) != agent.version:
                continue
            for inputs, value in rewards.examples_in(run, agent.name):
                text, wiser = to_json([inputs, value]), learned(agent, inputs, value)
                if len(text) <= EXAMPLE_BYTES and b"***" not in text:
                    known = wiser.examples
                agent = agent.model_copy(update={"returns": wiser.returns, "examples": known})
                break
        return agent

    async def run_of(self, result: reading.Entry) -> RunState | None:
        # A large Result's stand-in has all that is needed here.
        run = Result.model_validate_json(result.data).run
        log = await self._runs.read(run) if run else None
        return log.state if log else None


def life_of(career: Career, live: int | None) -> Life:
    """As it is now. A new version does not answer for the failures of the one before."""
    current = career.life if career.version == live else life.renewed(career.life)
    return life.refreshed(current, time.time())


def containing(agents: Mapping[str, Agent], names: set[str]) -> set[str]:
    """These agents, and all that call one of them at any depth."""
    found = set(names)
    while more := {one.name for one in agents.values() if found.intersection(one.parts)} - found:
        found |= more
    return found


def _info(agent: Agent, career: Career, live: int | None) -> AgentInfo:
    now = life_of(career, live)
    return AgentInfo(
        **dict(agent) | {"life": now.value},
        version=live,
        is_plan=career.is_plan,
        standing="archived" if not now.value else "ailing" if now.is_ailing else "active",
        rests_until=now.rests_until,
        refreshes=now.refreshes,
        outcomes=now.outcomes,
    )
