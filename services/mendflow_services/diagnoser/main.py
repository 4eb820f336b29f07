"""Wires the diagnoser. Any number may run."""

from contextlib import aclosing

from mendflow.adapters.bus import channels, healing
from mendflow.adapters.bus.evidence import Evidence
from mendflow.adapters.bus.incidents import Incidents
from mendflow.adapters.bus.leases import Leases
from mendflow.adapters.chat import LiteLlmChat
from mendflow.model.incidents import RunRef
from mendflow.model.messages import FeedbackGiven
from mendflow_services.diagnoser.diagnoses import Diagnoses
from mendflow_services.diagnoser.filing import Filing
from mendflow_services.diagnoser.foreign import ForeignTraces
from mendflow_services.diagnoser.forgetting import Forgetting
from mendflow_services.diagnoser.intake import Intake
from mendflow_services.diagnoser.learning import Learning
from mendflow_services.diagnoser.specs import Specifications
from mendflow_services.diagnoser.tail import cursors
from mendflow_services.service import Service

FAILURES_AT_ONCE = 64


async def serve(service: Service) -> None:
    bus = service.bus
    incidents, leases = Incidents(bus), Leases(bus, service.id)
    evidence = Evidence(bus, service.versions, service.runs)
    await service.provision(incidents, evidence, leases.bucket, cursors(bus))

    async with aclosing(LiteLlmChat(service.settings)) as chat:
        learning = Learning(service, incidents, evidence)
        intake = Intake(bus, learning)
        diagnoses = Diagnoses(service, incidents, evidence, chat)
        forgetting = Forgetting(service, incidents, learning, diagnoses)
        filing = Filing(service, incidents, evidence, learning, diagnoses, forgetting)

        async def take_result(ended: RunRef) -> None:
            await intake.catch_up(ended.sequence)
            await filing.take(ended.run)

        async def take_feedback(given: FeedbackGiven) -> None:
            await filing.take(given.run)

        service.in_background(intake.follow)
        foreign = ForeignTraces(bus, incidents, leases, diagnoses)
        service.in_background(foreign.follow)
        service.in_background(lambda: foreign.expire(service.settings.retention_days))
        service.consume(healing.ENDED, take_result, workers=FAILURES_AT_ONCE)
        service.consume(channels.FEEDBACK, take_feedback, workers=FAILURES_AT_ONCE)
        service.consume(channels.ERASED, forgetting.erase)
        service.answer(healing.SPECS, Specifications(service, evidence, learning).answer)
        await service.run()
