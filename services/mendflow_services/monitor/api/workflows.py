"""Deploying workflows, and what is known of their versions."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query
from pydantic import Field

from mendflow.adapters.bus import channels, healing
from mendflow.model import limits
from mendflow.model.base import Authored
from mendflow.model.incidents import Done, Specs, SpecsRequest
from mendflow.model.report_card import ReportCard
from mendflow.model.steps import Name
from mendflow.model.versions import (
    Deploy,
    Deployed,
    Promote,
    Release,
    Version,
    VersionInfo,
    VersionRef,
    WorkflowRef,
)
from mendflow_services.monitor.deps import Given

LAST_VERSION = 2**31 - 1
Number = Annotated[int, Path(ge=1, le=LAST_VERSION)]
router = APIRouter(prefix="/v1/workflows", tags=["workflows"])


class Source(Authored):
    source: str = Field(max_length=limits.WORKFLOW_BYTES, description="The workflow file's text.")


@router.get("")
async def releases(deps: Given) -> dict[str, Release]:
    """Which version of each workflow is live."""
    return await deps.versions.releases.items()


@router.post("")
async def deploy(file: Source, deps: Given) -> Deployed:
    """Store a workflow as a new version, and make it live."""
    return await deps.bus.ask(channels.DEPLOY, Deploy(source=file.source, origin="source"))


@router.get("/{workflow}/versions")
async def versions(workflow: Name, deps: Given) -> list[VersionInfo]:
    return await deps.versions.describe(workflow)


@router.get("/{workflow}/versions/{version}")
async def version(workflow: Name, version: Number, deps: Given) -> Version:
    """One version, with its file's text."""
    return await deps.versions.version(workflow, version)


@router.post("/{workflow}/versions/{version}/promote")
async def promote(
    workflow: Name,
    version: Number,
    deps: Given,
    canary: Annotated[float | None, Query(gt=0, lt=1, description="A share of tasks.")] = None,
) -> Deployed:
    """Make a version live. Promoting a repair finishes its incident's failed runs."""
    request = Promote(workflow=workflow, version=version, canary=canary)
    return await deps.bus.ask(channels.PROMOTE, request)


@router.post("/{workflow}/versions/{version}/reject")
async def reject(workflow: Name, version: Number, deps: Given) -> Done:
    """Turn a proposed repair down."""
    return await deps.bus.ask(healing.REJECT, VersionRef(workflow=workflow, version=version))


@router.post("/{workflow}/rollback")
async def rollback(workflow: Name, deps: Given) -> Deployed:
    """Go back to the version that was live before."""
    return await deps.bus.ask(channels.ROLLBACK, WorkflowRef(workflow=workflow))


@router.get("/{workflow}/report")
async def report(
    workflow: Name, deps: Given, version: Annotated[int | None, Query(ge=1, le=LAST_VERSION)] = None
) -> ReportCard:
    """The report card of a version, by default the live one."""
    return ReportCard.model_validate(await deps.client.report(workflow, version))


@router.get("/{workflow}/specs")
async def specs(workflow: Name, deps: Given) -> Specs:
    """What holds in every good run."""
    return await deps.bus.ask(healing.SPECS, SpecsRequest(workflow=workflow))


@router.post("/{workflow}/specs/{id}/{action}")
async def change_spec(
    workflow: Name, id: str, action: Literal["pin", "mute", "unmute"], deps: Given
) -> Specs:
    """Make a specification one of the workflow's checks, or have diagnosis ignore it."""
    return await deps.bus.ask(healing.SPECS, SpecsRequest(workflow=workflow, action=action, id=id))
