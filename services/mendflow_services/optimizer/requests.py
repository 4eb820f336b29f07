"""Starts experiments, for a person or on a drift alert, and stops them."""

import logging
import secrets
import time
from hashlib import blake2b
from typing import Literal

from nats.aio.msg import Msg

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.experiments import ExperimentStore
from mendflow.adapters.bus.leases import Leases
from mendflow.model.base import BadInputError
from mendflow.model.experiments import (
    Experiment,
    ExperimentOptions,
    ExperimentRef,
    StartExperiment,
)
from mendflow.model.optimization import SearchBudget
from mendflow_services.optimizer.traffic import draw_sample
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

LEAST_RUNS = 3
STALE_ALERT_SECONDS = 3600


class Requests:
    def __init__(self, service: Service, store: ExperimentStore) -> None:
        self._service = service
        self._store = store

    async def start(self, request: StartExperiment) -> Experiment:
        return await self._begin(secrets.token_hex(5), request, "person")

    async def stop(self, request: ExperimentRef) -> Experiment:
        return await self._store.change(
            request.id, status="stopped", ended_at=time.time(), message="it was stopped"
        )

    async def on_drift(self, message: Msg) -> None:
        settings, name = self._service.settings, message.subject.split(".")[-2]
        at = message.metadata.timestamp.timestamp()
        if at < time.time() - STALE_ALERT_SECONDS:
            return
        earlier = [one for one in await self._store.all(name) if one.cause == "drift"]
        if sum(one.at > at - layout.DAY for one in earlier) >= settings.drift_experiments_per_day:
            return
        options = ExperimentOptions(
            budget=SearchBudget(
                usd=settings.drift_experiment_usd, calls=settings.drift_experiment_calls
            ),
            canary=settings.drift_experiment_canary,
        )
        # The same alert, delivered again, names the same experiment.
        key = blake2b(f"{name} {at}".encode(), digest_size=5).hexdigest()
        try:
            await self._begin(key, StartExperiment(workflow=name, options=options), "drift")
        except BadInputError as refusal:
            logger.info("the drift of %s starts no experiment: %s", name, refusal)

    async def _begin(
        self, key: str, request: StartExperiment, cause: Literal["person", "drift"]
    ) -> Experiment:
        name, options, versions = request.workflow, request.options, self._service.versions
        live = (await versions.release(name)).live
        if cause == "drift" and (await versions.workflow(name, live)).heal == "off":
            raise BadInputError("it has `heal: off`")
        sample = await draw_sample(self._service, name, options.runs)
        if len(sample.tasks) < LEAST_RUNS:
            raise BadInputError(
                f"{name} has {len(sample.tasks)} recorded run(s) with different inputs, and an "
                f"experiment needs {LEAST_RUNS}; send more tasks, or use `mendflow optimize FILE`"
            )
        model = options.model or self._service.settings.model
        experiment = Experiment(
            id=key,
            workflow=name,
            parent=live,
            options=options.model_copy(update={"model": model}),
            cause=cause,
            at=time.time(),
            runs=len(sample.tasks),
            message="it waits for an optimizer",
        )
        # A holder of its own, so that two requests to one optimizer take turns too.
        async with Leases(self._service.bus, secrets.token_hex(4)).hold(f"start.{name}", wait=True):
            if busy := next((one for one in await self._store.all(name) if one.is_open), None):
                raise BadInputError(
                    f"the experiment {busy.id} on {name} has not ended; wait for it, "
                    f"or run `mendflow experiments {busy.id} --stop`"
                )
            await self._store.samples.create(key, sample)
            await self._store.records.create(key, experiment)
        return experiment
