"""Reading a whole stream a bounded batch at a time, at a fraction of the cost of following it."""

import asyncio
import json
from contextlib import suppress

from nats.aio.msg import Msg
from nats.js import api

from mendflow.adapters.bus.connection import ACK_SECONDS, BUS_ERRORS, Bus
from mendflow.adapters.bus.reading import Entry, delivered_entry
from mendflow.model import limits

MESSAGES = 5_000
BYTES = 4 * limits.MIB


async def fetch(bus: Bus, stream: str, after: int) -> list[Entry]:
    """The next messages after a sequence; none only if the stream holds none."""
    config = api.ConsumerConfig(
        deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=after + 1,
        ack_policy=api.AckPolicy.NONE,
        inactive_threshold=2 * ACK_SECONDS,
        mem_storage=True,
        num_replicas=1,
    )
    consumer = await bus.js.add_consumer(stream, config)
    try:
        messages = await _pull(bus, stream, consumer.name) if consumer.num_pending else []
    finally:
        with suppress(*BUS_ERRORS):
            await bus.js.delete_consumer(stream, consumer.name)
    entries = [delivered_entry(one, number)[0] for number, one in enumerate(messages, 1)]
    if consumer.num_pending and not entries:
        raise ConnectionError(f"{stream}: the messages that it holds were not delivered")
    return entries


async def _pull(bus: Bus, stream: str, consumer: str) -> list[Msg]:
    inbox, ended = bus.client.new_inbox(), asyncio.Event()
    messages: list[Msg] = []

    async def take(message: Msg) -> None:
        is_status = message.subject == inbox
        if not is_status:
            messages.append(message)
        if is_status or len(messages) == MESSAGES:
            ended.set()

    room = max(BYTES, bus.client.max_payload + 64 * limits.KIB)
    request = json.dumps({"batch": MESSAGES, "max_bytes": room, "no_wait": True}).encode()
    subscription = await bus.client.subscribe(inbox, cb=take)
    try:
        subject = f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{stream}.{consumer}"
        await bus.client.publish(subject, request, reply=inbox)
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), ACK_SECONDS)
    finally:
        with suppress(*BUS_ERRORS):
            await subscription.unsubscribe()
    return messages
