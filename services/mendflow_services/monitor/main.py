"""Wires the monitor. Any number may run, each with a data folder and a port of its own."""

import asyncio
import gc
from functools import partial

from mendflow.adapters.analytics.queries import Queries
from mendflow.adapters.analytics.warehouse import Warehouse
from mendflow.adapters.bus import insight, layout
from mendflow.adapters.bus.connection import patiently
from mendflow.client import Client
from mendflow.model.insight import Exported, Query
from mendflow_services.monitor.alerts import AlertPoster, announce_budgets
from mendflow_services.monitor.api.app import create_app
from mendflow_services.monitor.api.server import HttpServer
from mendflow_services.monitor.deps import Deps
from mendflow_services.monitor.marks import Marks
from mendflow_services.monitor.metrics import Metrics
from mendflow_services.monitor.projection import Projection
from mendflow_services.monitor.roll_call import RollCall
from mendflow_services.service import Service

# A batch makes this many objects, and none of them is garbage before it is written.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


async def serve(service: Service) -> None:
    settings, marks = service.settings, Marks(service.bus)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    store = await patiently(marks.identify_store, "creating the buckets")
    warehouse = Warehouse(settings.data, store, settings.sql_memory_mb)
    queries, metrics = Queries(warehouse, settings.sql_seconds), Metrics()
    projection = Projection(service, warehouse, queries)
    projection.on_results += [partial(announce_budgets, service.bus, marks), metrics.count]
    roll_call = RollCall(service)
    roll_call.attach()
    if settings.alert_url:
        await AlertPoster(service, settings.alert_url.get_secret_value()).attach(marks)
    async with Client(settings.nats_url) as client:
        deps = Deps(
            settings=settings,
            bus=service.bus,
            client=client,
            versions=service.versions,
            runs=service.runs,
            roster=roll_call.alive,
            projection=projection,
            queries=queries,
            metrics=metrics,
            stopping=service.stopping,
        )
        server = HttpServer(create_app(deps), settings.host, settings.port, service.stopping)
        await asyncio.to_thread(warehouse.open)
        service.answer(insight.SQL, deps.sql)
        service.answer(insight.EXPORT, partial(_export, deps))
        service.in_background(projection.keep)
        service.in_background(server.keep)
        await service.run(server.until_stopped)
        await projection.close()


async def _export(deps: Deps, query: Query) -> Exported:
    async with deps.parquet(query) as (path, rows):
        store = await deps.bus.js.object_store(layout.PASSING_BLOBS)
        with path.open("rb") as content:
            await store.put(path.name, content)
        return Exported(name=path.name, rows=rows)
