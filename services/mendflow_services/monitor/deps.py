"""What the HTTP API and the dashboard work with.

Before any handler runs, the access rules have been applied: Host, Origin, the token and the size
of the body. A read-only token gets only as far as GET handlers, where `request.state.may_act` is
false. A `BadInputError` that a handler lets through is answered with 422.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from mendflow.adapters.analytics.queries import ROWS, Queries
from mendflow.adapters.bus.connection import Bus, UnavailableError
from mendflow.adapters.bus.runs import Runs
from mendflow.adapters.bus.versions import Versions
from mendflow.client import Client
from mendflow.model.allocation import Heartbeat
from mendflow.model.base import BadInputError, Json
from mendflow.model.insight import Query, Table
from mendflow.model.settings import Settings
from mendflow_services.monitor.metrics import Metrics
from mendflow_services.monitor.projection import Projection

CATCH_UP_SECONDS = 10.0
# A page makes several queries, and would rather be a moment behind than slow.
PAGE_CATCH_UP_SECONDS = 0.25


@dataclass
class Deps:
    settings: Settings
    bus: Bus
    client: Client
    versions: Versions
    runs: Runs
    roster: Callable[[], list[Heartbeat]]
    projection: Projection
    queries: Queries
    metrics: Metrics
    stopping: asyncio.Event
    """Whatever streams or waits must end when this is set."""
    _asked_at: float = field(default=0, init=False)

    async def rows(
        self, query: str, parameters: Mapping[str, Json] | None = None
    ) -> list[dict[str, Json]]:
        """For a page's own query, with a value for each `$name`. Times come as ISO 8601 text."""
        if time.monotonic() - self._asked_at > PAGE_CATCH_UP_SECONDS:
            await self.projection.catch_up(PAGE_CATCH_UP_SECONDS)
            self._asked_at = time.monotonic()
        return (await self.queries.table(query, parameters)).as_objects()

    async def sql(self, query: Query, *, rows: int | None = None) -> Table:
        """For a person's query. It is cut at `rows`; without that, too many rows are an error."""
        is_current = await self.projection.catch_up(CATCH_UP_SECONDS)
        table = await self.queries.table(query.query, query.parameters, rows=rows or ROWS)
        if table.is_cut and rows is None:
            raise BadInputError(
                f"the answer has more than {ROWS:,} rows; add a LIMIT, or export it as Parquet"
            )
        return table.model_copy(update={"is_behind": not is_current})

    @asynccontextmanager
    async def parquet(self, query: Query) -> AsyncIterator[tuple[Path, int]]:
        """A file that lasts as long as the block, and the number of its rows."""
        if not await self.projection.catch_up(CATCH_UP_SECONDS):
            raise UnavailableError("the monitor is still reading a backlog; export a little later")
        async with self.queries.parquet(query.query, query.parameters) as exported:
            yield exported


async def _of_app(request: Request) -> Deps:
    deps: Deps = request.app.state.deps
    return deps


Given = Annotated[Deps, Depends(_of_app)]
