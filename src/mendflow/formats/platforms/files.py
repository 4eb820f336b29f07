"""A platform's file: recognizing it, and writing it again with only the edited values changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import is_zipfile

from mendflow.formats.patching import rewrite_text
from mendflow.formats.platforms.conversion import Platform, UnconvertibleError
from mendflow.formats.platforms.credentials import put_back
from mendflow.formats.platforms.imported import Imported
from mendflow.formats.platforms.table import PLATFORMS
from mendflow.formats.text_file import read_text
from mendflow.formats.yaml_builder import UnreadableError
from mendflow.formats.yaml_document import read_document
from mendflow.formats.yaml_scalars import older_plain_value
from mendflow.model import limits
from mendflow.model.base import BadInputError, Json
from mendflow.model.patch import value_at
from mendflow.model.problems import InvalidWorkflowError, KeyPath, errors_among, listed, type_of

_WRAPPERS = ("data", "workflow")


class NoPlatformFileError(BadInputError):
    """The file can be read, and comes from none of the platforms."""


@dataclass(frozen=True)
class PlatformFile:
    path: Path
    text: str = field(repr=False)
    content: Json = field(repr=False)
    place: KeyPath
    """Where in `content` the workflow is: an API or a command line wraps it."""
    imported: Imported

    def text_with(self, document: Json, credentials: Mapping[str, str] | None = None) -> str:
        """The file with this document in it. By default its credentials are as they were."""
        values = self.imported.credentials if credentials is None else credentials
        new = _replaced(self.content, self.place, put_back(document, values))
        return rewrite_text(self.text, self.content, new, older_plain_value)


def read_platform_file(path: Path) -> PlatformFile:
    if is_zipfile(path):
        raise BadInputError(f"{path}: this is a zip archive; unpack it, and give the file inside")
    return parse_platform_file(read_text(path, limits.PLATFORM_FILE_BYTES), path)


def parse_platform_file(text: str, path: Path) -> PlatformFile:
    try:
        read = read_document(text, json_only=_is_json(text, path), plain=older_plain_value)
    except UnreadableError as stop:
        raise InvalidWorkflowError(str(path), stop.problems) from None
    found = list(_recognized(read.data, ()))
    if not found:
        raise NoPlatformFileError(f"{path}: {_what_else(read.data)}")
    if errors := errors_among(read.problems):
        raise InvalidWorkflowError(str(path), errors)
    if len(found) > 1:
        raise BadInputError(
            f"{path}: holds {len(found)} workflows; export each to a file of its own"
        )
    [(platform, place)] = found
    try:
        imported = Imported.of(platform, value_at(read.data, place))
        _ = imported.conversion
    except UnconvertibleError as error:
        raise UnconvertibleError(f"{path}: {error}") from error
    return PlatformFile(path, text, read.data, place, imported)


def import_document(document: Json) -> Imported:
    platform, place = next(_recognized(document, ()), (None, ()))
    if platform is None:
        raise NoPlatformFileError(_what_else(document))
    return Imported.of(platform, value_at(document, place))


def _is_json(text: str, path: Path) -> bool:
    return path.suffix.lower() == ".json" and text.lstrip().startswith(("{", "["))


def _recognized(value: Json, place: KeyPath) -> Iterator[tuple[Platform, KeyPath]]:
    if isinstance(value, list) and len(place) < 2:
        for number, item in enumerate(value):
            yield from _recognized(item, (*place, number))
    elif isinstance(value, dict) and "mendflow" not in value:
        if platform := next((one for one in PLATFORMS if one.recognizes(value)), None):
            yield platform, place
        elif len(place) < 2:
            for key in _WRAPPERS:
                yield from _recognized(value.get(key), (*place, key))


def _what_else(value: Json) -> str:
    if value is None:
        return "the file is empty; export the workflow again"
    if isinstance(value, dict) and "mendflow" in value:
        return "this is a mendflow workflow already; run it with `mendflow run`"
    keys = [key[:40] for key in value] if isinstance(value, dict) else []
    having = f" with the keys {listed(keys, 'and', 8)}" if keys else ""
    return (
        f"found {type_of(value)}{having}, and no workflow in it; "
        f"give a file exported from {listed(one.title for one in PLATFORMS)}"
    )


def _replaced(value: Json, place: KeyPath, new: Json) -> Json:
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = _replaced(value[place[0]], place[1:], new)
    return copy
