"""What diagnosis and repair go by: recorded runs as traces, and what passing ones have taught."""

import asyncio
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Literal, TypeVar

from pydantic import Field

from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.runs import RunLog, Runs
from mendflow.adapters.bus.versions import Versions
from mendflow.diagnosis import Profile, trace_of
from mendflow.model.base import Record
from mendflow.model.steps import CallStep
from mendflow.model.trace import Trace
from mendflow.model.workflow import Workflow, walk

T = TypeVar("T")


class Learned(Record):
    """One workflow's profile, with every run that it may quote."""

    format: Literal[1] = 1
    profile: Profile = Field(default_factory=Profile)
    runs: list[str] = Field(default=[], description="The oldest first.")
    until: int = Field(default=0, description="The last Result learned from, by its sequence.")
    version: int = Field(default=0, description="The highest that was learned from.")
    runs_of_version: int = 0
    warned: dict[str, float] = Field(default={}, description="When each assertion last drifted.")


class Muted(Record):
    specifications: list[str] = []


class Evidence:
    def __init__(self, bus: Bus, versions: Versions, runs: Runs) -> None:
        self.profiles = Bucket(bus, "profiles", Learned)
        self.muted = Bucket(bus, "muted", Muted)
        self._versions = versions
        self._runs = runs

    async def provision(self) -> None:
        await self.profiles.provision()
        await self.muted.provision()

    async def learned(self, workflow: str) -> Learned:
        return await self.profiles.get(workflow) or Learned()

    async def muted_in(self, workflow: str) -> list[str]:
        return (await self.muted.get(workflow) or Muted()).specifications

    async def trace(self, log: RunLog) -> Trace:
        """With the very versions that ran."""
        admitted = log.state.admitted
        calls = [
            one.request
            for one in log.state.executions.values()
            if one.kind == "call" and one.request and one.request.get("version")
        ]
        called = {
            call["workflow"]: await self._versions.workflow(call["workflow"], call["version"])
            for call in calls
        }
        workflow = await self._versions.workflow(admitted.task.workflow, admitted.version or 0)
        return trace_of(log.events, workflow, called)

    async def traces(self, runs: Iterable[str]) -> list[Trace]:
        """Of those that are still kept."""
        logs = await asyncio.gather(*map(self._runs.read, runs))
        return [await self.trace(log) for log in logs if log]

    async def previous(self, workflow: str, version: int) -> Workflow | None:
        parent = (await self._versions.version(workflow, version)).parent
        return await self._versions.workflow(workflow, parent) if parent else None

    async def called_by(self, workflow: Workflow) -> dict[str, tuple[Workflow, int]]:
        """The live version of each workflow that it calls, at any depth."""
        found: dict[str, tuple[Workflow, int]] = {}
        callers, seen = [workflow], {workflow.name}
        for caller in callers:
            steps = (step for _, step in walk(caller.steps) if isinstance(step, CallStep))
            for name in sorted({step.workflow for step in steps} - seen):
                seen.add(name)
                if release := await self._versions.releases.get(name):
                    callers.append(await self._versions.workflow(name, release.live))
                    found[name] = callers[-1], release.live
        return found


def source_of(run: str) -> str:
    """A short name for a run's task, by which what quotes the task is found when it is erased."""
    return blake2b(run.rpartition(".")[0].encode(), digest_size=5).hexdigest()


def spread(items: Sequence[T], most: int) -> list[T]:
    """Evenly from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[index * (len(items) - 1) // (most - 1)] for index in range(most)]
