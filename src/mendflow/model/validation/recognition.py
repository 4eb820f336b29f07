"""Tells a workflow of this release from whatever else a file may hold."""

from mendflow.model.base import Json
from mendflow.model.problems import Problem, error, type_of

_START = "a workflow starts with `mendflow: 1`, a `name` and its `steps`"


def why_not_ours(data: Json) -> Problem | None:
    """A reason that would make every other complaint about the file noise."""
    if data is None:
        return error((), "the file is empty", _START)
    if platform := _platform_of(data[0] if isinstance(data, list) and data else data):
        cause = f"this looks like an export from {platform}, not a mendflow workflow"
        return error((), cause, "convert it with `mendflow import FILE -o workflow.yaml`")
    if not isinstance(data, dict):
        return error((), f"the file holds {type_of(data)}, not a workflow", _START)
    if not data.keys() & {"mendflow", "steps"}:
        return error((), "this is not a workflow: `mendflow` and `steps` are missing", _START)
    version = data.get("mendflow")
    if isinstance(version, int | float) and version > 1:
        cause = f"the file is in format version {version}, and this release reads version 1"
        return error(("mendflow",), cause, "upgrade mendflow")
    return None


def _platform_of(data: Json) -> str | None:
    if not isinstance(data, dict) or "mendflow" in data:
        return None
    if "app" in data and data.keys() & {"workflow", "model_config", "kind"}:
        return "Dify"
    if {"nodes", "connections"} <= data.keys():
        return "n8n"
    if {"nodes", "edges"} <= data.keys() or str(data.get("type")).startswith("coze"):
        return "Coze"
    return None
