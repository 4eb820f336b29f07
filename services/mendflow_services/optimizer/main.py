"""Wires the optimizer, which asks the monitor what was recorded."""

from functools import partial

from mendflow.adapters.analytics.recorded import read_recorded
from mendflow.adapters.bus import insight
from mendflow.adapters.bus.connection import UnavailableError
from mendflow.model.base import Json
from mendflow.model.insight import ReportRequest
from mendflow.model.report_card import ReportCard
from mendflow.optimization.baseline import baseline_card
from mendflow_services.service import Service


async def serve(service: Service) -> None:
    service.answer(insight.REPORT, partial(_report, service))
    await service.run()


async def _report(service: Service, request: ReportRequest) -> ReportCard:
    name = request.workflow
    version = request.version or (await service.versions.release(name)).live
    workflow = await service.versions.workflow(name, version)

    async def ask(query: str) -> list[dict[str, Json]]:
        table = await insight.table(service.bus, query, {"workflow": name, "version": version})
        if table.is_behind:
            raise UnavailableError("the monitor is still reading a backlog; ask a little later")
        return table.as_objects()

    return baseline_card(workflow, version, await read_recorded(ask))
