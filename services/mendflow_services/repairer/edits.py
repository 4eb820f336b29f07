"""Patches one failed run and lets it go on, where its workflow has `edits`.

An edit is a version that is never live, and the run goes on in it as any failed run does in a
repair: with its recorded answers, and making no effect twice.
"""

import logging

from mendflow.adapters.bus import healing
from mendflow.adapters.bus.runs import RunLog
from mendflow.diagnosis import signature, trace_of
from mendflow.model.base import BadInputError
from mendflow.model.identity import RunId
from mendflow.model.incidents import RunRef
from mendflow.model.repair import RepairBudget
from mendflow.model.versions import Propose
from mendflow.model.workflow import Workflow
from mendflow_services.repairer.searches import Searches
from mendflow_services.service import Service

logger = logging.getLogger(__name__)


class Edits:
    def __init__(self, service: Service, searches: Searches) -> None:
        self._service = service
        self._searches = searches

    async def edit(self, failed: RunRef) -> None:
        run, versions = RunId.parse(failed.run), self._service.versions
        logs = await self._service.runs.of_task(run.workflow, run.task)
        if len(logs) != run.number or logs[-1].state.cancelled:
            return
        numbers = [log.state.admitted.version or 0 for log in logs]
        tried = [await versions.workflow(run.workflow, number) for number in numbers]
        origins = [(await versions.version(run.workflow, number)).origin for number in numbers]
        caps = tried[-1].edits
        if caps is None or origins.count("edit") >= caps.max or _repeats(logs, tried):
            return
        budget = RepairBudget(seconds=caps.seconds, usd=caps.usd)
        found = await self._searches.search(run.workflow, numbers[-1], [failed.run], budget)
        report = found.report
        # A version of a called workflow could not be kept to this run.
        if not (report.patch and report.may_promote_itself and report.workflow == run.workflow):
            return
        if report.patch.apply(tried[-1]) in tried:
            return
        request = Propose(
            workflow=run.workflow, parent=found.parent, patch=report.patch, run=failed.run
        )
        try:
            await self._service.bus.ask(healing.PROPOSE, request)
        except BadInputError as refusal:
            logger.info("%s is not edited: %s", failed.run, refusal)


def _repeats(logs: list[RunLog], workflows: list[Workflow]) -> bool:
    """The task has failed in this very way before, so what was done since has not helped."""
    traces = (trace_of(log.events, one) for log, one in zip(logs, workflows, strict=True))
    *earlier, latest = map(signature, traces)
    return latest in earlier
