"""Deploying, promoting and rolling back. The planner is the only one that does."""

import asyncio
import time

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.results import notify
from mendflow.formats.workflow_file import parse_workflow
from mendflow.model.messages import Notice
from mendflow.model.versions import Deploy, Deployed, Promote, Release, Rollback, Version
from mendflow_services.service import Service


class Releases:
    def __init__(self, service: Service) -> None:
        self.known: dict[str, Release] = {}
        """Kept current by a watch, so that admitting a task needs no read."""
        self.changed = asyncio.Event()
        self._service = service
        self._versions = service.versions

    def attach(self) -> None:
        self._service.answer(channels.DEPLOY, self.deploy)
        self._service.answer(channels.PROMOTE, self.promote)
        self._service.answer(channels.ROLLBACK, self.roll_back)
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

    async def promote(self, request: Promote) -> Deployed:
        release = await self._versions.make_live(request.workflow, request.version)
        return await self._announce(request.workflow, release, "promotion")

    async def roll_back(self, request: Rollback) -> Deployed:
        release = await self._versions.roll_back(request.workflow)
        return await self._announce(request.workflow, release, "rollback")

    async def _announce(self, name: str, release: Release, kind: str) -> Deployed:
        deployed = self._note(name, release)
        message = f"version {release.live} of {name} is live"
        notice = Notice(workflow=name, kind=kind, message=message, data={"version": release.live})
        await notify(self._service.bus, notice)
        return deployed

    def _note(self, name: str, release: Release) -> Deployed:
        self.known[name] = release
        self.changed.set()
        return Deployed(workflow=name, version=release.live)

    async def _watch(self) -> None:
        async for name, release in self._versions.releases.watch():
            self._note(name, release)
