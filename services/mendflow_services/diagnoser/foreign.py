"""Diagnoses other programs' failed traces, whose spans may arrive in several batches."""

import asyncio
import logging
import re
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from mendflow.adapters.bus import insight
from mendflow.adapters.bus.connection import Bus, patiently
from mendflow.adapters.bus.incidents import Filed, Incidents, NoSuchIncidentError
from mendflow.adapters.bus.layout import DAY
from mendflow.adapters.bus.leases import Leases
from mendflow.diagnosis import Profile, signature
from mendflow.model import limits, spans
from mendflow.model.incidents import Incident, incident_id
from mendflow.model.spans import Span
from mendflow.model.trace import Trace
from mendflow_services.chores import Chores
from mendflow_services.diagnoser.diagnoses import Diagnoses
from mendflow_services.diagnoser.tail import Tail
from mendflow_services.foreign_runs import run_of_trace
from mendflow_services.recent import Recent

logger = logging.getLogger(__name__)

# A trace is taken to be whole after this much silence: briefly once its root span has come.
QUIET_SECONDS, ROOTLESS_SECONDS = 0.5, 10.0
PLATFORM = "otel"
EXPIRE_EVERY_SECONDS = 3600
HELD_BYTES = 4 * limits.MIB
PROGRAMS, PASSING_TRACES = 50, 5


@dataclass
class _Gathered:
    spans: dict[str, Span] = field(default_factory=dict)
    size: float = 0
    due: float = 0
    since: int | None = None
    """The first batch that brought a span that has not been looked at."""


@dataclass
class _Program:
    profile: Profile = field(default_factory=Profile)
    passing: deque[Trace] = field(default_factory=lambda: deque(maxlen=PASSING_TRACES))


class ForeignTraces:
    def __init__(
        self, bus: Bus, incidents: Incidents, leases: Leases, diagnoses: Diagnoses
    ) -> None:
        self._bus = bus
        self._incidents = incidents
        self._leases = leases
        self._diagnoses = diagnoses
        self._traces: dict[str, _Gathered] = {}
        """Kept after they are looked at, for spans that come late; the latest last."""
        self._size = 0.0
        self._programs = Recent[str, _Program](PROGRAMS)
        self._chores = Chores(self._look_at_all, pause=0.1)

    async def follow(self) -> None:
        async for entry in Tail(self._bus, insight.SPANS, self._oldest_held).entries():
            try:
                read = partial(self._bus.body_of, entry.data, entry.headers)
                body = await asyncio.wait_for(patiently(read, entry.subject), 60)
                batch = insight.SPANS.message.model_validate_json(body)
            except (ValueError, TimeoutError) as error:
                logger.warning("a batch of spans cannot be read: %s", type(error).__name__)
                continue
            for span in batch.spans:
                if spans.RUN not in span.attributes:
                    self._gather(span, len(body) / len(batch.spans), entry.sequence)
            looked = self._chores.stir("")
            if self._size > 2 * HELD_BYTES:
                await looked.wait()

    async def expire(self, retention_days: float) -> None:
        """No task stands behind these runs, so no erasure ever takes them away."""
        while True:
            drop = partial(self._drop_before, time.time() - retention_days * DAY)
            await patiently(drop, "dropping old foreign runs")
            await asyncio.sleep(EXPIRE_EVERY_SECONDS)

    async def _drop_before(self, cutoff: float) -> None:
        for incident in (await self._incidents.records.items()).values():
            if incident.platform == PLATFORM and incident.opened_at < cutoff:
                failed_at = (await self._incidents.ledger(incident.id)).failed_at
                await self._take_out(incident.id, *(r for r in failed_at if failed_at[r] < cutoff))

    def _oldest_held(self) -> int | None:
        return min((one.since for one in self._traces.values() if one.since), default=None)

    def _gather(self, span: Span, size: float, sequence: int) -> None:
        trace = self._traces[span.trace_id] = self._traces.pop(span.trace_id, _Gathered())
        trace.spans[span.span_id] = span
        trace.size, self._size = trace.size + size, self._size + size
        trace.since = trace.since or sequence
        trace.due = time.monotonic() + QUIET_SECONDS

    async def _look_at_all(self, key: str) -> None:
        for trace_id, gathered in list(self._traces.items()):
            is_crowded = self._size > HELD_BYTES
            if gathered.since and (is_crowded or _is_whole(gathered)):
                size = gathered.size
                await self._look_at(trace_id, list(gathered.spans.values()))
                gathered.since = None if gathered.size == size else gathered.since
            if is_crowded and not gathered.since:
                self._size -= self._traces.pop(trace_id).size
        if self._oldest_held():
            self._chores.stir_in(QUIET_SECONDS, key)

    async def _look_at(self, trace_id: str, found: list[Span]) -> None:
        from mendflow.formats.traces import traces_of_spans

        await asyncio.sleep(0)
        try:
            marked = [self._study(trace, found[0].service) for trace in traces_of_spans(found)]
        except Exception:
            logger.exception("the trace %s cannot be read", trace_id)
            return
        for number, (trace, name, mark) in enumerate(marked, 1):
            if trace.status == "failed":
                await self._file(trace, name, mark, run_of_trace(_slug(trace_id), number))

    def _study(self, trace: Trace, service: str) -> tuple[Trace, str, str]:
        name = _slug(trace.workflow or service)
        program = self._programs[name] = self._programs.get(name, _Program())
        if trace.status == "succeeded":
            program.profile.learn(trace)
            program.passing.append(trace)
        # With no profile: that lives only in memory, and a signature must outlast a restart.
        return trace, name, signature(trace) if trace.status == "failed" else ""

    async def _file(self, trace: Trace, name: str, mark: str, run: str) -> None:
        incidents, now = self._incidents, time.time()
        key = incident_id(PLATFORM, name, None, mark)
        async with self._leases.hold("foreign"):
            filed = await incidents.filed.get(run)
            if filed and filed.incident != key:
                # Spans that came late show another cause.
                await self._take_out(filed.incident, run)
            new = Incident(
                id=key, workflow=name, version=None, platform=PLATFORM, opened_at=now, sample=run
            )
            incident = await incidents.records.update(key, lambda old: old or new)
            await incidents.file(run, Filed(incident=key, at=int(now * 1000)))
            await incidents.recount(key)
            if incident.diagnosis is None or incident.sample == run:
                program = self._programs.get(name, _Program())
                context = {"profile": program.profile, "others": list(program.passing)}
                await self._diagnoses.publish(
                    incident, await self._diagnoses.of(trace, context, {})
                )

    async def _take_out(self, incident: str, *runs: str) -> None:
        for run in runs:
            await self._incidents.unfile(run)
        if (await self._incidents.ledger(incident)).failed_at:
            with suppress(NoSuchIncidentError):
                await self._incidents.recount(incident)
        else:
            await self._incidents.delete(incident)


def _is_whole(gathered: _Gathered) -> bool:
    has_root = any(span.parent_id is None for span in gathered.spans.values())
    return time.monotonic() >= gathered.due + (0 if has_root else ROOTLESS_SECONDS)


def _slug(name: str) -> str:
    """Something that can be one token of a subject."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:64] or "unnamed"
