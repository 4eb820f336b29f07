"""Reads a file that a person named."""

from pathlib import Path

from mendflow.model.base import BadInputError


def read_text(path: str | Path, most_bytes: int) -> str:
    """The file's text, without a byte order mark and with its line ends as they are."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise BadInputError(f"{path}: cannot be read: {error.strerror}; check the path") from None
    if len(content) > most_bytes:
        raise BadInputError(f"{path}: is over the limit of {most_bytes:,} bytes; split it")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
