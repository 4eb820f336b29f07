"""The `origin` block, with which an imported workflow finds its way back."""

import json
import os
from hashlib import blake2b
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from mendflow.formats.platforms.files import PlatformFile, read_platform_file
from mendflow.formats.platforms.imported import Imported
from mendflow.formats.platforms.table import PLATFORMS
from mendflow.formats.workflow_file import dump_workflow
from mendflow.formats.yaml_writer import write_yaml
from mendflow.model import limits
from mendflow.model.base import BadInputError, Json, Record, explain
from mendflow.model.workflow import Workflow

_FORMAT = 1
_HEADING = "\n# What `mendflow export` starts from. No run reads it.\n"


class Origin(Record):
    format: Literal[1] = 1
    platform: str
    file: str
    """From the folder of the workflow's file."""
    syntax: Literal["json", "yaml"]
    secrets: list[str] = []
    digests: tuple[str, str]
    """Of the document, and of the workflow that it converted to."""
    document: str | None = None
    """As JSON, with markers for credentials. Left out if the file would be too large with it."""


def imported_text(source: PlatformFile, destination: Path) -> str:
    """The workflow file for `destination`."""
    imported = source.imported
    origin = Origin(
        platform=imported.platform.name,
        file=Path(os.path.relpath(source.path, destination.parent)).as_posix(),
        syntax="json" if source.text.lstrip().startswith(("{", "[")) else "yaml",
        secrets=sorted(imported.credentials),
        digests=(digest(imported.document), digest(imported.data)),
        document=json.dumps(imported.document, ensure_ascii=False, separators=(",", ":")),
    )
    steps = dump_workflow(imported.workflow)
    for left_out in (set(), {"document"}):
        block = origin.model_dump(mode="json", exclude=left_out)
        text = steps + _HEADING + write_yaml({"origin": block})
        if len(text.encode()) <= limits.WORKFLOW_BYTES:
            return text
    raise BadInputError(
        f"{source.path}: its workflow is over the limit of {limits.WORKFLOW_BYTES:,} bytes; "
        "split it into sub-workflows"
    )


def origin_of(workflow: Workflow, path: Path) -> Origin | None:
    if workflow.origin is None:
        return None
    version = workflow.origin.get("format")
    if isinstance(version, int) and version > _FORMAT:
        raise BadInputError(
            f"{path}: origin: it is in format version {version}, and this release reads version "
            f"{_FORMAT}; upgrade mendflow"
        )
    try:
        return Origin.model_validate(workflow.origin)
    except ValidationError as error:
        raise _damaged(path, explain(error)) from None


def source_of(origin: Origin, path: Path) -> tuple[Imported, PlatformFile | None]:
    """What the workflow at `path` was imported from, with that file if it is still as it was."""
    source = _if_readable(path.parent / origin.file)
    if source and digest(source.imported.document) == origin.digests[0]:
        return source.imported, source
    if origin.document is None:
        raise BadInputError(
            f"{path}: origin: {origin.file} was too large to be kept here, and has changed or "
            "moved since; put it back"
        )
    return _kept(origin, path), None


def kept_in(workflow: Workflow) -> Imported | None:
    """What the workflow was imported from, by its own copy. No file is read."""
    path = Path(workflow.name)
    origin = origin_of(workflow, path)
    return _kept(origin, path) if origin and origin.document else None


def _kept(origin: Origin, path: Path) -> Imported:
    platform = next((one for one in PLATFORMS if one.name == origin.platform), None)
    if platform is None:
        raise _damaged(path, f"there is no platform {origin.platform!r}")
    try:
        document = json.loads(origin.document or "")
    except (ValueError, RecursionError):
        raise _damaged(path, "its document is not JSON") from None
    return Imported(platform, document, dict.fromkeys(origin.secrets, ""))


def digest(value: Json) -> str:
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()


def _if_readable(path: Path) -> PlatformFile | None:
    try:
        return read_platform_file(path) if path.is_file() else None
    except (BadInputError, OSError):
        return None


def _damaged(path: Path, why: str) -> BadInputError:
    return BadInputError(f"{path}: origin: it is damaged ({why}); import the original file again")
