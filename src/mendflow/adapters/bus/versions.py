"""The versions of deployed workflows, and which of them are live. Only planners write."""

import asyncio
import time
from collections.abc import Callable

from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus, patiently
from mendflow.model.base import BadInputError
from mendflow.model.failures import StepError
from mendflow.model.versions import Release, Stored, Version, VersionInfo
from mendflow.model.workflow import Workflow

CACHED_WORKFLOWS = 1024


class Versions:
    def __init__(self, bus: Bus) -> None:
        self._stored = Bucket(bus, "versions", Stored)
        self.releases = Bucket(bus, "releases", Release)
        self._workflows: dict[tuple[str, int], Workflow] = {}
        self._loading = asyncio.Lock()

    async def provision(self) -> None:
        await self._stored.provision()
        await self.releases.provision()

    async def release(self, name: str) -> Release:
        release = await self.releases.get(name)
        if release is None:
            raise BadInputError(f"no workflow {name!r} is deployed; run `mendflow deploy FILE`")
        return release

    async def version(self, name: str, number: int) -> Version:
        return (await self._get(name, number)).version

    async def workflow(self, name: str, number: int) -> Workflow:
        if known := self._workflows.get((name, number)):
            return known
        # A thousand runs that arrive at once would each fetch and parse it otherwise.
        async with self._loading:
            if (name, number) not in self._workflows:
                workflow = (await self._get(name, number)).parsed()
                if len(self._workflows) >= CACHED_WORKFLOWS:
                    del self._workflows[next(iter(self._workflows))]
                self._workflows[name, number] = workflow
        return self._workflows[name, number]

    async def all(self, name: str) -> list[Stored]:
        stored = await self._stored.items(f"{name}.*")
        return sorted(stored.values(), key=lambda one: one.version.version)

    async def describe(self, name: str) -> list[VersionInfo]:
        release = await self.release(name)
        return [
            VersionInfo(
                live=one.version == release.live,
                standing=release.standing(one.version),
                **one.model_dump(exclude={"source", "workflow"}),
            )
            for one in (stored.version for stored in await self.all(name))
        ]

    async def add(self, workflow: Workflow, draft: Version) -> Version:
        """Store `draft` under the next free number, without making it live."""
        release = await self.releases.get(workflow.name)
        number = max([release.live, *release.earlier]) + 1 if release else 1
        while True:
            version = draft.model_copy(update={"version": number})
            stored = Stored(version=version, definition=workflow.as_written())
            if await self._stored.create(f"{workflow.name}.{number}", stored):
                return version
            number += 1

    async def add_first(self, workflow: Workflow, version: Version) -> Release:
        """Store a new workflow and make it live. If it exists, nothing changes."""
        name = workflow.name
        await self._stored.create(
            f"{name}.1", Stored(version=version, definition=workflow.as_written())
        )
        return await self.releases.update(
            name, lambda old: old or Release(live=1, since=version.at)
        )

    async def make_live(self, name: str, number: int) -> Release:
        await self._get(name, number)

        def change(old: Release | None) -> Release:
            now = time.time()
            return (
                old.with_live(number, now, by_person=True)
                if old
                else Release(live=number, since=now)
            )

        return await self.releases.update(name, change)

    async def roll_back(self, name: str) -> Release:
        def change(old: Release) -> Release:
            if old.canary:
                return old.without(old.canary.version, time.time())
            if not old.earlier:
                raise BadInputError(
                    f"no version of {name} was live before {old.live}; "
                    f"`mendflow versions {name}` lists those that can be promoted"
                )
            return old.without(old.live, time.time())

        return await self.change_release(name, change)

    async def change_release(self, name: str, change: Callable[[Release], Release]) -> Release:
        known = await self.release(name)
        return await self.releases.update(name, lambda old: change(old or known))

    async def find(self, name: str, version: int | None) -> tuple[Workflow, int]:
        """The engine's `Library`: an outage delays a `call`, but does not fail it."""

        async def look() -> tuple[Workflow, int]:
            number = version or (await self.release(name)).live
            return await self.workflow(name, number), number

        try:
            return await patiently(look, f"finding the workflow {name}")
        except BadInputError as error:
            raise StepError("unknown_workflow", str(error)) from None

    async def _get(self, name: str, number: int) -> Stored:
        stored = await self._stored.get(f"{name}.{number}")
        if stored is None:
            await self.release(name)
            raise BadInputError(
                f"{name} has no version {number}; `mendflow versions {name}` lists them"
            )
        return stored
