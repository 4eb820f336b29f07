"""The agents that plans are made of, and the plans of goal tasks."""

from fastapi import APIRouter, HTTPException

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.goals import GoalStore
from mendflow.model.goals import GoalInfo
from mendflow.model.library import AgentInfo, AgentsRequest
from mendflow.model.messages import TaskId
from mendflow_services.monitor.deps import Given

router = APIRouter(prefix="/v1", tags=["planning"])


@router.get("/agents")
async def agents(deps: Given) -> list[AgentInfo]:
    """Every live workflow and every tool, with its life value."""
    return (await deps.bus.ask(channels.AGENTS, AgentsRequest())).agents


@router.get("/agents/{name}")
async def agent(name: str, deps: Given) -> AgentInfo:
    """With the schemas and examples that its runs have shown."""
    return (await deps.bus.ask(channels.AGENTS, AgentsRequest(name=name))).agents[0]


@router.post("/agents/{name}/refresh")
async def refresh_agent(name: str, deps: Given) -> AgentInfo:
    """Give it the life of a new agent, if it has less."""
    return (await deps.bus.ask(channels.AGENTS, AgentsRequest(name=name, refresh=True))).agents[0]


@router.get("/goals")
async def waiting_goals(deps: Given) -> list[GoalInfo]:
    """The goal tasks whose plans wait for approval."""
    return await GoalStore(deps.bus).waiting()


@router.get("/goals/{id}")
async def goal(id: TaskId, deps: Given) -> GoalInfo:
    """How far a goal task has come, with its plan."""
    if found := await GoalStore(deps.bus).describe(id):
        return found
    raise HTTPException(404, f"no goal task {id!r} was admitted, or it was erased")
