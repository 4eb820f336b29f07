"""Workflows: their versions, what was learned about them, and their report cards."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from mendflow.model.versions import Release
from mendflow_services.monitor.dashboard.drawing.diffs import lines_of
from mendflow_services.monitor.dashboard.drawing.graph import draw
from mendflow_services.monitor.dashboard.errors import NotFoundError, Route
from mendflow_services.monitor.dashboard.outcomes import block_of
from mendflow_services.monitor.dashboard.paging import PageNumber, on_page
from mendflow_services.monitor.dashboard.rendering import render
from mendflow_services.monitor.deps import Deps, Given

router = APIRouter(prefix="/workflows", route_class=Route)

VersionNumber = Annotated[int | None, Query(ge=1, le=10**9)]

_FIGURES = """
SELECT workflow, version, runs, success_rate, healed, p50_seconds, p95_seconds, usd_per_success
FROM figures
"""
_OPEN_INCIDENTS = """
SELECT workflow, count(*) AS incidents FROM incidents WHERE status <> 'resolved' GROUP BY workflow
"""


@router.get("")
async def workflows(request: Request, deps: Given, page: PageNumber = 1) -> Response:
    releases = sorted((await deps.versions.releases.items()).items())
    return render(
        request,
        "workflows",
        releases=on_page(releases, page),
        figures={(row["workflow"], row["version"]): row for row in await deps.rows(_FIGURES)},
        incidents={row["workflow"]: row["incidents"] for row in await deps.rows(_OPEN_INCIDENTS)},
        page=page,
    )


@router.get("/{name}")
async def versions(
    request: Request,
    deps: Given,
    name: str,
    version: VersionNumber = None,
    against: VersionNumber = None,
    page: PageNumber = 1,
    whole: bool = False,
) -> Response:
    from mendflow.formats.patching import diff_of

    release = await _release(deps, name)
    shown = await deps.versions.version(name, version or release.live)
    against = against or shown.parent
    other = await deps.versions.version(name, against) if against else shown
    block = await block_of(deps, name, shown.version)
    figures = await deps.rows(f"{_FIGURES} WHERE workflow = $name", {"name": name})
    listed = (await deps.versions.describe(name))[::-1]
    return render(
        request,
        "workflow",
        name=name,
        release=release,
        goal=(await deps.versions.workflow(name, shown.version)).goal,
        versions=on_page(listed, page),
        figures={row["version"]: row for row in figures},
        shown=shown,
        against=against,
        diff=lines_of(diff_of(other.source, shown.source)),
        picture=draw(block, {}, whole=whole),
        page=page,
        whole=whole,
    )


@router.get("/{name}/specifications")
async def specifications(
    request: Request, deps: Given, name: str, page: PageNumber = 1
) -> Response:
    release = await _release(deps, name)
    specs = await deps.client.specs(name)
    listed = on_page(specs["specifications"], page)
    shown = {"name": name, "release": release, "runs": specs["runs"], "page": page}
    return render(request, "specifications", specifications=listed, **shown)


@router.get("/{name}/report")
async def report(
    request: Request, deps: Given, name: str, version: VersionNumber = None
) -> Response:
    release = await _release(deps, name)
    card = await deps.client.report(name, version)
    return render(request, "report", name=name, release=release, card=card)


async def _release(deps: Deps, name: str) -> Release:
    # The name is anything that an address can hold, so it is not used as a key.
    release = (await deps.versions.releases.items()).get(name)
    if release is None:
        raise NotFoundError(f"no workflow `{name}` is deployed; run `mendflow deploy FILE`")
    return release
