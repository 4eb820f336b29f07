"""Finds nats-server, or fetches it into the user's cache without needing root."""

import fcntl
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from mendflow.model.base import MendflowError

NAME = "nats-server"
OLDEST_VERSION = (2, 9)
RELEASE = "v2.11.8"
RELEASES_URL = "https://github.com/nats-io/nats-server/releases/download"
# Debian installs the server here, which is only on root's PATH.
SYSTEM_FOLDERS = ("/usr/sbin",)

_RELEASE_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_INSTALL_LINES = {
    "apt-get": "sudo apt-get install nats-server",
    "brew": "brew install nats-server",
    "apk": "sudo apk add nats-server",
}
_INSTALL_ANYWHERE = "go install github.com/nats-io/nats-server/v2@latest"


class _UnavailableError(Exception):
    """One source has no usable server; another may."""


def find_nats_server(say: Callable[[str], None]) -> Path:
    """Return a server that runs. This blocks while it fetches one, and tells `say` about it."""
    folders = os.pathsep.join([*os.get_exec_path(), *SYSTEM_FOLDERS])
    if installed := shutil.which(NAME, path=folders):
        try:
            _checked_version(Path(installed))
        except _UnavailableError as error:
            say(f"Not using {installed}: {error}.")
        else:
            return Path(installed).absolute()

    cached = user_cache_path("mendflow") / "bin" / NAME
    if _is_usable(cached):
        return cached
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with cached.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_usable(cached):  # Whoever held the lock may have fetched it.
                _fetch(cached, say)
    except OSError as error:
        raise _no_way([f"the cache cannot be written (XDG_CACHE_HOME moves it): {error}"]) from None
    return cached


def _fetch(target: Path, say: Callable[[str], None]) -> None:
    sources = [(f"the NATS release {RELEASE}", "its published SHA-256 sum", _from_release)]
    if shutil.which("apt-get"):
        sources.insert(0, ("the distribution's package", "the signed package index", _from_apt))
    reasons = []
    for source, proof, download in sources:
        say(f"No {NAME} on PATH; fetching {source}...")
        # Beside the target, so that the rename is atomic.
        with tempfile.TemporaryDirectory(prefix="fetch-", dir=target.parent) as scratch:
            try:
                binary = download(Path(scratch))
                version = _checked_version(binary)
            except _UnavailableError as error:
                reasons.append(f"{source}: {error}")
                continue
            binary.replace(target)
        say(f"Verified {NAME} {version} against {proof}, and saved it as {target}.")
        return
    raise _no_way(reasons)


def _from_apt(scratch: Path) -> Path:
    """Private lists need no root, and work where `apt-get update` has never run."""
    (scratch / "lists" / "partial").mkdir(parents=True)
    config = scratch / "apt.conf"
    config.write_text(
        f'Dir::State::Lists "{scratch}/lists";\n'
        f'Dir::Cache "{scratch}";\n'
        'Acquire::Languages "none";\n'
        'Acquire::http::Timeout "20";\n'
        'Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";\n'
        # The system's hooks would work on the system's own lists and caches.
        "#clear APT::Update::Pre-Invoke;\n"
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    apt = ["apt-get", "-qq", "-c", str(config)]
    # One broken third-party source fails the update, though the package may well be listed.
    _run([*apt, "update"], scratch, check=False)
    _run([*apt, "download", NAME], scratch)
    _run(["dpkg-deb", "--extract", *map(str, scratch.glob("*.deb")), "package"], scratch)
    for binary in scratch.glob(f"package/usr/*bin/{NAME}"):
        return binary
    raise _UnavailableError(f"it holds no {NAME}")


def _from_release(scratch: Path) -> Path:
    architecture = _RELEASE_ARCHITECTURES.get(platform.machine(), platform.machine())
    stem = f"{NAME}-{RELEASE}-{platform.system().lower()}-{architecture}"
    sums = _download("SHA256SUMS").decode(errors="replace")
    archive = _download(f"{stem}.tar.gz")
    entry = [hashlib.sha256(archive).hexdigest(), f"{stem}.tar.gz"]
    if entry not in (line.split() for line in sums.splitlines()):
        raise _UnavailableError(f"{stem}.tar.gz does not match its published SHA-256 sum")
    binary = scratch / NAME
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            if Path(member.name).name == NAME and (content := files.extractfile(member)):
                binary.write_bytes(content.read())
                binary.chmod(0o755)
    return binary


def _download(file: str) -> bytes:
    url = f"{RELEASES_URL}/{RELEASE}/{file}"
    try:
        with urlopen(url, timeout=20) as response:
            return bytes(response.read())
    except (OSError, HTTPException) as error:
        raise _UnavailableError(f"cannot download {url} ({error})") from None


def _is_usable(binary: Path) -> bool:
    try:
        _checked_version(binary)
    except _UnavailableError:
        return False
    return True


def _checked_version(binary: Path) -> str:
    found = re.search(r"(\d+)\.(\d+)\.\d+", _run([str(binary), "--version"]))
    if not found:
        raise _UnavailableError("it does not tell its version")
    if (int(found[1]), int(found[2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise _UnavailableError(f"it is version {found[0]}, and mendflow needs {oldest} or later")
    return found[0]


def _run(command: list[str], folder: Path | None = None, *, check: bool = True) -> str:
    program = Path(command[0]).name
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=300
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _UnavailableError(f"{program} does not run ({error})") from None
    if check and done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise _UnavailableError(f"{program} failed ({last_line or done.returncode})")
    return done.stdout.decode(errors="replace")


def _no_way(reasons: list[str]) -> MendflowError:
    lines = (line for manager, line in _INSTALL_LINES.items() if shutil.which(manager))
    return MendflowError(
        f"mendflow needs {NAME} and could not fetch it.\n"
        + "".join(f"  - {reason}\n" for reason in reasons)
        + f"Install it with: {next(lines, _INSTALL_ANYWHERE)}"
    )
