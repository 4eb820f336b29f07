"""Wires the repairer. Any number may run; each workflow is repaired by one at a time."""

from contextlib import aclosing

from mendflow.adapters.bus import healing
from mendflow.adapters.bus.evidence import Evidence
from mendflow.adapters.bus.incidents import Incidents
from mendflow.adapters.bus.leases import Leases
from mendflow.adapters.chat import LiteLlmChat
from mendflow_services.repairer.edits import Edits
from mendflow_services.repairer.repairs import Repairs
from mendflow_services.repairer.searches import Searches
from mendflow_services.service import Service

EDITS_AT_ONCE = 4


async def serve(service: Service) -> None:
    bus = service.bus
    incidents, leases = Incidents(bus), Leases(bus, service.id)
    evidence = Evidence(bus, service.versions, service.runs)
    await service.provision(incidents, evidence, leases.bucket)
    async with aclosing(LiteLlmChat(service.settings)) as chat:
        searches = Searches(service, incidents, evidence, chat)
        Repairs(service, incidents, leases, searches).attach()
        service.consume(healing.EDIT, Edits(service, searches).edit, workers=EDITS_AT_ONCE)
        await service.run()
