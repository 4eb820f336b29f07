"""Writing files for a person to own, replacing none of theirs but one that they name."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from mendflow.model.base import BadInputError


def write_new(files: Mapping[Path, str], also: Iterable[Path] = ()) -> None:
    """Write none if any of them exists, or any of `also`, which the caller will write."""
    if taken := [str(path) for path in (*files, *also) if os.path.lexists(path)]:
        raise BadInputError(
            f"{', '.join(taken)}: already there, so nothing was written; "
            "move that away, or choose another folder"
        )
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise BadInputError(f"{path}: {error.strerror}; choose another folder") from None


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an OUT that cannot be written or is one of the inputs."""
    if path.is_dir() or not path.parent.is_dir():
        raise BadInputError(f"{path}: cannot be written; name a file in a folder that exists")
    if path.exists() and any(one.exists() and path.samefile(one) for one in inputs):
        raise BadInputError(f"{path}: this is the file being read; name another with -o")


def write_output(path: Path, text: str) -> None:
    """Write the file that the user named with -o: all of it, or none."""
    draft = path.with_name(f".{path.name[:100]}.{os.getpid()}")
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8", newline="")
            return
        draft.write_text(text, encoding="utf-8", newline="")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path.resolve())
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise BadInputError(f"{path}: {error.strerror}; choose another place") from None
