"""An imported workflow as the platform's file that it came from, with the edits."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mendflow.formats.platforms.conversion import InexpressibleError, Platform, Refusal
from mendflow.formats.platforms.credentials import markers_in, put_back
from mendflow.formats.platforms.origin import digest, origin_of, source_of
from mendflow.formats.yaml_writer import write_yaml
from mendflow.model.base import BadInputError, Json
from mendflow.model.workflow import Workflow


class Exported(NamedTuple):
    text: str
    left_behind: list[Refusal]


def export(
    workflow: Workflow, path: Path, platform: Platform, secrets: Mapping[str, str]
) -> Exported:
    """`path` is the workflow's file. Raises InexpressibleError."""
    origin, edited = origin_of(workflow, path), workflow.as_written()
    if origin is None or origin.platform != platform.name:
        came = f"came from {origin.platform}" if origin else "has no `origin`"
        why = f"only what was imported from {platform.title} can go there, and this workflow {came}"
        raise InexpressibleError(Refusal("origin", why))
    imported, source = source_of(origin, path)
    is_same_document = digest(imported.document) == origin.digests[0]
    if is_same_document and digest(imported.data) != origin.digests[1]:
        if digest(edited) != origin.digests[1]:
            raise BadInputError(
                f"{path}: another release of mendflow imported it, so its edits cannot be told "
                f"from the rest; export it with that release, or import {origin.file} again"
            )
        edited = imported.data
    document, left = imported.written_back(edited)
    if source:
        return Exported(source.text_with(document), left)
    for name in sorted(markers_in(document) & (set(origin.secrets) - secrets.keys())):
        why = f"left empty, since {origin.file} has changed or moved; set MENDFLOW_SECRET_{name}"
        left.append(Refusal(f"secrets.{name}", why))
    values = {name: secrets.get(name, "") for name in origin.secrets}
    return Exported(_text(put_back(document, values), is_json=origin.syntax == "json"), left)


def _text(document: Json, *, is_json: bool) -> str:
    if is_json:
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    return write_yaml(document)
