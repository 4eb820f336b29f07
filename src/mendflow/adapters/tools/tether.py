"""Runs a stdio server, and ends it with all its children once mendflow has gone.

A server should exit when its input closes, but a busy or careless one does not, and a mendflow
that was killed cannot see to it. This script leads the server's process group.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time

# Less than the SDK waits before it ends this script too, and leaves the server unreaped.
GRACE_SECONDS = 1.5


def _end_when_input_closes(server: subprocess.Popen[bytes]) -> None:
    hangup = select.poll()
    hangup.register(0, select.POLLHUP)
    hangup.poll()
    time.sleep(GRACE_SECONDS)
    server.kill()


def main(command: list[str]) -> None:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    threading.Thread(target=_end_when_input_closes, args=(server,), daemon=True).start()
    server.wait()
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1:])
