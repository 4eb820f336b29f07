"""Starts a language's zygote when it is needed, and stops it when it is not."""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from mendflow.engine.ports import Language
from mendflow.model.settings import Settings

# `guest` is imported as a package of its own: with mendflow loaded, each fork would cost more.
_BOOT = "import sys; sys.path += sys.argv[5:]; import guest.zygote as z; z.main(*sys.argv[1:5])"

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True)
class _Started:
    process: subprocess.Popen[bytes]
    control: socket.socket


class Zygote:
    def __init__(self, language: Language, settings: Settings, idle_seconds: float) -> None:
        self._arguments = [language, str(settings.sandbox_memory_mb), settings.sandbox]
        self._idle_seconds = idle_seconds
        self._started: _Started | None = None
        self._stopping: set[asyncio.Future[int]] = set()
        self._callers = 0
        self._idle_timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def child(self) -> AsyncIterator[Streams]:
        """Streams to a new process, which is killed on the way out."""
        self._callers += 1
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            channel, far_channel = socket.socketpair()
            leash, far_leash = socket.socketpair()
            with channel, leash:
                with far_channel, far_leash:
                    ends = [far_channel.fileno(), far_leash.fileno()]
                    socket.send_fds(self._control(), [b"."], ends)
                async with _streams(leash) as (reader, _):
                    if not await reader.read(1):
                        raise OSError("the sandbox's own process could not fork, or has ended")
                    async with _streams(channel) as pair:
                        yield pair
        finally:
            self._callers -= 1
            if not self._callers and self._started:
                loop = asyncio.get_running_loop()
                self._idle_timer = loop.call_later(self._idle_seconds, self._dismiss)

    async def stop(self) -> None:
        self._dismiss()
        await asyncio.gather(*self._stopping)

    def _control(self) -> socket.socket:
        if self._started is None or self._started.process.poll() is not None:
            self._dismiss()
            self._started = self._start()
        return self._started.control

    def _dismiss(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._started:
            self._started.control.close()
            ended = asyncio.get_running_loop().run_in_executor(None, self._started.process.wait)
            self._stopping.add(ended)
            ended.add_done_callback(self._stopping.discard)
            self._started = None

    def _start(self) -> _Started:
        # A fixed hash seed gives sets the same order when a step is run again.
        environment = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "TZ": "UTC0"}
        for name in ("LD_LIBRARY_PATH", "PYTHONHOME"):  # Some interpreters need these to start.
            if name in os.environ:
                environment[name] = os.environ[name]
        paths = [Path(__file__).parent, *(Path(path).absolute() for path in sys.path)]
        control, far_control = socket.socketpair()
        control.setblocking(False)
        with far_control:
            descriptor = far_control.fileno()
            process = subprocess.Popen(
                [sys.executable, "-SPc", _BOOT, str(descriptor), *self._arguments, *paths],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[descriptor],
                env=environment,
                cwd="/",
                start_new_session=True,  # Ctrl-C is for mendflow, which then winds down.
            )
        return _Started(process, control)


@asynccontextmanager
async def _streams(end: socket.socket) -> AsyncIterator[Streams]:
    # The transport gets a socket of its own, which it closes on a later turn of the loop.
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=end.detach()))
    try:
        yield reader, writer
    finally:
        writer.transport.abort()
