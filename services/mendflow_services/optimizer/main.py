"""Wires the optimizer: report cards from what the monitor recorded, and experiments."""

from functools import partial

from mendflow.adapters.analytics.recorded import read_recorded
from mendflow.adapters.bus import channels, experiments, insight
from mendflow.adapters.bus.leases import Leases
from mendflow.model.insight import ReportRequest
from mendflow.model.report_card import ReportCard
from mendflow.optimization.baseline import baseline_card
from mendflow_services.optimizer.experiments import Experiments
from mendflow_services.optimizer.forgetting import Forgetting
from mendflow_services.optimizer.requests import Requests
from mendflow_services.optimizer.traffic import ask_monitor
from mendflow_services.service import Service


async def serve(service: Service) -> None:
    store, leases = experiments.ExperimentStore(service.bus), Leases(service.bus, service.id)
    await service.provision(store, leases.bucket)
    requests, running = Requests(service, store), Experiments(service, store, leases)
    service.answer(insight.REPORT, partial(_report, service))
    service.answer(experiments.START, requests.start)
    service.answer(experiments.STOP, requests.stop)
    service.consume_raw(experiments.DRIFT, requests.on_drift)
    service.consume(channels.ERASED, Forgetting(store).erase)
    service.in_background(running.watch)
    await service.run(running.drain)


async def _report(service: Service, request: ReportRequest) -> ReportCard:
    name = request.workflow
    version = request.version or (await service.versions.release(name)).live
    workflow = await service.versions.workflow(name, version)
    recorded = await read_recorded(partial(ask_monitor, service, workflow=name, version=version))
    return baseline_card(workflow, version, recorded)
