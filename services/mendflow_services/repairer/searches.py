"""One search for a patch: gathers the recorded runs, runs `repair`, and adds to the pool."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from mendflow.adapters.bus.connection import BUS_ERRORS, UnavailableError
from mendflow.adapters.bus.evidence import Evidence, ExactTrials, source_of, spread
from mendflow.adapters.bus.incidents import POOL, Incidents
from mendflow.adapters.bus.runs import RunLog
from mendflow.diagnosis import trace_of
from mendflow.engine.ports import ChatModel
from mendflow.model.base import BadInputError, MendflowError
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.identity import RunId
from mendflow.model.inputs import resolve_inputs
from mendflow.model.repair import Experience, RepairBudget, RepairReport
from mendflow.model.workflow import Workflow
from mendflow.repair import RecordedCase, repair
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
        self._trials = ExactTrials(service.bus)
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
            failing = await self._cases(workflow, spread(failed, FAILED_CASES))
            latest, earlier = learned.runs[-LATEST_PASSING:], learned.runs[:-LATEST_PASSING]
            passing = await self._cases(workflow, [*spread(earlier, EARLIER_PASSING), *latest])
            # A run that feedback has contradicted since is another incident's to explain.
            kept = {task: case for task, case in passing.items() if case.passed}
            cases = [one.case for one in (kept | failing).values()]
            settings = self._service.settings
            try:
                if not failing:
                    raise MendflowError(f"no failed run is left that version {version} could take")
                report = await repair(
                    workflow,
                    cases,
                    self._trials,
                    diagnosis=diagnosis,
                    profile=learned.profile,
                    previous=await self._evidence.previous(name, version),
                    called={name: one for name, (one, _) in called.items()},
                    experience=await self._incidents.pool(),
                    models=settings.models,
                    chat=self._chat if settings.model else None,
                    model=settings.model,
                    budget=budget,
                )
            except (UnavailableError, *BUS_ERRORS):
                raise
            except Exception as error:
                report = _given_up(name, error)
        await self._incidents.experience.update(
            POOL, lambda old: (old or Experience()).merged(report.learned)
        )
        sources = sorted({source_of(run) for run in (*spread(failed, FAILED_CASES), *learned.runs)})
        return Found(report, *called.get(report.workflow, (workflow, version)), sources)

    async def _cases(self, workflow: Workflow, runs: Sequence[str]) -> dict[str, "_Case"]:
        numbers = {run.task: run.number for run in map(RunId.parse, runs)}
        read = (self._service.runs.of_task(workflow.name, task) for task in numbers)
        found = zip(numbers.items(), await asyncio.gather(*read), strict=True)
        cases = {task: _case(workflow, logs[:number]) for (task, number), logs in found if logs}
        return {task: case for task, case in cases.items() if case}


@dataclass(frozen=True)
class _Case:
    case: RecordedCase
    passed: bool


def _case(workflow: Workflow, logs: list[RunLog]) -> _Case | None:
    """None if the workflow no longer takes the task's inputs."""
    state = logs[-1].state
    task = state.admitted.task
    try:
        inputs = resolve_inputs(workflow, task.inputs)
    except BadInputError:
        return None
    expected = ((task.expected or {}) | (state.feedback or {})) or None
    task = task.model_copy(update={"inputs": inputs, "expected": expected})
    passed = trace_of(logs[-1].events).status == "succeeded"
    return _Case(RecordedCase(task, [log.events for log in logs]), passed)


def _given_up(workflow: str, error: Exception) -> RepairReport:
    reason = str(error)
    if not isinstance(error, MendflowError):
        logger.error("the repair of %s met a fault of mendflow's", workflow, exc_info=error)
        reason = "mendflow itself failed; see the repairer's log"
    diagnosis = Diagnosis(summary=reason)
    return RepairReport(verdict="unrepaired", reason=reason, workflow=workflow, diagnosis=diagnosis)
