"""What a run has spent, and what it may still spend."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from mendflow.engine.ports import Quote
from mendflow.model.failures import StepError
from mendflow.model.messages import Usage
from mendflow.model.workflow import Budget

# Set aside for an answer when neither the step nor the price list says how long it may be.
ASSUMED_OUTPUT_TOKENS = 4096
# Among a failure's details, the model whose price a budget would need.
UNPRICED = "unpriced"


class Ledger:
    """One budget's account. A called workflow's ledger also charges its caller's."""

    def __init__(
        self,
        budget: Budget | None,
        *,
        started: float,
        spent: Usage,
        steps: int,
        parent: "Ledger | None" = None,
    ) -> None:
        self._budget = budget or Budget()
        self._spent = spent
        self._steps = steps
        self._held_tokens = 0
        self._held_usd = 0.0
        self._calls_in_flight = 0
        self._parent = parent
        self._released: asyncio.Event = parent._released if parent else asyncio.Event()
        self.deadline: float = min(
            started + (self._budget.seconds or math.inf), parent.deadline if parent else math.inf
        )
        self.limits_models: bool = (
            self._budget.usd is not None
            or self._budget.tokens is not None
            or (parent is not None and parent.limits_models)
        )

    def count_step(self) -> None:
        self._steps += 1
        if self._budget.steps is not None and self._steps > self._budget.steps:
            raise _over(f"the run needs more than its {self._budget.steps:,} steps", "steps")
        if self._parent:
            self._parent.count_step()

    def charge(self, usage: Usage) -> None:
        for ledger in self._chain():
            ledger._spent += usage

    def check(self) -> None:
        """A provider may bill more than was set aside."""
        if not self.limits_models:
            return
        for ledger in self._chain():
            budget, spent = ledger._budget, ledger._spent
            if budget.tokens is not None and spent.tokens > budget.tokens:
                raise _over(f"the run used {spent.tokens:,} of {budget.tokens:,} tokens", "tokens")
            if budget.usd is not None and (spent.usd or 0) > budget.usd:
                raise _over(f"the run spent ${spent.usd:g} of ${budget.usd:g}", "usd")

    def out_of_time(self) -> StepError:
        first = min(self._chain(), key=lambda one: (one.deadline, not one._budget.seconds))
        return _over(f"the run needs more than its {first._budget.seconds:g} seconds", "seconds")

    @asynccontextmanager
    async def reserve(self, model: str, quote: Quote, wanted: int | None) -> AsyncIterator[int]:
        """Set aside the most that a call can cost, and yield how many tokens it may write.

        A call that does not fit beside those in flight waits for them, since they mostly use
        far less than they hold. Alone, it gets whatever is left.
        """
        wanted = wanted or quote.max_output_tokens or ASSUMED_OUTPUT_TOKENS
        while True:
            tightest = min(self._chain(), key=lambda ledger: ledger._affordable(model, quote))
            granted = int(min(wanted, tightest._affordable(model, quote)))
            if granted == wanted or not tightest._calls_in_flight:
                break
            self._released.clear()
            await self._released.wait()
        if granted < 1:
            raise _over(
                f"what is left of the budget does not cover a call to {model} "
                f"with about {quote.input_tokens:,} input tokens",
                "tokens" if tightest._budget.usd is None else "usd",
            )
        tokens = quote.input_tokens + granted
        usd = quote.input_tokens * (quote.input_price or 0) + granted * (quote.output_price or 0)
        self._hold(tokens, usd, 1)
        try:
            yield granted
        finally:
            self._hold(-tokens, -usd, -1)
            self._released.set()

    def _affordable(self, model: str, quote: Quote) -> float:
        budget, room = self._budget, math.inf
        if budget.tokens is not None:
            room = budget.tokens - self._spent.tokens - self._held_tokens - quote.input_tokens
        if budget.usd is not None:
            input_price, output_price = prices_of(model, quote)
            left = budget.usd - (self._spent.usd or 0) - self._held_usd
            left -= quote.input_tokens * input_price
            if left < 0:
                return 0
            if output_price:
                room = min(room, left / output_price)
        return room

    def _hold(self, tokens: int, usd: float, calls: int) -> None:
        for ledger in self._chain():
            ledger._held_tokens += tokens
            ledger._held_usd += usd
            ledger._calls_in_flight += calls

    def _chain(self) -> Iterator["Ledger"]:
        ledger: Ledger | None = self
        while ledger:
            yield ledger
            ledger = ledger._parent


def prices_of(model: str, quote: Quote) -> tuple[float, float]:
    """Of a token in and a token out, where there is a budget in USD to keep."""
    if quote.input_price is None or quote.output_price is None:
        raise StepError(
            "budget",
            f"the price of {model} is unknown, so a budget in USD cannot be kept; give "
            f'input_price and output_price under [models."{model}"] in mendflow.toml',
            details={UNPRICED: model},
        )
    return quote.input_price, quote.output_price


def _over(cause: str, limit: str) -> StepError:
    return StepError("budget", f"{cause}; raise budget.{limit} or do less in one run")
