"""A request to run an app, read as leniently as Dify reads it."""

import time
from typing import Literal

from mendflow.formats.foreign_json import decoded
from mendflow.model.base import Json, Record
from mendflow.model.workflow import Workflow


class RunRequest(Record):
    inputs: dict[str, Json]
    user: str | int
    response_mode: Literal["blocking", "streaming"] | None = None
    files: list[dict[str, Json]] | None = None


def task_inputs(request: RunRequest, workflow: Workflow, task_id: str) -> dict[str, Json]:
    """Inputs that the workflow does not declare are dropped, and a null one is not given."""
    # An imported workflow has an input for each system variable that it reads, with this title.
    system = {
        "sys.user_id": str(request.user),
        "sys.files": request.files,
        "sys.timestamp": int(time.time()),
        "sys.app_id": workflow.name,
        "sys.workflow_id": workflow.name,
        "sys.workflow_run_id": task_id,
    }
    inputs = {}
    for name, schema in workflow.inputs.items():
        given = system.get(str(schema.get("title")), request.inputs.get(name))
        if (value := _as_declared(given, schema)) is not None:
            inputs[name] = value
    return inputs


def _as_declared(value: Json, schema: dict[str, Json]) -> Json:
    """A form sends each field as text."""
    kind = schema.get("type")
    if kind == "boolean" and type(value) is int and value in (0, 1):
        return bool(value)
    if not isinstance(value, str):
        return value
    if kind not in ("number", "integer", "object", "array"):
        return value.replace("\0", "")
    if not value.strip():
        return None
    if kind in ("object", "array"):
        return decoded(value)
    try:
        return float(value) if "." in value else int(value)
    except ValueError:
        return value
