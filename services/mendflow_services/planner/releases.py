"""Deploying, promoting and rolling back. The planner is the only one that does."""

import asyncio
import time
from collections.abc import Callable

from mendflow.adapters.bus import channels, healing, layout, reading
from mendflow.adapters.bus.results import notify
from mendflow.formats.workflow_file import parse_workflow
from mendflow.model.base import BadInputError
from mendflow.model.incidents import Done
from mendflow.model.messages import Notice
from mendflow.model.versions import (
    Canary,
    Deploy,
    Deployed,
    Promote,
    Release,
    Version,
    VersionRef,
    WorkflowRef,
)
from mendflow_services.service import Service


class Releases:
    def __init__(self, service: Service) -> None:
        self.known: dict[str, Release] = {}
        """Kept current by a watch, so that admitting a task needs no read."""
        self.changed = asyncio.Event()
        self.listeners: list[Callable[[str], None]] = []
        self._service = service
        self._versions = service.versions

    def attach(self) -> None:
        self._service.answer(channels.DEPLOY, self.deploy)
        self._service.answer(channels.PROMOTE, self.promote)
        self._service.answer(channels.ROLLBACK, self.roll_back)
        self._service.answer(healing.REJECT, self.reject)
        self._service.in_background(self._watch)

    async def of(self, workflow: str) -> Release:
        return self.known.get(workflow) or await self._versions.release(workflow)

    async def deploy(self, request: Deploy) -> Deployed:
        workflow = await asyncio.to_thread(parse_workflow, request.source, request.origin)
        name = workflow.name
        before = await self._versions.releases.get(name)
        if before and (await self._versions.version(name, before.live)).source == request.source:
            return Deployed(workflow=name, version=before.live)
        draft = Version(
            workflow=name,
            version=0,
            source=request.source,
            at=time.time(),
            parent=before.live if before else None,
        )
        version = await self._versions.add(workflow, draft)
        return self._note(name, await self._versions.make_live(name, version.version))

    async def deploy_plan(self, source: str) -> None:
        """A plan's name follows from its text, so a repair or a deploy under it is left alone."""
        workflow = await asyncio.to_thread(parse_workflow, source, "the plan")
        name = workflow.name
        version = Version(workflow=name, version=1, source=source, at=time.time(), origin="plan")
        self._note(name, await self._versions.add_first(workflow, version))

    async def promote(self, request: Promote) -> Deployed:
        name, number = request.workflow, request.version
        version = await self._versions.version(name, number)
        if request.canary:
            return await self._begin_canary(version, request.canary)
        if request.by_person:
            release = await self._versions.make_live(name, number)
        else:
            release = await self._promote_unattended(version)
        await self._announce(name, "promotion", f"version {number} of {name} is live", release)
        return self._note(name, release)

    async def _promote_unattended(self, version: Version) -> Release:
        name, number = version.workflow, version.version
        stored = {one.version.version: one for one in await self._versions.all(name)}
        twins = [n for n, one in stored.items() if one.definition == stored[number].definition]

        def change(old: Release) -> Release:
            if old.live == number:
                return old
            if old.live != version.parent:
                raise BadInputError(f"version {version.parent}, which it patches, is not live")
            if old.canary:
                raise BadInputError(f"version {old.canary.version} is being tried as a canary")
            follows_a_repair = stored[old.live].version.origin == "repair"
            for twin in twins:
                if twin in old.withdrawn:
                    raise BadInputError(f"it is version {twin}, which was rolled back or rejected")
                if twin in old.earlier and follows_a_repair:
                    raise BadInputError(f"it would undo the last repair, and be version {twin}")
            return old.with_live(number, time.time(), by_person=False)

        return await self._versions.change_release(name, change)

    async def _begin_canary(self, version: Version, share: float) -> Deployed:
        name, number = version.workflow, version.version
        after = await reading.end_of(self._service.bus, layout.RESULTS.name)
        canary = Canary(version=number, share=share, since=time.time(), after=after)

        def change(old: Release) -> Release:
            if old.live == number:
                raise BadInputError(f"version {number} is live already; name another as the canary")
            return old.model_copy(update={"canary": canary})

        release = await self._versions.change_release(name, change)
        message = f"version {number} of {name} gets {share * 100:g}% of new tasks"
        await self._announce(name, "canary", message, release, canary=number)
        return self._note(name, release)

    async def end_canary(self, name: str, canary: Canary, why: str) -> None:
        def change(old: Release) -> Release:
            return old.without(canary.version, time.time()) if old.canary == canary else old

        release = await self._versions.change_release(name, change)
        if release.standing(canary.version) == "withdrawn":
            message = f"the canary, version {canary.version} of {name}, is rolled back: {why}"
            once = f"canary-{name}-{canary.since}"
            await self._announce(name, "rollback", message, release, once, canary=canary.version)
        self._note(name, release)

    async def roll_back(self, request: WorkflowRef) -> Deployed:
        name = request.workflow
        release = await self._versions.roll_back(name)
        await self._announce(name, "rollback", f"version {release.live} of {name} is live", release)
        return self._note(name, release)

    async def reject(self, request: VersionRef) -> Done:
        name, number = request.workflow, request.version
        await self._versions.version(name, number)

        def change(old: Release) -> Release:
            if old.live == number:
                raise BadInputError(f"version {number} is live; use `mendflow rollback {name}`")
            earlier = [one for one in old.earlier if one != number]
            return old.without(number, time.time()).model_copy(update={"earlier": earlier})

        self._note(name, await self._versions.change_release(name, change))
        return Done(message=f"version {number} of {name} is rejected")

    async def _announce(
        self,
        name: str,
        kind: str,
        message: str,
        release: Release,
        once: str | None = None,
        **data: object,
    ) -> None:
        data = {"version": release.live, **data}
        notice = Notice(workflow=name, kind=kind, message=message, data=data)
        await notify(self._service.bus, notice, once=once)

    def _note(self, name: str, release: Release) -> Deployed:
        self.known[name] = release
        self.changed.set()
        for listener in self.listeners:
            listener(name)
        return Deployed(workflow=name, version=release.live)

    async def _watch(self) -> None:
        async for name, release in self._versions.releases.watch():
            self._note(name, release)
