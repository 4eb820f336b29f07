"""Where built collections are kept."""

import asyncio
import os
import uuid
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter, ValidationError

from mendflow.model.base import BadInputError
from mendflow.model.steps import Name

_NAME: TypeAdapter[str] = TypeAdapter(Name)


class CollectionStore(Protocol):
    async def revision(self, name: str) -> str | None:
        """A mark that changes with every write, or None if there is no such collection."""

    async def read(self, name: str) -> bytes: ...

    async def write(self, name: str, data: bytes) -> None:
        """Readers see the old collection or the new one, never a part."""


class FolderStore:
    def __init__(self, directory: Path | str) -> None:
        self._directory = Path(directory)

    async def revision(self, name: str) -> str | None:
        try:
            status = await asyncio.to_thread(self._file(name).stat)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"

    async def read(self, name: str) -> bytes:
        return await asyncio.to_thread(self._file(name).read_bytes)

    async def write(self, name: str, data: bytes) -> None:
        file = self._file(name)
        try:
            await asyncio.to_thread(_replace, file, data)
        except OSError as error:
            raise BadInputError(
                f"{file}: cannot write the collection: {error.strerror}; "
                "set MENDFLOW_DATA to a folder that can be written"
            ) from None

    def _file(self, name: str) -> Path:
        try:
            return self._directory / f"{_NAME.validate_python(name)}.json"
        except ValidationError:
            raise BadInputError(
                f"{name!r} cannot name a collection; use up to 128 lower-case letters, digits, "
                "- and _, starting with a letter or a digit"
            ) from None


def _replace(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
