"""Child processes that end when their parent does, however it ends."""

import ctypes
import signal
import socket
import sys

PR_SET_PDEATHSIG = 1


def end_with_parent() -> None:
    """For `preexec_fn`. Only Linux can promise this; elsewhere a killed parent leaves them."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def claim_port(host: str, port: int) -> int:
    """The port itself, or a free one for 0. Raises OSError if it is taken."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as probe:
        return int(probe.getsockname()[1])
