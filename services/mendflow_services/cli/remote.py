"""How a command reaches the running system."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import TypeVar

from mendflow.adapters.bus.connection import Bus
from mendflow.client import Client
from mendflow.formats.settings_file import load_settings

T = TypeVar("T")


def with_client(work: Callable[[Client], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with Client() as client:
            return await work(client)

    return asyncio.run(connected())


def with_bus(work: Callable[[Bus], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with aclosing(await Bus.connect(load_settings(), "mendflow")) as bus:
            return await work(bus)

    return asyncio.run(connected())
