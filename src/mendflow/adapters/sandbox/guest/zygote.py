"""A warm process that forks a child for each call.

mendflow sends it two sockets per call. The child gets the channel. The zygote keeps the leash,
and kills the child when that closes. When the control socket closes, as it does however mendflow
ends, the zygote kills every child and leaves.
"""

import gc
import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from . import confinement
from .call import Caller
from .wire import Channel

# Children that run for long get a lower priority, so that endless loops starve nothing.
PATIENCE_SECONDS = 0.5
LOW_PRIORITY = 10
_TICK_MILLISECONDS = 100
_CHANNEL = 3


def main(control: str, language: str, memory_mb: str, mode: str) -> None:
    os.environ.clear()
    os.putenv("TZ", "UTC0")  # For the C library alone: `os.environ` stays empty.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # If the machine runs out of memory, code steps are the first to go.
        Path("/proc/self/oom_score_adj").write_text("1000")
    runner = import_module(f".{language}", __package__)
    caller = Caller(runner.prepare, int(memory_mb), confined=mode != "unsafe")
    gc.freeze()  # A collection in a child would otherwise copy every page that it visits.
    _Nursery(socket.socket(fileno=int(control)), caller).serve()
    os._exit(0)


class _Nursery:
    def __init__(self, control: socket.socket, caller: Caller) -> None:
        self._control = control
        self._caller = caller
        self._poll = select.poll()
        self._poll.register(control, select.POLLIN)
        self._leashed: dict[int, int] = {}
        self._young: dict[int, float] = {}
        self._dying: set[int] = set()

    def serve(self) -> None:
        while True:
            ready = self._poll.poll(_TICK_MILLISECONDS if self._young or self._dying else None)
            for descriptor, _ in ready:
                if descriptor in self._leashed:
                    self._kill(descriptor)
                elif not self._accept():
                    return self._end_all()
            self._tend()

    def _accept(self) -> bool:
        message, descriptors, _, _ = socket.recv_fds(self._control, 1, 2)
        if not message:
            return False
        channel, leash = descriptors
        zygote = os.getpid()
        try:
            pid = os.fork()
        except OSError:
            os.close(leash)
        else:
            if pid == 0:
                self._be_child(zygote, channel, leash)
            self._leashed[leash] = pid
            self._young[pid] = time.monotonic()
            self._poll.register(leash, select.POLLIN)
            with suppress(ConnectionError):  # The call was cancelled meanwhile.
                os.write(leash, b".")
        os.close(channel)
        return True

    def _be_child(self, zygote: int, channel: int, leash: int) -> None:
        try:
            confinement.die_with(zygote)
            os.dup2(1, 2)  # Both now lead nowhere.
            os.dup2(channel, _CHANNEL)
            os.closerange(
                _CHANNEL + 1, 1 + max(self._control.fileno(), channel, leash, *self._leashed)
            )
            self._caller.call(Channel(_CHANNEL))
        finally:
            os._exit(0)

    def _kill(self, leash: int) -> None:
        # A child is reaped only after this, so its pid cannot have gone to another process.
        pid = self._leashed.pop(leash)
        os.kill(pid, signal.SIGKILL)
        self._poll.unregister(leash)
        os.close(leash)
        self._young.pop(pid, None)
        self._dying.add(pid)

    def _tend(self) -> None:
        self._dying = {pid for pid in self._dying if not os.waitpid(pid, os.WNOHANG)[0]}
        for pid, born in list(self._young.items()):
            if time.monotonic() - born > PATIENCE_SECONDS:
                del self._young[pid]
                with suppress(OSError):  # It may have a lower priority already.
                    os.setpriority(os.PRIO_PROCESS, pid, LOW_PRIORITY)

    def _end_all(self) -> None:
        for leash in list(self._leashed):
            self._kill(leash)
        for pid in self._dying:
            os.waitpid(pid, 0)
