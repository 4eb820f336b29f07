"""Wires the planner. Any number may run: all admit tasks, and one of them assigns runs."""

from mendflow.adapters.bus import channels, healing
from mendflow.adapters.bus.connection import patiently
from mendflow.adapters.bus.incidents import Incidents
from mendflow.adapters.bus.leases import Leases
from mendflow.model.messages import Control, Controlled
from mendflow_services.planner.admission import Admissions
from mendflow_services.planner.canary import Canaries
from mendflow_services.planner.control import Controls
from mendflow_services.planner.dispatch import Dispatcher
from mendflow_services.planner.finishing import Finishing
from mendflow_services.planner.gate import Gate
from mendflow_services.planner.proposals import Proposals
from mendflow_services.planner.releases import Releases
from mendflow_services.planner.retention import Retention
from mendflow_services.planner.schedules import Schedules
from mendflow_services.service import Service

ADMISSIONS_AT_ONCE = 256


async def serve(service: Service) -> None:
    releases = Releases(service)
    releases.attach()
    dispatcher = Dispatcher(service)
    dispatcher.attach()
    admissions = Admissions(service, releases)
    service.consume_raw(channels.SUBMIT, admissions.receive, workers=ADMISSIONS_AT_ONCE)
    finishing = await _attach_healing(service, releases)
    controls = Controls(service)

    async def control(request: Control) -> Controlled:
        controlled = await controls.apply(request)
        if request.action == "cancel":
            await finishing.note_cancel(controlled.run)
        return controlled

    service.answer(channels.CONTROL, control)
    service.answer(channels.RUNS_OF, controls.runs_of)
    service.in_background(Gate(service, lambda: dispatcher.is_leading).keep)
    service.in_background(Schedules(service, releases).keep)
    retention = Retention(service, lambda: dispatcher.is_leading)
    service.answer(channels.ERASE, retention.erase)
    service.in_background(retention.keep)
    await service.run()


async def _attach_healing(service: Service, releases: Releases) -> Finishing:
    incidents, leases = Incidents(service.bus), Leases(service.bus, service.id)
    await patiently(incidents.provision, "creating the buckets")
    await patiently(leases.bucket.provision, "creating the buckets")
    service.answer(healing.PROPOSE, Proposals(service).propose)
    releases.listeners.append(Canaries(service, releases).on_release)
    finishing = Finishing(service, releases, incidents, leases)
    finishing.attach()
    return finishing
