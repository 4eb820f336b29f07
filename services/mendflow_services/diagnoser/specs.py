"""Lists a workflow's specifications, mutes one, or makes one a check."""

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.evidence import Evidence, Muted
from mendflow.diagnosis import specifications
from mendflow.formats.patching import patch_text
from mendflow.model.base import BadInputError
from mendflow.model.diagnosis import Specification
from mendflow.model.incidents import ListedSpecification, Specs, SpecsRequest
from mendflow.model.patch import Edit, Patch, value_at
from mendflow.model.problems import KeyPath
from mendflow.model.steps import LoopStep, MapStep, Step
from mendflow.model.versions import Deploy
from mendflow_services.diagnoser.learning import Learning
from mendflow_services.service import Service


class Specifications:
    def __init__(self, service: Service, evidence: Evidence, learning: Learning) -> None:
        self._service = service
        self._evidence = evidence
        self._learning = learning

    async def answer(self, request: SpecsRequest) -> Specs:
        name, specs = request.workflow, await self._list(request.workflow)
        if request.action == "list":
            return specs
        chosen = next((one for one in specs.specifications if one.id == request.id), None)
        if chosen is None:
            raise BadInputError(
                f"{name} has no specification {request.id!r}; `mendflow specs {name}` lists them"
            )
        if chosen.source == "check":
            raise BadInputError(
                f"{chosen.id} is one of the workflow's checks; edit those in its file"
            )
        if request.action == "pin":
            await self._pin(name, specs.version, chosen)
        else:
            added = [chosen.id] if request.action == "mute" else []

            def change(old: Muted | None) -> Muted:
                kept = [one for one in (old or Muted()).specifications if one != chosen.id]
                return Muted(specifications=kept + added)

            await self._evidence.muted.update(name, change)
        return await self._list(name)

    async def _list(self, name: str) -> Specs:
        live = (await self._service.versions.release(name)).live
        workflow = await self._service.versions.workflow(name, live)
        profile = (await self._learning.caught_up(name)).profile
        muted = await self._evidence.muted_in(name)
        listed = [
            ListedSpecification(muted=one.id in muted, **one.model_dump())
            for one in specifications(workflow, profile)
        ]
        return Specs(workflow=name, version=live, runs=profile.runs, specifications=listed)

    async def _pin(self, name: str, live: int, chosen: Specification) -> None:
        workflow = await self._service.versions.workflow(name, live)
        place = _place_of(chosen.step, workflow.steps) if chosen.step else ()
        if place is None:
            raise BadInputError(f"{chosen.step} is no step of {name}; pin it where it is defined")
        checks = value_at(workflow.as_written(), place).get("checks")
        if chosen.predicate in (checks or ()):
            return
        content = [chosen.predicate] if checks is None else chosen.predicate
        patch = Patch(edits=[Edit(operator="append", target=(*place, "checks"), content=content)])
        source = patch_text((await self._service.versions.version(name, live)).source, patch)
        await self._service.bus.ask(channels.DEPLOY, Deploy(source=source, origin=name))


def _place_of(step_id: str, steps: dict[str, Step]) -> KeyPath | None:
    if step_id in steps:
        return "steps", step_id
    for name, step in steps.items():
        if isinstance(step, MapStep | LoopStep) and (inner := _place_of(step_id, step.steps)):
            return "steps", name, *inner
    return None
