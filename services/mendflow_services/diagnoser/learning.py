"""Learns each workflow's profile from its passing runs, and warns when they depart from it.

At low volume it learns from every run. Under load it keeps to a small share of one core, and
learns from the latest runs each time its turn comes.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from contextlib import suppress

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.evidence import Evidence, Learned, source_of
from mendflow.adapters.bus.incidents import Incidents, NoSuchIncidentError
from mendflow.adapters.bus.results import notify
from mendflow.diagnosis import Profile
from mendflow.diagnosis.profile import SUPPORT
from mendflow.model import diagnosis
from mendflow.model.identity import RunId
from mendflow.model.messages import Notice
from mendflow.model.trace import Trace
from mendflow_services.chores import Chores
from mendflow_services.locks import KeyedLocks
from mendflow_services.recent import Recent
from mendflow_services.service import Service

PENDING_RUNS = 128
# Each kept plan is a workflow, so there may be far more workflows than anyone deployed.
CACHED_PROFILES = 256
# A young profile learns without pause, and its growth is news to an open incident.
MILESTONES = (1, 4, 16, 64)
SHARE_OF_A_CORE = 0.02
TURN_SECONDS = 0.05
HURRIED_SECONDS = 1.0
LEAST_PAUSE_SECONDS = 0.2
# A profile names every run that it may quote, so it starts again from the latest now and then.
MOST_RUNS, RUNS_KEPT = 2_000, 300
WARN_AGAIN_SECONDS = layout.DAY


class Learning:
    def __init__(self, service: Service, incidents: Incidents, evidence: Evidence) -> None:
        self._incidents = incidents
        self._service = service
        self._evidence = evidence
        self._pending: defaultdict[str, deque[tuple[int, str]]] = defaultdict(
            lambda: deque(maxlen=PENDING_RUNS)
        )
        self._locks = KeyedLocks()
        self._turns = Chores(self._take_turn)
        self._one_turn = asyncio.Lock()
        self._profiles = Recent[str, Profile](CACHED_PROFILES)

    def note(self, run: str, sequence: int) -> None:
        workflow = RunId.parse(run).workflow
        self._pending[workflow].append((sequence, run))
        self._turns.stir(workflow)

    def oldest_pending(self) -> int | None:
        return min((runs[0][0] for runs in self._pending.values() if runs), default=None)

    async def profile(self, workflow: str) -> Profile:
        """At no cost, once it rests on enough runs; until then, with all that have passed."""
        known = self._profiles.get(workflow)
        if known is None or (known.runs < SUPPORT and self._pending[workflow]):
            return (await self.caught_up(workflow)).profile
        return known

    async def caught_up(self, workflow: str) -> Learned:
        return await self._learn(workflow, HURRIED_SECONDS)

    async def forget(self, workflow: str, sources: Collection[str]) -> None:
        async with self._locks[workflow]:
            await self._relearn(
                workflow, lambda runs: [r for r in runs if source_of(r) not in sources]
            )

    async def _take_turn(self, workflow: str) -> None:
        async with self._one_turn:
            began = time.process_time()
            learned = await self._learn(workflow, TURN_SECONDS)
            # The process's time includes that of whatever else it did meanwhile.
            spent = min(time.process_time() - began, 2 * TURN_SECONDS)
            if learned.profile.runs >= MILESTONES[-1]:
                await asyncio.sleep(spent / SHARE_OF_A_CORE)
        await asyncio.sleep(LEAST_PAUSE_SECONDS)
        if self._pending[workflow]:
            self._turns.stir(workflow)

    async def _learn(self, workflow: str, seconds: float) -> Learned:
        async with self._locks[workflow]:
            pending, traces, until = self._pending[workflow], {}, 0
            deadline = time.process_time() + seconds / 2
            for until, run in list(pending):
                for trace in await self._evidence.traces([run]):
                    traces[until] = trace
                if time.process_time() > deadline:
                    break
            learned = await self._store(workflow, traces)
            while pending and pending[0][0] <= until:
                pending.popleft()
            if len(learned.runs) > MOST_RUNS:
                learned = await self._relearn(workflow, lambda runs: runs[-RUNS_KEPT:])
            self._profiles[workflow] = learned.profile
            return learned

    async def _store(self, workflow: str, traces: dict[int, Trace]) -> Learned:
        if not traces:
            return await self._evidence.learned(workflow)
        muted, drifts = await self._evidence.muted_in(workflow), list[_Drift]()
        before = 0

        def learn(old: Learned | None) -> Learned:
            nonlocal before
            before = old.profile.runs if old else 0
            learned, drifts[:] = _taught(old or Learned(), traces, muted)
            return learned

        learned = await self._evidence.profiles.update(workflow, learn)
        for run, evidence in drifts:
            await self._warn(RunId.parse(run), evidence)
        if any(before < milestone <= learned.profile.runs for milestone in MILESTONES):
            for incident in await self._incidents.of(workflow):
                if incident.diagnosis and incident.status != "resolved":
                    with suppress(NoSuchIncidentError):
                        await self._incidents.set(incident.id, passing=learned.profile.runs)
        return learned

    async def _relearn(self, workflow: str, choose: Callable[[list[str]], list[str]]) -> Learned:
        while True:
            old = await self._evidence.learned(workflow)
            if (runs := choose(old.runs)) == old.runs:
                return old
            profile, kept = Profile(), []
            for run in runs[-RUNS_KEPT:]:
                for trace in await self._evidence.traces([run]):
                    profile.learn(trace)
                    kept.append(run)
            new = old.model_copy(update={"profile": profile, "runs": kept})

            def replace(now: Learned | None, old: Learned = old, new: Learned = new) -> Learned:
                return new if now is None or now.runs == old.runs else now

            if (await self._evidence.profiles.update(workflow, replace)).runs == kept:
                self._profiles[workflow] = profile
                return new

    async def _warn(self, run: RunId, evidence: diagnosis.Evidence) -> None:
        data = evidence.model_dump(include={"step", "assertion", "specification"})
        notice = Notice(
            workflow=run.workflow,
            kind="drift",
            message=f"runs still succeed, but not as they did: {evidence.text}",
            data={"id": run.task, **data},
        )
        await notify(self._service.bus, notice, task=run.task)


_Drift = tuple[str, diagnosis.Evidence]


def _taught(
    old: Learned, traces: dict[int, Trace], muted: Collection[str]
) -> tuple[Learned, list[_Drift]]:
    now, drifts = time.time(), []
    profile, runs = old.profile.model_copy(deep=True), list(old.runs)
    version, of_version = old.version, old.runs_of_version
    warned = {name: at for name, at in old.warned.items() if now - at < WARN_AGAIN_SECONDS}
    for sequence, trace in traces.items():
        if sequence <= old.until or trace.status != "succeeded":
            continue
        if (trace.version or 0) > version:
            version, of_version = trace.version or 0, 0
        # A new version is meant to behave otherwise, so its first runs only teach.
        for evidence in profile.drift(trace, muted) if of_version >= SUPPORT else ():
            if (name := evidence.specification or evidence.text) not in warned:
                warned[name] = now
                drifts.append((trace.id or "", evidence))
        profile.learn(trace)
        runs.append(trace.id or "")
        of_version += 1
    learned = Learned(
        profile=profile,
        runs=runs,
        until=max(old.until, *traces),
        version=version,
        runs_of_version=of_version,
        warned=warned,
    )
    return learned, drifts
