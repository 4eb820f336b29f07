"""A child process that is started again when it dies, and that never outlives its parent."""

import asyncio
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from mendflow.adapters.processes import end_with_parent

# A child that lived this long is restarted at once; one that did not, ever more slowly.
STEADY_SECONDS = 5
Say = Callable[[str], None]


@dataclass(eq=False)
class Child:
    name: str
    command: Sequence[str]
    env: Mapping[str, str]
    output: IO[str]
    folder: Path | None = None
    process: asyncio.subprocess.Process = field(init=False)

    async def start(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only us and we stop things in order.
        self.process = await asyncio.create_subprocess_exec(
            *self.command,
            env=self.env,
            cwd=self.folder,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.output,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )

    async def keep_alive(self, say: Say) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            status = await self.process.wait()
            is_steady = time.monotonic() - began > STEADY_SECONDS
            pause = 0 if is_steady else min(2 * pause + 0.1, STEADY_SECONDS)
            say(f"The {self.name} ended with status {status}; starting it again.")
            await asyncio.sleep(pause)
            await self.start()

    async def stop(self, patience: float) -> None:
        try:
            with suppress(ProcessLookupError, TimeoutError):
                self.process.terminate()
                self.process.send_signal(signal.SIGCONT)
                await asyncio.wait_for(self.process.wait(), patience)
        finally:
            with suppress(ProcessLookupError):
                self.process.kill()
            await self.process.wait()
