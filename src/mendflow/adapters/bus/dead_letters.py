"""Messages that a service could not handle: reading them, and having them handled after all."""

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import Bus
from mendflow.model.messages import DeadLetter


async def read_dead_letters(bus: Bus) -> dict[int, DeadLetter]:
    """By their number, the oldest first."""
    entries = await reading.scan(bus, layout.REJECTED.name, channels.DEAD.to())
    return {entry.sequence: await entry.read(bus, DeadLetter) for entry in entries}


async def replay(bus: Bus, number: int, letter: DeadLetter) -> None:
    """It stays a dead letter unless its service handles it this time."""
    await bus.ask(channels.replay_by(letter.service), letter)
    await drop(bus, number)


async def drop(bus: Bus, number: int) -> None:
    if entry := await reading.at(bus, layout.REJECTED.name, number):
        await reading.delete(bus, layout.REJECTED.name, number)
        await bus.drop_blob(entry.headers)
