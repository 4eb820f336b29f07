"""Requests to JetStream, of which a run makes one for every step.

nats-py spends more on a request's random name, its timer and its answer's class than on sending
it. Here the name is a counter, one timer serves all, and the answer is left as JSON.
"""

import asyncio
from itertools import count

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import APIError, NoStreamResponseError
from pydantic_core import from_json

from mendflow.model.base import Json

TICK_SECONDS = 0.25


class Requests:
    def __init__(self, client: Client, timeout: float) -> None:
        self._client = client
        self._inbox: str | None = None
        self._numbers = count()
        # Time is counted in ticks, so answers that wait behind a held-up loop are not given up.
        self._patience = round(timeout / TICK_SECONDS)
        self._ticks = 0
        self._is_ticking = False
        self._pending: dict[str, tuple[int, asyncio.Future[Msg]]] = {}

    async def make(self, subject: str, body: bytes, headers: dict[str, str] | None = None) -> Json:
        """Raises APIError if JetStream refuses, and a bus error if it does not answer."""
        inbox = self._inbox or await self._subscribe()
        loop = asyncio.get_running_loop()
        reply, answered = f"{inbox}.{next(self._numbers)}", loop.create_future()
        if not self._is_ticking:
            self._is_ticking = True
            loop.call_later(TICK_SECONDS, self._tick)
        try:
            self._pending[reply] = (self._ticks + self._patience, answered)
            await self._client.publish(subject, body, reply, headers)
            message = await answered
        finally:
            del self._pending[reply]
        if not message.data:
            raise NoStreamResponseError
        answer = from_json(message.data)
        if "error" in answer:
            raise APIError.from_error(answer["error"])
        return answer

    async def _subscribe(self) -> str:
        inbox = self._client.new_inbox()
        await self._client.subscribe(f"{inbox}.*", cb=self._take)
        self._inbox = inbox
        return inbox

    async def _take(self, message: Msg) -> None:
        if (pending := self._pending.get(message.subject)) and not pending[1].done():
            pending[1].set_result(message)

    def _tick(self) -> None:
        self._ticks += 1
        for due, answered in self._pending.values():
            if due >= self._ticks:
                break
            if not answered.done():
                answered.set_exception(TimeoutError("JetStream did not answer"))
        self._is_ticking = bool(self._pending)
        if self._is_ticking:
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
