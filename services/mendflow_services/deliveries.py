"""What becomes of a stored message: handled, tried again later, or kept as a dead letter."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from nats.aio.msg import Msg

from mendflow.adapters.bus import channels, headers
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, UnavailableError
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.model.allocation import Nothing
from mendflow.model.base import MendflowError
from mendflow.model.messages import DeadLetter
from mendflow_services import logs

logger = logging.getLogger(__name__)

ACK_WAIT_SECONDS = 5.0
DELIVERIES = 5
QUOTED_CHARACTERS = 2000

Handler = Callable[[Msg], Awaitable[None]]


class Deliveries:
    def __init__(self, service: str, bus: Bus) -> None:
        self.handlers: dict[str, Handler] = {}
        """By the name of their consumer."""
        self._service = service
        self._bus = bus

    async def deliver(self, consumer: str, message: Msg) -> None:
        keeping_alive = _KeepAlive(message)
        _log_its_trace(message)
        with suppress(*BUS_ERRORS):
            try:
                await self.handlers[consumer](message)
            except (*BUS_ERRORS, UnavailableError) as error:
                logger.warning("a message on %s must wait: %s", message.subject, cause_of(error))
                await message.nak(delay=1)
            except Exception as error:
                logger.exception("a message on %s was not handled", message.subject)
                if message.metadata.num_delivered < DELIVERIES:
                    await message.nak(delay=1)
                else:
                    await self._bury(consumer, message, error)
            else:
                await message.ack()
            finally:
                keeping_alive.stop()

    async def replay(self, letter: DeadLetter) -> Nothing:
        """Publishing it again would also reach all those that handled it the first time."""
        if letter.consumer not in self.handlers:
            raise MendflowError(
                f"this {self._service} does not take messages on {letter.subject}; "
                "start it with the settings that it had then"
            )
        body = letter.body.encode()
        message = Msg(self._bus.client, letter.subject, letter.delivery, body, letter.headers)
        _log_its_trace(message)
        await self.handlers[letter.consumer](message)
        return Nothing()

    async def _bury(self, consumer: str, message: Msg, error: Exception) -> None:
        letter = DeadLetter(
            subject=message.subject,
            service=self._service,
            error=repr(error)[:QUOTED_CHARACTERS],
            body=message.data.decode(errors="replace"),
            headers=message.headers or {},
            consumer=consumer,
            delivery=message.reply,
        )
        await self._bus.send(channels.DEAD, letter, service=self._service)
        logger.error("a message on %s is set aside; see `mendflow dead`", message.subject)
        await message.ack()


def _log_its_trace(message: Msg) -> None:
    trace = message.headers and headers.trace_parent(message.headers.get("traceparent"))
    logs.about(trace_id=trace.trace_id if trace else None)


class _KeepAlive:
    """Tells the broker that long work on a message goes on. Quick work pays only for a timer."""

    def __init__(self, message: Msg) -> None:
        self._message = message
        self._pending: asyncio.Handle | asyncio.Task[None]
        self._arm()

    def stop(self) -> None:
        self._pending.cancel()

    def _arm(self) -> None:
        self._pending = asyncio.get_running_loop().call_later(ACK_WAIT_SECONDS / 3, self._fire)

    def _fire(self) -> None:
        self._pending = asyncio.create_task(self._report())

    async def _report(self) -> None:
        with suppress(*BUS_ERRORS):
            await self._message.in_progress()
        self._arm()
