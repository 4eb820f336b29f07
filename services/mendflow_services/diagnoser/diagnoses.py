"""Makes an incident's one diagnosis, from its sample and the runs around it."""

import asyncio
import logging
from typing import Any

from mendflow.adapters.bus.evidence import Evidence, Learned, source_of, spread
from mendflow.adapters.bus.incidents import Dossier, Incidents
from mendflow.adapters.bus.trials import RemoteTrials
from mendflow.diagnosis import diagnose, refine
from mendflow.engine.ports import ChatModel
from mendflow.model.base import MendflowError
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.identity import RunId
from mendflow.model.incidents import Incident
from mendflow.model.trace import Trace
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

PASSING_RUNS, FAILED_RUNS = 20, 10
REFINE_SECONDS, REFINE_SECONDS_WITH_MODEL = 20, 120


class Diagnoses:
    def __init__(
        self, service: Service, incidents: Incidents, evidence: Evidence, chat: ChatModel
    ) -> None:
        self._service = service
        self._incidents = incidents
        self._evidence = evidence
        self._chat = chat
        self._trials = RemoteTrials(service.bus)

    async def make(self, incident: Incident, learned: Learned, *, ask_model: bool = True) -> None:
        name, sample = incident.workflow, RunId.parse(incident.sample)
        logs = (await self._service.runs.of_task(name, sample.task))[: sample.number]
        if len(logs) < sample.number:
            return
        trace = await self._evidence.trace(logs[-1])
        failed = list((await self._incidents.ledger(incident.id)).failed_at)
        others = [*learned.runs[-PASSING_RUNS:], *spread(failed, FAILED_RUNS)]
        context = {
            "workflow": trace.definition,
            "profile": learned.profile,
            "others": await self._evidence.traces(set(others) - {incident.sample}),
            "previous": await self._evidence.previous(name, incident.version or 0),
            "muted": await self._evidence.muted_in(name),
        }
        events = [log.events for log in logs]
        means = {"called": trace.called, "logs": events, "run_trial": self._trials}
        diagnosis = await self.of(trace, context, means, ask_model=ask_model)
        sources = {source_of(run) for run in (incident.sample, *others, *learned.runs)}

        def note_sources(old: Dossier | None) -> Dossier:
            return (old or Dossier()).model_copy(update={"sources": sorted(sources)})

        await self._incidents.dossiers.update(incident.id, note_sources)
        await self.publish(incident, diagnosis)

    async def of(
        self,
        trace: Trace,
        context: dict[str, Any],
        means: dict[str, Any],
        *,
        ask_model: bool = True,
    ) -> Diagnosis:
        """Trials and a model sharpen a diagnosis, but an incident never waits long for them."""
        context = context | {"precedents": (await self._incidents.pool()).precedents}
        model = self._service.settings.model if ask_model else None
        chat = self._chat if model else None
        try:
            try:
                async with asyncio.timeout(REFINE_SECONDS_WITH_MODEL if model else REFINE_SECONDS):
                    return await refine(trace, chat=chat, model=model, **means, **context)
            except (MendflowError, TimeoutError) as error:
                logger.warning("%s is diagnosed from its trace alone: %r", trace.id, error)
                return diagnose(trace, **context)
        except Exception:
            logger.exception("%s cannot be diagnosed", trace.id)
            summary = "mendflow could not diagnose this; see the diagnoser's log."
            return Diagnosis(cause="unknown", summary=summary)

    async def publish(self, incident: Incident, diagnosis: Diagnosis) -> None:
        await self._incidents.set(incident.id, diagnosis=diagnosis)
        if incident.diagnosis is None:
            where = f" at {diagnosis.step}" if diagnosis.step else ""
            message = f"runs fail{where}: {diagnosis.cause}; see `mendflow incidents {incident.id}`"
            facts = diagnosis.model_dump(include={"step", "cause"})
            await self._incidents.announce(incident, "incident", message, **facts)
