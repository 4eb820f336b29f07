"""Wires the planner. Any number may run: all admit tasks, and one of them assigns runs."""

from functools import partial

from mendflow.adapters.bus import channels, healing
from mendflow.adapters.bus.goals import GoalStore
from mendflow.adapters.bus.incidents import Incidents
from mendflow.adapters.bus.leases import Leases
from mendflow.adapters.bus.library import AgentLibrary
from mendflow.model.messages import Control, Controlled
from mendflow_services.planner.admission import Admissions
from mendflow_services.planner.canary import Canaries
from mendflow_services.planner.control import Controls
from mendflow_services.planner.dispatch import Dispatcher
from mendflow_services.planner.finishing import Finishing
from mendflow_services.planner.gate import Gate
from mendflow_services.planner.goals import Goals
from mendflow_services.planner.lives import Lives
from mendflow_services.planner.plans import Planning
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
    goals = await _attach_planning(service, releases)
    admissions = Admissions(service, releases, goals)
    service.consume_raw(channels.SUBMIT, admissions.receive, workers=ADMISSIONS_AT_ONCE)
    finishing = await _attach_healing(service, releases)
    controls = Controls(service)

    async def control(request: Control) -> Controlled:
        controlled = await controls.apply(request)
        if request.action == "cancel":
            await finishing.note_cancel(controlled.run)
        return controlled

    service.answer(channels.CONTROL, partial(goals.control, on_run=control))
    service.answer(channels.RUNS_OF, goals.passing_on(controls.runs_of))
    service.answer(healing.RETRY_TASK, goals.passing_on(finishing.retry_task))
    service.in_background(Gate(service, lambda: dispatcher.is_leading).keep)
    service.in_background(Schedules(service, releases).keep)
    retention = Retention(service, goals, lambda: dispatcher.is_leading)
    service.answer(channels.ERASE, retention.erase)
    service.in_background(retention.keep)
    await service.run()


async def _attach_planning(service: Service, releases: Releases) -> Goals:
    store = GoalStore(service.bus)
    library = AgentLibrary(service.bus, service.versions, service.runs)
    await service.provision(store, library.careers)
    lives = Lives(service, releases, library, store)
    service.answer(channels.AGENTS, lives.describe)
    service.consume(channels.FEEDBACK, lives.take_feedback)
    goals = Goals(service, releases, store, Planning(service, releases, library, store, lives))
    goals.attach()
    return goals


async def _attach_healing(service: Service, releases: Releases) -> Finishing:
    incidents, leases = Incidents(service.bus), Leases(service.bus, service.id)
    await service.provision(incidents, leases.bucket)
    service.answer(healing.PROPOSE, Proposals(service).propose)
    releases.listeners.append(Canaries(service, releases).on_release)
    finishing = Finishing(service, releases, incidents, leases)
    finishing.attach()
    return finishing
