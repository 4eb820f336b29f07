"""Wires the planner. Any number may run: all admit tasks, and one of them assigns runs."""

from mendflow.adapters.bus import channels
from mendflow_services.planner.admission import Admissions
from mendflow_services.planner.control import Controls
from mendflow_services.planner.dispatch import Dispatcher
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
    service.answer(channels.CONTROL, Controls(service).apply)
    service.in_background(Schedules(service, releases).keep)
    retention = Retention(service, lambda: dispatcher.is_leading)
    service.answer(channels.ERASE, retention.erase)
    service.in_background(retention.keep)
    await service.run()
