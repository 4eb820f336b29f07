"""The life of a child: take the job, give up its powers, run the code and say how that ended."""

import json
from collections.abc import Callable
from traceback import walk_tb

from . import confinement, imports
from .wire import Channel, Frame

# Each language's `prepare` loads the arguments, and returns what turns source into a JSON result.
Prepare = Callable[[str, Channel], Callable[[str], str]]

_MESSAGE_CHARACTERS = 2_000


class CodeError(Exception):
    """The step's own code is at fault."""

    def __init__(self, exception: str, message: str, line: int | None = None) -> None:
        text = f"{exception}: {message}" if message else exception
        if len(text) > _MESSAGE_CHARACTERS:
            text = text[:_MESSAGE_CHARACTERS] + "…"
        super().__init__(f"line {line}: {text}" if line else text)
        self.exception = exception
        self.line = line


def last_line(error: BaseException, filename: str) -> int | None:
    """The innermost line of the step's own code that `error` passed through."""
    frames = walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == filename]
    return lines[-1] if lines else None


class Caller:
    def __init__(self, prepare: Prepare, memory_mb: int, *, confined: bool) -> None:
        self._prepare = prepare
        self._memory_mb = memory_mb
        self._filter = confinement.SyscallFilter() if confined else None
        # Made now, since there may be no memory for it when it is needed.
        self._out_of_memory = _failure(
            "memory",
            f"the code needed more than {memory_mb} MB of memory; "
            "work on less at a time, or raise `sandbox_memory_mb` in mendflow.toml",
        )

    def call(self, channel: Channel) -> None:
        try:
            outcome = self._outcome(channel)
        except Exception as error:
            outcome = _failure("sandbox", f"the sandbox failed while it ran the code: {error!r}")
        channel.send(*outcome)

    def _outcome(self, channel: Channel) -> tuple[Frame, bytes]:
        source = json.loads(channel.receive())
        run = self._prepare(channel.receive().decode(), channel)
        try:
            confinement.limit_memory(self._memory_mb)
            if self._filter:
                self._filter.apply()
                imports.load_through(channel)
        except OSError as error:
            return _failure(
                "sandbox",
                f"code steps need Linux with seccomp, on x86-64 or ARM64, but {error}; run "
                "mendflow in a Linux container or, if you trust every workflow, set "
                '`sandbox = "unsafe"` in mendflow.toml',
            )
        try:
            return Frame.RESULT, run(source).encode(errors="backslashreplace")
        except MemoryError:
            return self._out_of_memory
        except CodeError as error:
            return _failure("code", str(error), exception=error.exception, line=error.line)


def _failure(type: str, message: str, **details: object) -> tuple[Frame, bytes]:
    report = json.dumps({"type": type, "message": message, **details}, ensure_ascii=False)
    return Frame.FAILURE, report.encode(errors="replace")
