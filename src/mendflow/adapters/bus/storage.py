"""How much room NATS has left, and closing the queue of tasks before there is none."""

import re
import shutil
from typing import NamedTuple

from nats.js.errors import APIError

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.connection import Bus
from mendflow.model.settings import Settings

# Where `mendflow up` has NATS keep its streams, inside the data folder.
STORE_FOLDER = "nats"
# Any other limit, once lowered, would drop tasks that are already in the queue.
CLOSED, OPEN = 1, -1
# Too large for a closed queue; over the account's limit; over the server's.
FULL_CODES = frozenset({10054, 10002, 10023})
# A full queue and a full disk share their code with every other failure to store.
_NOT_STORED = re.compile("maximum (messages|bytes) exceeded|no space left")
FULL = (
    "NATS is out of storage, so it takes nothing new; free some disk space or raise its limit, "
    "and send this again"
)


class Room(NamedTuple):
    """In megabytes."""

    free: float
    reserve: float

    @property
    def is_short(self) -> bool:
        return self.free < self.reserve


async def room_left(bus: Bus, settings: Settings) -> Room | None:
    """What the account's limit or the store's disk leaves; None if neither is known."""
    account, known = await bus.js.account_info(), []
    if account.limits.max_storage > 0:
        known.append((account.limits.max_storage - account.storage, account.limits.max_storage))
    if (store := settings.data / STORE_FOLDER).is_dir():
        disk = shutil.disk_usage(store)
        known.append((disk.free, disk.total))
    rooms = (Room(free / 1e6, min(settings.reserve_mb, total / 4e6)) for free, total in known)
    return min(rooms, key=lambda room: room.free - room.reserve, default=None)


async def is_closed(bus: Bus) -> bool:
    return (await bus.js.stream_info(layout.TASKS.name)).config.max_msg_size == CLOSED


async def set_closed(bus: Bus, closed: bool) -> None:
    config = (await bus.js.stream_info(layout.TASKS.name)).config
    await bus.js.update_stream(config, max_msg_size=CLOSED if closed else OPEN)


def is_full(error: Exception) -> bool:
    if not isinstance(error, APIError):
        return False
    return error.err_code in FULL_CODES or bool(_NOT_STORED.search(error.description or ""))
