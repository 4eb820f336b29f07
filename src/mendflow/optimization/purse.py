"""A search's budget. Each trial is handed a share of what is left, so the sum is never passed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mendflow.engine.allowance import Allowance
from mendflow.model.optimization import Offline, SearchBudget


class OutOfBudgetError(Exception):
    """The part of the search that was under way ends with what it has."""


class Purse:
    def __init__(self, budget: SearchBudget, spent: Offline, concurrency: int) -> None:
        self.calls, self.tokens, self.usd = spent.model_calls, spent.tokens, spent.usd
        self.reserved = 0.0
        """The share of the budget that is kept back for later."""
        self._budget = budget
        self._slots = self._free = concurrency
        self._held: list[Allowance] = []
        self._changed = asyncio.Condition()
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def share(self, *, whole: bool) -> AsyncIterator[Allowance]:
        """`whole` is for a trial that a share did not cover: it runs alone, with all there is."""
        slots = self._slots if whole else 1
        async with self._queue, self._changed:
            await self._changed.wait_for(lambda: self._free >= slots)
            allowance = self._part(slots / self._free)
            self._free -= slots
            self._held.append(allowance)
        try:
            yield allowance
        finally:
            self._held.remove(allowance)
            self._free += slots
            async with self._changed:
                self._changed.notify_all()

    def charge(self, calls: int, tokens: int, usd: float | None) -> None:
        self.calls += calls
        self.tokens += tokens
        self.usd = None if self.usd is None or usd is None else self.usd + usd

    def _part(self, part: float) -> Allowance:
        open_share, budget = 1 - self.reserved, self._budget
        calls = budget.calls * open_share - self.calls - sum(one.calls for one in self._held)
        usd = None
        if budget.usd is not None:
            held = sum(one.usd or 0 for one in self._held)
            usd = max(budget.usd * open_share - (self.usd or 0) - held, 0) * part
        return Allowance(calls=int(max(calls, 0) * part), usd=usd)
