"""Experiments on the bus: asking for one, and what is kept of it."""

from contextlib import suppress

from nats.js.errors import ObjectNotFoundError
from pydantic import ValidationError

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.layout import Channel, Endpoint
from mendflow.model.base import BadInputError
from mendflow.model.checkpoint import Checkpoint
from mendflow.model.experiments import (
    Experiment,
    ExperimentDetail,
    ExperimentRef,
    Sample,
    StartExperiment,
)
from mendflow.model.messages import Notice
from mendflow.model.report_card import ReportCard

START = Endpoint(
    "mendflow.optimizer.start", StartExperiment, Experiment, "optimizer", "Starts an experiment."
)
STOP = Endpoint(
    "mendflow.optimizer.stop", ExperimentRef, Experiment, "optimizer", "Stops an experiment."
)
DRIFT = Channel("mendflow.notices.{workflow}.drift", Notice, "Runs have changed.", layout.NOTICES)


class NoSuchExperimentError(BadInputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no experiment {name[:80]!r}; `mendflow experiments` lists them")


class ExperimentStore:
    """Only optimizers write."""

    def __init__(self, bus: Bus) -> None:
        self.records = Bucket(bus, "experiments", Experiment)
        self.samples = Bucket(bus, "experiment_samples", Sample)
        self.cards = Bucket(bus, "report_cards", ReportCard)
        self._bus = bus

    async def provision(self) -> None:
        for bucket in (self.records, self.samples, self.cards):
            await bucket.provision()

    async def all(self, workflow: str | None = None) -> list[Experiment]:
        """The oldest first."""
        found = (await self.records.items()).values()
        return sorted(
            (one for one in found if workflow in (None, one.workflow)), key=lambda e: e.at
        )

    async def get(self, name: str) -> Experiment:
        if experiment := await self.records.get(reference(name).id):
            return experiment
        raise NoSuchExperimentError(name)

    async def detail(self, name: str) -> ExperimentDetail:
        experiment = await self.get(name)
        return ExperimentDetail(**dict(experiment), report=await self.cards.get(experiment.id))

    async def change(self, name: str, **changes: object) -> Experiment:
        """One that has ended stays as it is."""

        def changed(old: Experiment | None) -> Experiment:
            if old is None:
                raise NoSuchExperimentError(name)
            return old.model_copy(update=changes) if old.is_open else old

        return await self.records.update(name, changed)

    async def checkpoint(self, name: str) -> Checkpoint | None:
        try:
            found = await self._bus.js.read_object(layout.CHECKPOINTS, name)
        except ObjectNotFoundError:
            return None
        return Checkpoint.model_validate_json(found)

    async def save_checkpoint(self, name: str, checkpoint: Checkpoint) -> None:
        store = await self._bus.js.object_store(layout.CHECKPOINTS)
        await store.put(name, checkpoint.model_dump_json().encode())

    async def drop_checkpoint(self, name: str) -> None:
        with suppress(ObjectNotFoundError):
            await (await self._bus.js.object_store(layout.CHECKPOINTS)).delete(name)


def reference(name: str) -> ExperimentRef:
    try:
        return ExperimentRef(id=name.strip().lower())
    except ValidationError:
        raise NoSuchExperimentError(name) from None
