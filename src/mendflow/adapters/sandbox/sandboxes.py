"""The `Sandbox` port: admits calls, bounds their time and turns their ends into values."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Literal

from pydantic import ValidationError
from pydantic_core import from_json

from mendflow.adapters.sandbox import supplies
from mendflow.adapters.sandbox.guest.wire import HEADER, Frame, pack
from mendflow.adapters.sandbox.zygotes import Streams, Zygote
from mendflow.engine.ports import Language
from mendflow.model import limits
from mendflow.model.base import Json, Record
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings

# Quick calls take turns, or a wide map would be a thousand processes at once. A call that
# outlasts its turn runs on beside the others, so that slow ones hold up nothing.
TURNS = 8
TURN_SECONDS = 0.05
MAX_PROCESSES = 256
IDLE_SECONDS = 60.0


class _Report(Record):
    """Why a call failed. The step's code could have written this, so it is validated."""

    type: Literal["code", "memory", "sandbox"]
    message: str
    exception: str | None = None
    line: int | None = None


class Sandboxes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._zygotes: dict[Language, Zygote] = {}
        self._turns = asyncio.Semaphore(TURNS)
        self._processes = asyncio.Semaphore(MAX_PROCESSES)

    async def run(
        self, language: Language, source: str, arguments: dict[str, Json], timeout: float
    ) -> Json:
        try:
            async with asyncio.timeout(timeout), self._child(language) as channel:
                frame, body = await _converse(channel, source, arguments)
        except TimeoutError:
            raise StepError(
                "timeout",
                f"the code did not finish in {timeout:g} s; "
                "look for an endless loop, or raise the step's `timeout`",
                retryable=True,
            ) from None
        except (asyncio.IncompleteReadError, ConnectionError):
            raise StepError(
                "sandbox",
                "the code's process ended without a result; it may have crashed, "
                "or the machine may be out of memory",
            ) from None
        except OSError as error:
            raise StepError(
                "sandbox",
                f"cannot start a process for the code ({error}); "
                "check the machine's limits on processes and open files",
            ) from None
        if frame == Frame.RESULT:
            return _value(body)
        raise _failure(body)

    async def aclose(self) -> None:
        """End every process, with whatever it is running."""
        await asyncio.gather(*(zygote.stop() for zygote in self._zygotes.values()))

    @asynccontextmanager
    async def _child(self, language: Language) -> AsyncIterator[Streams]:
        if language not in self._zygotes:
            self._zygotes[language] = Zygote(language, self._settings, IDLE_SECONDS)
        zygote = self._zygotes[language]
        async with self._processes, self._turn() as start_clock, zygote.child() as channel:
            start_clock()
            yield channel

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[Callable[[], object]]:
        await self._turns.acquire()
        held = True

        def release() -> None:
            nonlocal held
            if held:
                held = False
                self._turns.release()

        try:
            yield lambda: asyncio.get_running_loop().call_later(TURN_SECONDS, release)
        finally:
            release()


async def _converse(channel: Streams, source: str, arguments: dict[str, Json]) -> tuple[int, bytes]:
    """Send the job, and supply what the child asks for until it says how the job ended."""
    reader, writer = channel
    writer.write(
        pack(Frame.DATA, json.dumps(source).encode())
        + pack(Frame.DATA, json.dumps(arguments).encode())
    )
    while True:
        await writer.drain()
        frame, size = HEADER.unpack(await reader.readexactly(HEADER.size))
        if size > limits.VALUE_BYTES:
            raise StepError(
                "code",
                f"the result is {size:,} bytes, over the limit of {limits.VALUE_BYTES:,}; "
                "return only the part that is needed",
            )
        body = await reader.readexactly(size)
        if frame not in supplies.BY_FRAME:
            return frame, body
        name = body[: supplies.NAME_BYTES].decode(errors="replace")
        writer.write(pack(Frame.DATA, await asyncio.to_thread(supplies.BY_FRAME[frame], name)))


def _value(body: bytes) -> Json:
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise StepError("code", f"the result is not usable JSON: {error}") from None


def _failure(body: bytes) -> StepError:
    try:
        report = _Report.model_validate_json(body)
    except ValidationError:
        return StepError("sandbox", "the code wrote to a file descriptor that is not its own")
    details = report.model_dump(include={"exception", "line"}) if report.exception else None
    return StepError(report.type, report.message, details=details)
