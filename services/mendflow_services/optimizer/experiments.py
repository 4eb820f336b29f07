"""Carries out experiments, one at a time on each optimizer, and proposes what they find.

Whichever optimizer holds an experiment's lease goes on from its last checkpoint.
"""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from mendflow.adapters.bus import channels, healing
from mendflow.adapters.bus.connection import BUS_ERRORS, UnavailableError
from mendflow.adapters.bus.experiments import ExperimentStore
from mendflow.adapters.bus.leases import Leases
from mendflow.adapters.bus.results import notify
from mendflow.adapters.bus.trials import RemoteTrials
from mendflow.formats.patching import diff_of, patch_text
from mendflow.model.base import BadInputError, MendflowError
from mendflow.model.experiments import Experiment
from mendflow.model.messages import Notice
from mendflow.model.optimization import SearchOptions
from mendflow.model.report_card import ReportCard
from mendflow.model.versions import Promote, Propose
from mendflow_services.chores import Chores
from mendflow_services.optimizer.forgetting import ERASED
from mendflow_services.optimizer.traffic import read_cases
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

PROGRESS_SECONDS = 0.5


class Experiments:
    def __init__(self, service: Service, store: ExperimentStore, leases: Leases) -> None:
        self._service = service
        self._store = store
        self._leases = leases
        self._chores = Chores(self._tend)
        self._telling = Chores(self._tell, pause=PROGRESS_SECONDS)
        self._turn = asyncio.Lock()
        self._searches: dict[str, asyncio.Task[ReportCard]] = {}
        self._progress: dict[str, str] = {}

    async def watch(self) -> None:
        async for key, experiment in self._store.records.watch():
            if key not in self._searches:
                if experiment.is_open:
                    self._chores.stir(key)
            elif not experiment.is_open:
                self._searches[key].cancel()

    async def drain(self) -> None:
        """A search that is cancelled saves its checkpoint."""
        searches = [one for one in self._searches.values() if one.cancel()]
        if searches:
            await asyncio.wait(searches, timeout=10)

    async def _tend(self, key: str) -> None:
        if self._service.stopping.is_set() or not (await self._store.get(key)).is_open:
            return
        async with self._turn, self._leases.hold(f"experiment.{key}"):
            try:
                if card := await self._store.cards.get(key) or await self._run(key):
                    await self._conclude(await self._store.get(key), card)
            except (UnavailableError, *BUS_ERRORS) as error:
                await self._store.change(key, message=f"it waits, since {error}")
                raise
            except MendflowError as error:
                await self._end(key, "failed", str(error))
            except Exception:
                logger.exception("the experiment %s met a fault of mendflow's", key)
                await self._end(key, "failed", "mendflow itself failed; see the optimizer's log")
            if not (await self._store.get(key)).is_open:
                await self._store.drop_checkpoint(key)

    async def _run(self, key: str) -> ReportCard | None:
        """None if it was stopped, or the optimizer is."""
        search = self._searches[key] = asyncio.create_task(self._search(key))
        try:
            await asyncio.wait([search])
        finally:
            del self._searches[key]
            self._progress.pop(key, None)
        if search.cancelled() or not (await self._store.get(key)).is_open:
            return None
        await self._store.cards.put(key, search.result())
        return search.result()

    async def _search(self, key: str) -> ReportCard:
        # Only now, so that an optimizer with nothing to do stays small.
        from mendflow.optimization.optimizer import optimize

        experiment = await self._store.change(key, status="running", message="reading the runs")
        if not experiment.is_open:
            raise asyncio.CancelledError
        name, versions = experiment.workflow, self._service.versions
        workflow = await versions.workflow(name, experiment.parent)
        sample = await self._store.samples.get(key)
        cases = await read_cases(self._service, experiment, sample, workflow) if sample else None
        if cases is None:
            raise MendflowError(ERASED)
        card = await optimize(
            workflow,
            cases,
            RemoteTrials(self._service.bus),
            options=SearchOptions(**experiment.options.model_dump(exclude={"runs", "canary"})),
            models=self._service.settings.models,
            checkpoint=await self._store.checkpoint(key),
            save=partial(self._store.save_checkpoint, key),
            progress=partial(self._note, key),
        )
        if (found := card.optimization) is None or found.patch is None:
            return card
        source = (await versions.version(name, experiment.parent)).source
        diff = diff_of(source, patch_text(source, found.patch), f"{name}.yaml")
        return card.model_copy(update={"optimization": found.model_copy(update={"diff": diff})})

    async def _conclude(self, experiment: Experiment, card: ReportCard) -> None:
        found, name = card.optimization, experiment.workflow
        assert found is not None
        if not experiment.is_open:
            return
        if found.patch is None:
            await self._end(experiment.id, "unchanged", found.reason)
            return
        proposal = Propose(
            workflow=name, parent=experiment.parent, patch=found.patch, experiment=experiment.id
        )
        version = (await self._service.bus.ask(healing.PROPOSE, proposal)).version
        rollout = await self._roll_out(experiment, version)
        message = f"{found.reason.rstrip('.')}. It is version {version} of {name}; {rollout}"
        await self._end(experiment.id, "proposed", message, version)

    async def _roll_out(self, experiment: Experiment, version: int) -> str:
        name, share = experiment.workflow, experiment.options.canary
        promote = f"mendflow promote {name} {version}"
        if share is None:
            return f"try it with `{promote} --canary 10%`"
        request = Promote(workflow=name, version=version, canary=share, by_person=False)
        try:
            await self._service.bus.ask(channels.PROMOTE, request)
        except BadInputError as refusal:
            return f"it gets no tasks, since {refusal}"
        return f"it gets {share * 100:g}% of new tasks, and `{promote}` gives it all"

    async def _end(self, key: str, status: str, message: str, version: int | None = None) -> None:
        experiment = await self._store.get(key)
        if not experiment.is_open:
            return
        notice = Notice(
            workflow=experiment.workflow,
            kind="experiment",
            message=f"experiment {key}: {message}",
            data={"experiment": key, "status": status, "version": version},
        )
        await notify(self._service.bus, notice, once=f"experiment-{key}")
        await self._store.change(
            key, status=status, message=message, version=version, ended_at=time.time()
        )
        logger.info("the experiment %s ended as %s", key, status)

    def _note(self, key: str, text: str) -> None:
        self._progress[key] = text
        self._telling.stir(key)

    async def _tell(self, key: str) -> None:
        with suppress(KeyError):
            await self._store.change(key, message=self._progress[key])
