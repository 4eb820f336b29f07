"""Sorts Results as they come. The many that pass cost no decoding and no acknowledgement.

The few that need work go on a queue of their own, from which one replica takes each.
"""

import asyncio
import re
import time
from functools import partial

from mendflow.adapters.bus import channels, headers, healing
from mendflow.adapters.bus.connection import Bus, encode, patiently
from mendflow.model.incidents import RunRef
from mendflow.model.messages import GOAL
from mendflow_services.diagnoser.learning import Learning
from mendflow_services.diagnoser.tail import Tail

# These fields of a Result come before any that holds a user's data.
_HEAD = re.compile(rb'"run":"([\w-]+\.[\w-]+\.(\d+))","status":"(\w+)"')
# A goal's Result repeats that of its plan's run.
_COPIES = channels.RESULT.to(workflow=GOAL, id="")
CATCH_UP_SECONDS = 2.0


class Intake:
    def __init__(self, bus: Bus, learning: Learning) -> None:
        self._bus = bus
        self._learning = learning
        self._tail = Tail(bus, channels.RESULT, learning.oldest_pending)

    async def follow(self) -> None:
        async for entry in self._tail.entries():
            head = _HEAD.search(entry.data, 0, 1024)
            if head is None or entry.subject.startswith(_COPIES):
                continue
            run, status = head[1].decode(), head[3]
            if status == b"succeeded":
                self._learning.note(run, entry.sequence)
            if status == b"failed" or head[2] != b"1":
                body = encode(RunRef(run=run, sequence=entry.sequence))
                once = {headers.MESSAGE_ID: f"ended-{entry.sequence}"}
                await patiently(partial(self._bus.store, healing.ENDED.subject, body, once), run)

    async def catch_up(self, sequence: int) -> None:
        """Another replica may have queued a failure before this one saw what passed ahead of it."""
        deadline = time.monotonic() + CATCH_UP_SECONDS
        while self._tail.sequence < sequence - 1 and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
