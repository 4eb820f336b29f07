"""Stores a patch as a new version, which is not made live."""

import asyncio
import time

from mendflow.formats.patching import patch_text
from mendflow.formats.workflow_file import parse_workflow
from mendflow.model.base import BadInputError
from mendflow.model.events import Fork
from mendflow.model.patch import PatchError
from mendflow.model.versions import Deployed, Propose, Version
from mendflow_services.service import Service


class Proposals:
    def __init__(self, service: Service) -> None:
        self._versions = service.versions
        self._runs = service.runs
        self._storing = asyncio.Lock()

    async def propose(self, request: Propose) -> Deployed:
        async with self._storing:
            version = await self._store(request)
        if request.run and (log := await self._runs.read(request.run)):
            await self._runs.fork(log.state, version, Fork(of=request.run))
        return Deployed(workflow=request.workflow, version=version)

    async def _store(self, request: Propose) -> int:
        name = request.workflow
        parent = await self._versions.version(name, request.parent)
        try:
            source = await asyncio.to_thread(patch_text, parent.source, request.patch)
        except PatchError as error:
            raise BadInputError(str(error)) from None
        draft = Version(
            workflow=name,
            version=0,
            source=source,
            at=time.time(),
            origin="edit" if request.run else "experiment" if request.experiment else "repair",
            parent=request.parent,
            incident=request.incident,
            experiment=request.experiment,
        )
        # Two incidents that one patch cures share its version, and one promotion finishes both.
        for stored in await self._versions.all(name):
            old = stored.version
            if (old.source, old.parent, old.origin) == (source, draft.parent, draft.origin):
                return old.version
        workflow = await asyncio.to_thread(parse_workflow, source, f"the patched {name}")
        if workflow.name != name:
            raise BadInputError(f"a patch may not rename {name}")
        return (await self._versions.add(workflow, draft)).version
