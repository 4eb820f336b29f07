"""What the services share: a FastStream broker, delivery rules, a heartbeat and a clean stop."""

import asyncio
import logging
import os
import secrets
import signal
import socket
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol

from faststream import AckPolicy
from faststream.nats import JStream, NatsBroker
from faststream.nats.security import NatsSecurity, NatsUserPassword
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig
from pydantic import ValidationError

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.access import (
    Complaints,
    connection_options,
    login_of,
    servers_of,
    tls_of,
)
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, encode, patiently
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.adapters.bus.layout import Channel, Endpoint, M, R
from mendflow.adapters.bus.provision import provision
from mendflow.adapters.bus.runs import Runs
from mendflow.adapters.bus.versions import Versions
from mendflow.model.allocation import Heartbeat
from mendflow.model.base import BadInputError, MendflowError, explain
from mendflow.model.messages import Reply
from mendflow.model.settings import Settings
from mendflow_services.deliveries import ACK_WAIT_SECONDS, Deliveries, Handler

logger = logging.getLogger(__name__)

# Fewer than the monitor lets an executor miss.
SILENT_BEATS = 4
QUOTED_CHARACTERS = 100_000
# NATS lets a request name any subject for its reply, even one that its sender may not publish to.
NEVER_REPLIED_TO = ("mendflow.", "$")


class Store(Protocol):
    async def provision(self) -> None: ...


class Service:
    """A service's `serve` registers its handlers here, and then awaits `run`."""

    bus: Bus
    versions: Versions
    runs: Runs
    _deliveries: Deliveries

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.id = f"{name}-{secrets.token_hex(4)}"
        self.settings = settings
        self.stopping = asyncio.Event()
        self.beat_seconds = 2.0
        self.last_beat: Heartbeat | None = None
        self.describe: Callable[[], dict[str, Any]] = dict
        """Adds the service's own fields to its heartbeat."""
        self._complaints = Complaints(settings)
        self._is_serving = False
        self._broker = NatsBroker(
            servers_of(settings),
            security=_security(settings),
            error_cb=self._complaints.hear,
            logger=None,
            apply_types=False,
            decoder=_raw,
            graceful_timeout=2,
            closed_cb=self._on_closed,
            **connection_options(settings, self.id),
        )
        self._beat_at = self._silent_until = time.monotonic()
        self._plain_subscribers: dict[str, Callable[[Msg], Awaitable[None]]] = {}
        self._background: list[Callable[[], Coroutine[Any, Any, None]]] = []

    async def connect(self) -> None:
        """Wait for the broker for as long as it takes."""
        connecting = asyncio.ensure_future(self._broker.connect())
        while not (await asyncio.wait([connecting], timeout=5))[0]:
            logger.warning("waiting: %s", self._complaints.why_not_connected())
        self.bus = Bus(connecting.result(), self.settings.replicas)
        self._deliveries = Deliveries(self.name, self.bus)
        self.versions = Versions(self.bus)
        self.runs = Runs(self.bus, self.versions)
        await patiently(lambda: provision(self.bus.js, self.bus.replicas), "creating the streams")
        await self.provision(self.versions)

    async def provision(self, *stores: Store) -> None:
        for store in stores:
            await patiently(store.provision, "creating the buckets")

    def why_not_ready(self) -> str | None:
        if self.stopping.is_set():
            return "stopping"
        if not self._is_serving:
            return "starting"
        return None if self.bus.client.is_connected else "NATS is away"

    def hear(
        self, channel: Channel[M], handler: Callable[[M], Awaitable[None]], **tokens: object
    ) -> None:
        """Every replica gets each message, in order, at most once."""

        async def handle(message: Msg) -> None:
            try:
                await handler(await self._decode(channel.message, message))
            except Exception:
                logger.exception("a message on %s was not handled", message.subject)

        # FastStream would double the cost of orders and heartbeats, which need none of its rules.
        self._plain_subscribers[channel.to(**tokens)] = handle

    def consume(
        self, channel: Channel[M], handler: Callable[[M], Awaitable[None]], *, workers: int = 1
    ) -> None:
        """One replica gets each message, again and again until the handler returns."""

        async def handle(message: Msg) -> None:
            await handler(await self._decode(channel.message, message))

        self.consume_raw(channel, handle, workers=workers)

    def consume_raw(self, channel: Channel[M], handler: Handler, *, workers: int = 1) -> None:
        async def handle(message: Msg) -> None:
            await self._deliveries.deliver(group, message)

        assert channel.stream is not None
        # nats-py also makes this the name of the durable consumer.
        group = f"{self.name}-{channel.message.__name__}"
        self._deliveries.handlers[group] = handler
        config = ConsumerConfig(
            ack_wait=ACK_WAIT_SECONDS,
            # No more are handed out than can be worked on, or they would time out in a queue.
            max_ack_pending=workers,
            # Replicas that start together each create the consumer, and must agree on this.
            deliver_subject=f"mendflow.deliveries.{group}",
        )
        self._broker.subscriber(
            channel.to(),
            queue=group,
            stream=JStream(channel.stream.name, declare=False),
            config=config,
            ack_policy=AckPolicy.MANUAL,
            max_workers=workers,
            no_reply=True,
        )(handle)

    def answer(
        self,
        endpoint: Endpoint[M, R],
        handler: Callable[[M], Awaitable[R | None]],
        *,
        everyone: bool = False,
        **tokens: object,
    ) -> None:
        """One replica answers each request; or `everyone` gets it, and all but one return None."""

        async def handle(message: Msg) -> None:
            reply = await self._reply(endpoint, handler, message)
            if reply and message.reply and not message.reply.startswith(NEVER_REPLIED_TO):
                await self.bus.tell(message.reply, encode(reply))

        queue = "" if everyone else self.name
        self._broker.subscriber(endpoint.to(**tokens), queue=queue, max_workers=64, no_reply=True)(
            handle
        )

    def in_background(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """It runs until the service stops. If it raises, the service dies, to be restarted."""
        self._background.append(work)

    async def run(self, drain: Callable[[], Awaitable[None]] | None = None) -> None:
        """Serve until SIGTERM or SIGINT; then `drain`, with the handlers still running."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)
        for subject, handle in self._plain_subscribers.items():
            await self.bus.client.subscribe(subject, cb=handle)
        self.answer(channels.replay_by(self.name), self._deliveries.replay)
        # One by one: starting a FastStream subscriber twice leaves its workers on an old queue.
        for subscriber in self._broker.subscribers:
            await patiently(subscriber.start, "subscribing")
        await patiently(self.bus.client.flush, "subscribing")
        self._is_serving = True
        logger.info("%s is running as process %d", self.id, os.getpid())
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(work()) for work in (self._beat, *self._background)]
                await self.stopping.wait()
                if drain:
                    await drain()
                # Python 3.11's wait_for, which nats-py uses, can swallow a cancellation.
                while [task for task in tasks if task.cancel()]:
                    await asyncio.wait(tasks, timeout=0.1)
            if self.bus.client.is_closed:
                raise MendflowError(f"NATS closed the connection: {self.bus.client.last_error}")
            await self.beat(leaving=True)
        finally:
            with suppress(*BUS_ERRORS):
                await asyncio.wait_for(self._broker.stop(), 5)

    async def beat(self, *, leaving: bool = False) -> None:
        # A beat that waited out an outage would tell of the past.
        if not self.bus.client.is_connected:
            return
        now = time.monotonic()
        if self.was_silent_since(now):
            self._silent_until = now
        self._beat_at = now
        heartbeat = self.last_beat = Heartbeat(
            service=self.name,
            id=self.id,
            pid=os.getpid(),
            host=socket.gethostname(),
            every=self.beat_seconds,
            leaving=leaving,
            **self.describe(),
        )
        with suppress(*BUS_ERRORS):
            await self.bus.send(channels.HEARTBEAT, heartbeat, service=self.name)

    def was_silent_since(self, moment: float) -> bool:
        """Whether others may have given this service up since then, by the monotonic clock."""
        is_silent = time.monotonic() - self._beat_at > SILENT_BEATS * self.beat_seconds
        return is_silent or self._silent_until > moment

    async def _on_closed(self) -> None:
        """After some errors nats-py never reconnects; ending lets the service be restarted."""
        self.stopping.set()

    async def _beat(self) -> None:
        while True:
            await self.beat()
            await asyncio.sleep(self.beat_seconds)

    async def _decode(self, model: type[M], message: Msg) -> M:
        return model.model_validate_json(await self.bus.body_of(message.data, message.headers))

    async def _reply(
        self, endpoint: Endpoint[M, R], handler: Callable[[M], Awaitable[R | None]], message: Msg
    ) -> Reply | None:
        try:
            try:
                request = await self._decode(endpoint.message, message)
            except ValidationError as error:
                raise BadInputError(explain(error)) from None
            answer = await handler(request)
        except MendflowError as error:
            return Reply(
                ok=False,
                error=str(error)[:QUOTED_CHARACTERS],
                bad_input=isinstance(error, BadInputError),
            )
        except BUS_ERRORS as error:
            return Reply(ok=False, error=f"the bus is not available ({cause_of(error)}); try again")
        except Exception as error:
            logger.exception("a request on %s failed", message.subject)
            return Reply(ok=False, error=f"the {self.name} failed ({error!r}); see its log")
        return None if answer is None else Reply(ok=True, data=answer)


def _security(settings: Settings) -> NatsSecurity:
    login, tls = login_of(settings), tls_of(settings)
    return NatsUserPassword(*login, ssl_context=tls) if login else NatsSecurity(ssl_context=tls)


async def _raw(message: Any) -> Msg:
    raw: Msg = message.raw_message
    return raw
