"""Takes what may quote an erased task out of the experiments that went by it."""

import time
from collections import defaultdict

from mendflow.adapters.bus.experiments import ExperimentStore
from mendflow.model.experiments import (
    Sample,
)
from mendflow.model.messages import Erased
from mendflow.model.report_card import ReportCard

ERASED = "a task that it went by was erased; start another experiment"


class Forgetting:
    def __init__(self, store: ExperimentStore) -> None:
        self._store = store

    async def erase(self, erased: Erased) -> None:
        gone: defaultdict[str, set[str]] = defaultdict(set)
        for task in erased.tasks:
            gone[task.workflow].add(task.id)
        for experiment in await self._store.all():
            if experiment.workflow not in gone:
                continue
            sample = await self._store.samples.get(experiment.id)
            if sample and not gone[experiment.workflow].isdisjoint(sample.tasks):
                await self._clear(experiment.id)

    async def _clear(self, key: str) -> None:
        """The figures stay, and all that may quote a value goes."""
        await self._store.change(key, status="failed", ended_at=time.time(), message=ERASED)
        await self._store.drop_checkpoint(key)
        if card := await self._store.cards.get(key):
            await self._store.cards.delete(key)
            await self._store.cards.put(key, _without_values(card))
        await self._store.samples.put(key, Sample(tasks={}))


def _without_values(card: ReportCard) -> ReportCard:
    found = card.optimization
    if found:
        tried = [one.model_copy(update={"reason": ""}) for one in found.candidates]
        notes = ["The failures and the diff went with a task that was erased."]
        found = found.model_copy(
            update={"patch": None, "diff": None, "candidates": tried, "notes": notes}
        )
    return card.model_copy(update={"failures": [], "optimization": found})
