"""Experiments: searches for a better version of a workflow, on its recorded runs."""

from fastapi import APIRouter

from mendflow.adapters.bus import insight
from mendflow.adapters.bus.experiments import START, STOP, ExperimentStore, reference
from mendflow.model.experiments import Experiment, ExperimentDetail, StartExperiment
from mendflow_services.monitor.deps import Given

router = APIRouter(prefix="/v1/experiments", tags=["experiments"])


@router.get("")
async def experiments(deps: Given, workflow: str | None = None) -> list[Experiment]:
    return await ExperimentStore(deps.bus).all(workflow)


@router.post("", status_code=202)
async def start_experiment(request: StartExperiment, deps: Given) -> Experiment:
    """What it finds is proposed as a version, and never made live."""
    return await deps.bus.ask(START, request, timeout=insight.ANSWER_SECONDS)


@router.get("/{id}")
async def experiment(id: str, deps: Given) -> ExperimentDetail:
    """With its progress, and once it has ended its report card."""
    return await ExperimentStore(deps.bus).detail(id)


@router.post("/{id}/stop")
async def stop_experiment(id: str, deps: Given) -> Experiment:
    """End it, and propose nothing."""
    return await deps.bus.ask(STOP, reference(id))
