"""A node's time limit, its retries, and what it does when it fails."""

from dataclasses import replace

from mendflow.formats.coze import canvas
from mendflow.formats.coze.nodes.code import own_outputs
from mendflow.formats.coze.nodes.models import backup_model
from mendflow.formats.coze.shapes import converted, zero_of
from mendflow.formats.coze.translation import Site
from mendflow.formats.coze.values import Value
from mendflow.formats.foreign_json import decoded, mapping
from mendflow.formats.platforms import literal
from mendflow.model import limits
from mendflow.model.base import Json

_CAN_FAIL = ("llm", "agent", "python", "javascript", "http", "tool", "call", "retrieve")


def handle_failures(site: Site) -> None:
    node, built = site.node, site.built
    if built.id not in built.steps:
        return
    if built.main["kind"] in _CAN_FAIL:
        _limit(site)
    if node.on_error == canvas.BRANCHES and not node.batch:
        built.main["on_error"] = "branch"
        built.edges[canvas.ON_ERROR] = f"{built.id}.error"
    elif node.on_error in (canvas.GIVES_DEFAULT, canvas.BRANCHES):
        _give_default(site)
    else:
        return
    error = f"errors.{built.id}"
    body = f"{error} and {{'errorMessage': {error}.message, 'errorCode': {error}.type}}"
    shape = {"errorMessage": "string", "errorCode": "string"}
    built.fields["errorBody"] = Value(body, shape, nullable=True)
    built.fields["isSuccess"] = Value(f"{error} is None", "boolean")


def _limit(site: Site) -> None:
    given, step = mapping(site.node.inputs.get("settingOnError")), site.built.main
    seconds = (converted(given.get("timeoutMs"), "number") or 0) / 1000
    retries = converted(given.get("retryTimes"), "integer") or 0
    if site.node.type == canvas.HTTP:
        own = mapping(site.node.inputs.get("setting"))
        seconds = converted(own.get("timeout"), "number") or seconds
        retries = retries or converted(own.get("retryTimes"), "integer") or 0
    if seconds > 0:
        step["timeout"] = min(seconds if seconds % 1 else int(seconds), 10**9)
    if retries <= 0:
        return
    if step["kind"] in ("llm", "agent") and (backup := backup_model(site.node)):
        # Each retry goes to the backup.
        step["fallbacks"], retries = [literal(backup)], retries - 1
    step["retry"] = {"attempts": min(retries + 1, limits.ATTEMPTS)}


def _give_default(site: Site) -> None:
    built, shapes = site.built, own_outputs(site.node)
    text = mapping(site.node.inputs.get("settingOnError")).get("dataOnErr")
    given = decoded(text) if site.node.on_error == canvas.GIVES_DEFAULT else {}
    if not isinstance(given, dict):
        given = {name: text if one == "string" else zero_of(one) for name, one in shapes.items()}
    value: Json = converted(given, shapes)
    whole = (name for name, one in built.fields.items() if one.source == f"steps.{built.id}")
    lacking = {name for name in built.fields if value.get(name) is None}
    if name := next(whole, None):
        value = value.get(name)
    elif built.main["kind"] == "http":
        headers = mapping(decoded(value.get("headers")))
        value = {"status": value.get("statusCode"), "headers": headers, "body": value.get("body")}
    elif site.node.type == canvas.INTENT:
        value.setdefault("classificationId", None)
    built.main["on_error"] = {"value": literal(value)}
    for name in lacking:
        built.fields[name] = replace(built.fields[name], nullable=True)
