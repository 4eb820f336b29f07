"""The frames that pass between mendflow and the process that runs one call."""

import os
import struct
from enum import IntEnum

HEADER = struct.Struct("!BQ")
# The pure-Python packages behind the favours. They are no part of what a `python` step may import.
PACKAGES = (
    *("bs4", "soupsieve", "typing_extensions", "markdownify", "six"),
    *("markdown_it", "mdurl", "jmespath"),
)


class Frame(IntEnum):
    DATA = 0  # To the child: the source, the arguments, then whatever it asks for.
    RESULT = 1
    FAILURE = 2
    WANT_MODULE = 3
    WANT_ZONE = 4
    WANT_ZONE_NAMES = 5
    WANT_SCRIPT = 6


def pack(frame: Frame, body: bytes) -> bytes:
    return HEADER.pack(frame, len(body)) + body


class Channel:
    """The child's end."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def send(self, frame: Frame, body: bytes) -> None:
        for part in HEADER.pack(frame, len(body)), body:
            rest = memoryview(part)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]

    def receive(self) -> bytes:
        _, size = HEADER.unpack(self._read(HEADER.size))
        return self._read(size)

    def ask(self, frame: Frame, name: str = "") -> bytes:
        self.send(frame, name.encode())
        return self.receive()

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            if not (part := os.read(self._descriptor, min(size, 1 << 18))):
                raise EOFError
            parts.append(part)
            size -= len(part)
        return b"".join(parts)
