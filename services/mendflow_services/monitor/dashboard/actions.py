"""What the buttons do: the same calls as the command line makes."""

from typing import Literal

from fastapi import APIRouter
from pydantic_core import from_json

from mendflow.client import Client
from mendflow.model.base import Authored, BadInputError, Json
from mendflow.model.incidents import Done, SpecAction
from mendflow_services.monitor.dashboard.errors import Route
from mendflow_services.monitor.deps import Given

router = APIRouter(prefix="/actions", route_class=Route)


class TaskForm(Authored):
    action: Literal["cancel", "retry", "approve", "reject", "feedback", "happened", "not_happened"]
    workflow: str
    id: str
    step: str = ""
    text: str = ""
    """A note, or JSON as a person typed it."""


class VersionForm(Authored):
    action: Literal["promote", "reject", "rollback"]
    workflow: str
    version: int
    canary: float | None = None


class IncidentForm(Authored):
    action: Literal["retry", "stop"]
    id: str


class SpecificationForm(Authored):
    action: SpecAction
    workflow: str
    id: str


class AgentForm(Authored):
    action: Literal["refresh"]
    name: str


class ExperimentForm(Authored):
    action: Literal["stop"]
    id: str


@router.post("/agent")
async def act_on_agent(form: AgentForm, deps: Given) -> Done:
    agent = await deps.client.agent(form.name, refresh=True)
    return Done(message=f"{form.name} has a life of {agent['life']:g}")


@router.post("/experiment")
async def act_on_experiment(form: ExperimentForm, deps: Given) -> Done:
    return Done(message=f"it is {(await deps.client.stop_experiment(form.id))['status']}")


@router.post("/task")
async def act_on_task(form: TaskForm, deps: Given) -> Done:
    return Done(message=await _act_on_task(form, deps.client))


async def _act_on_task(form: TaskForm, client: Client) -> str:
    task = form.workflow, form.id
    match form.action:
        case "cancel":
            return await client.cancel(*task)
        case "retry":
            return await client.retry(*task)
        case "approve":
            return await client.approve(*task, form.step, form.text or None)
        case "reject":
            return await client.reject(*task, form.step, form.text or None)
        case "happened":
            return await client.settle(*task, happened=True, value=_typed(form.text or "null"))
        case "not_happened":
            return await client.settle(*task, happened=False)
        case "feedback":
            expected = _typed(form.text)
            if not isinstance(expected, dict):
                raise BadInputError('give the right outputs by name, like {"total": 12}')
            return await client.feedback(*task, expected)


def _typed(text: str) -> Json:
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise BadInputError(f"that is not JSON ({error}); text goes in double quotes") from None


@router.post("/version")
async def act_on_version(form: VersionForm, deps: Given) -> Done:
    name, version = form.workflow, form.version
    if form.action == "reject":
        return Done(message=await deps.client.reject_version(name, version))
    if form.action == "promote":
        await deps.client.promote(name, version, canary=form.canary)
        role = f"gets {form.canary:.0%} of new tasks" if form.canary else "is live"
        return Done(message=f"version {version} of {name} {role}")
    # The page may be old, and a second rollback would undo a version that nobody meant.
    versions = await deps.client.versions(name)
    canary = [one["version"] for one in versions if one["standing"] == "canary"]
    (undone, *_) = canary or [one["version"] for one in versions if one["live"]]
    if undone != version:
        raise BadInputError(f"a rollback would now undo version {undone}, not {version}")
    return Done(message=f"version {await deps.client.rollback(name)} of {name} is live")


@router.post("/incident")
async def act_on_incident(form: IncidentForm, deps: Given) -> Done:
    act = deps.client.retry_incident if form.action == "retry" else deps.client.stop_incident
    return Done(message=await act(form.id))


@router.post("/specification")
async def act_on_specification(form: SpecificationForm, deps: Given) -> Done:
    specs = await deps.client.specs(form.workflow, form.action, form.id)
    if form.action == "pin":
        return Done(message=f"it is a check of version {specs['version']}, which is live")
    return Done(message="it is muted" if form.action == "mute" else "it counts again")
