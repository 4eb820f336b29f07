"""One search for a patch: gathers the recorded runs, runs `repair`, and adds to the pool."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mendflow.adapters.bus.connection import BUS_ERRORS, UnavailableError
from mendflow.adapters.bus.evidence import Evidence, source_of, spread
from mendflow.adapters.bus.incidents import POOL, Incidents
from mendflow.adapters.bus.runs import RunLog
from mendflow.adapters.bus.trials import RemoteTrials
from mendflow.diagnosis import trace_of
from mendflow.engine.ports import ChatModel
from mendflow.model.base import BadInputError, MendflowError
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.identity import RunId
from mendflow.model.inputs import resolve_inputs
from mendflow.model.messages import Task
from mendflow.model.repair import Experience, RepairBudget, RepairReport
from mendflow.model.workflow import Workflow
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

# The search derives its patch from a few of these, and proves it on all.
FAILED_CASES = 40
LATEST_PASSING, EARLIER_PASSING = 16, 16
SEARCHES_AT_ONCE = 4


@dataclass(frozen=True)
class Found:
    report: RepairReport
    patched: Workflow
    """The workflow that the patch is for, as it was."""
    parent: int
    sources: list[str]


class Searches:
    def __init__(
        self, service: Service, incidents: Incidents, evidence: Evidence, chat: ChatModel
    ) -> None:
        self._service = service
        self._incidents = incidents
        self._evidence = evidence
        self._chat = chat
        self._trials = RemoteTrials(service.bus)
        self._room = asyncio.Semaphore(SEARCHES_AT_ONCE)

    async def search(
        self,
        name: str,
        version: int,
        failed: Sequence[str],
        budget: RepairBudget,
        diagnosis: Diagnosis | None = None,
    ) -> Found:
        """Raises UnavailableError if it is worth trying again as it is."""
        async with self._room:
            workflow = await self._service.versions.workflow(name, version)
            called = await self._evidence.called_by(workflow)
            learned = await self._evidence.learned(name)
            latest, earlier = learned.runs[-LATEST_PASSING:], learned.runs[:-LATEST_PASSING]
            passed = await self._tasks([*spread(earlier, EARLIER_PASSING), *latest])
            # A run that feedback has contradicted since is another incident's to explain.
            tasks = {task: logs for task, logs in passed.items() if _still_passes(logs[-1])}
            tasks |= await self._tasks(spread(failed, FAILED_CASES))
            context = {
                "diagnosis": diagnosis,
                "profile": learned.profile,
                "previous": await self._evidence.previous(name, version),
                "called": {name: one for name, (one, _) in called.items()},
                "experience": await self._incidents.pool(),
                "budget": budget,
            }
            try:
                report = await self._repair(workflow, list(tasks.values()), context)
            except (UnavailableError, *BUS_ERRORS):
                raise
            except Exception as error:
                report = _given_up(name, error)
        await self._incidents.experience.update(
            POOL, lambda old: (old or Experience()).merged(report.learned)
        )
        sources = sorted(source_of(logs[-1].run) for logs in tasks.values())
        return Found(report, *called.get(report.workflow, (workflow, version)), sources)

    async def _repair(
        self, workflow: Workflow, tasks: list[list[RunLog]], context: dict[str, Any]
    ) -> RepairReport:
        # Only now, so that a repairer with nothing to repair stays small.
        from mendflow.repair import RecordedCase, repair

        taken = [(task, logs) for logs in tasks if (task := _task_for(workflow, logs[-1]))]
        if all(_still_passes(logs[-1]) for _, logs in taken):
            raise MendflowError("no failed run is left whose inputs the live version takes")
        cases = [RecordedCase(task, [log.events for log in logs]) for task, logs in taken]
        model, models = self._service.settings.model, self._service.settings.models
        chat = self._chat if model else None
        return await repair(
            workflow, cases, self._trials, models=models, chat=chat, model=model, **context
        )

    async def _tasks(self, runs: Sequence[str]) -> dict[str, list[RunLog]]:
        """Each run with those that it continues; of one task's runs, the last named."""
        last = {run.task: run for run in map(RunId.parse, runs)}.values()
        found = await asyncio.gather(*(self._service.runs.of_task(*run[:2]) for run in last))
        return {run.task: logs[: run.number] for run, logs in zip(last, found, strict=True) if logs}


def _still_passes(log: RunLog) -> bool:
    return trace_of(log.events).status == "succeeded"


def _task_for(workflow: Workflow, log: RunLog) -> Task | None:
    """With its late feedback. None if the workflow no longer takes its inputs."""
    task = log.state.admitted.task
    try:
        inputs = resolve_inputs(workflow, task.inputs)
    except BadInputError:
        return None
    expected = log.state.expected or None
    return task.model_copy(update={"inputs": inputs, "expected": expected})


def _given_up(workflow: str, error: Exception) -> RepairReport:
    reason = str(error)
    if not isinstance(error, MendflowError):
        logger.error("the repair of %s met a fault of mendflow's", workflow, exc_info=error)
        reason = "mendflow itself failed; see the repairer's log"
    diagnosis = Diagnosis(summary=reason)
    return RepairReport(verdict="unrepaired", reason=reason, workflow=workflow, diagnosis=diagnosis)
