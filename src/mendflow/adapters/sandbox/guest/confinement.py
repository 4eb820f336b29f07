"""What the kernel enforces on a call: its memory, and a short list of system calls (seccomp).

Nothing on the list takes a path, makes a connection, starts a process or thread, or touches
another process, so it confines root as well as anyone, and needs no privilege to set up.
"""

import ctypes
import errno
import os
import resource
import signal
import struct
import sys

# For each machine: its column below, and its AUDIT_ARCH value.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

_ALLOWED = {
    "read": (0, 63),
    "write": (1, 64),
    "close": (3, 57),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "mremap": (25, 216),
    "brk": (12, 214),
    "futex": (202, 98),
    "getrandom": (318, 278),
    "getpid": (39, 172),
    "gettid": (186, 178),
    "clock_gettime": (228, 113),
    "clock_getres": (229, 114),
    "gettimeofday": (96, 169),
    "clock_nanosleep": (230, 115),
    "nanosleep": (35, 101),
    "sched_yield": (24, 124),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "restart_syscall": (219, 128),
    "exit": (60, 93),
    "exit_group": (231, 94),
    # asyncio's event loop, which wakes itself through a pair of sockets.
    "epoll_create1": (291, 20),
    "epoll_ctl": (233, 21),
    "epoll_wait": (232, None),
    "epoll_pwait": (281, 22),
    "getsockname": (51, 204),
    "sendto": (44, 206),
    "recvfrom": (45, 207),
}
_AF_UNIX, _STREAM_CLOEXEC, _FIONBIO = 1, 0x80001, 0x5421
# Allowed only with these arguments, by position. A datagram socket could send to any address.
_ALLOWED_WITH = {
    "socketpair": ((53, 199), {0: _AF_UNIX, 1: _STREAM_CLOEXEC}),
    "ioctl": ((16, 29), {1: _FIONBIO}),
}

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 1, 22, 38, 2
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _DENY, _KILL = 0x7FFF0000, 0x00050000 | errno.EPERM, 0x80000000
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_INSTRUCTION = struct.Struct("HBBI")
_OPEN_FILES = 32

_libc = ctypes.CDLL(None, use_errno=True)


class SyscallFilter:
    """Built once in the zygote, and applied in each child."""

    def __init__(self) -> None:
        machine = os.uname().machine
        self._unsupported = None
        if sys.platform != "linux" or machine not in _MACHINES or sys.maxsize < 2**32:
            self._unsupported = f"this is {sys.platform} on {machine}"
            return
        code = b"".join(_INSTRUCTION.pack(*line) for line in _program(*_MACHINES[machine]))
        self._code = ctypes.create_string_buffer(code)
        self._header = ctypes.create_string_buffer(
            struct.pack("HP", len(code) // _INSTRUCTION.size, ctypes.addressof(self._code))
        )

    def apply(self) -> None:
        """There is no way back. Raises OSError where it cannot be done."""
        if self._unsupported:
            raise OSError(self._unsupported)
        resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
        _prctl(_PR_SET_NO_NEW_PRIVS, 1)
        _prctl(_PR_SET_SECCOMP, _MODE_FILTER, ctypes.addressof(self._header))


def _program(column: int, machine: int) -> list[tuple[int, int, int, int]]:
    """Classic BPF. A line is (operation, lines to skip if equal, if not, operand)."""
    lines = [
        (_LOAD, 0, 0, _MACHINE_AT),
        (_JUMP_IF_EQUAL, 1, 0, machine),
        (_RETURN, 0, 0, _KILL),
        (_LOAD, 0, 0, _NUMBER_AT),
    ]
    for numbers in _ALLOWED.values():
        if (number := numbers[column]) is not None:
            lines += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _ALLOW)]
    for pair, arguments in _ALLOWED_WITH.values():
        tests = []
        for position, value in arguments.items():
            tests += [
                (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * position),
                (_JUMP_IF_EQUAL, 1, 0, value),
                (_RETURN, 0, 0, _DENY),
            ]
        lines += [(_JUMP_IF_EQUAL, 0, len(tests) + 1, pair[column]), *tests]
        lines.append((_RETURN, 0, 0, _ALLOW))
    return [*lines, (_RETURN, 0, 0, _DENY)]


def die_with(parent: int) -> None:
    if sys.platform == "linux":
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:  # It died before the line above.
        os._exit(1)


def limit_memory(megabytes: int) -> None:
    """Allow this much on top of what the process holds now."""
    if sys.platform == "linux":
        sizes = os.open("/proc/self/statm", os.O_RDONLY)
        pages = int(os.read(sizes, 100).split()[0])
        os.close(sizes)
        limit = pages * resource.getpagesize() + (megabytes << 20)
        inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or limit < inherited:
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _prctl(option: int, first: int, second: int = 0) -> None:
    if _libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))):
        raise OSError(f"the kernel refused it: {os.strerror(ctypes.get_errno())}")
