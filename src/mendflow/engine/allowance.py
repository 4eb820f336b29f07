"""The most that one trial may ask of models, which keeps a search within a hard budget."""

from mendflow.engine.budget import ASSUMED_OUTPUT_TOKENS, prices_of
from mendflow.engine.ports import ChatModel, ChatReply, ChatRequest, Quote
from mendflow.model.base import Record
from mendflow.model.failures import StepError

REFUSED = "allowance"


class Allowance(Record):
    calls: int
    usd: float | None = None


class RationedChat:
    """Unlike a run's budget it never shortens an answer, so a trial behaves as a run would."""

    def __init__(self, chat: ChatModel, allowance: Allowance) -> None:
        self._chat = chat
        self._calls, self._usd = allowance.calls, allowance.usd

    async def prepare(self) -> None:
        await self._chat.prepare()

    async def quote(self, request: ChatRequest) -> Quote:
        return await self._chat.quote(request)

    async def complete(self, request: ChatRequest) -> ChatReply:
        most = 0.0 if self._usd is None else await self._most_usd(request)
        if self._calls < 1 or (self._usd is not None and most > self._usd):
            raise StepError(REFUSED, "the search's budget does not cover this call")
        self._calls -= 1
        self._spend(most)
        reply = await self._chat.complete(request)
        if reply.usage.usd is not None:
            self._spend(reply.usage.usd - most)
        return reply

    def _spend(self, usd: float) -> None:
        if self._usd is not None:
            self._usd -= usd

    async def _most_usd(self, request: ChatRequest) -> float:
        quote = await self._chat.quote(request)
        input_price, output_price = prices_of(request.model, quote)
        limit = request.params.get("max_completion_tokens") or request.params.get("max_tokens")
        longest = int(limit or quote.max_output_tokens or ASSUMED_OUTPUT_TOKENS)
        return quote.input_tokens * input_price + longest * output_price
