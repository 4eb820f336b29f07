"""Writing files for a person to own, without ever replacing one of theirs."""

import os
from collections.abc import Iterable, Mapping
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
