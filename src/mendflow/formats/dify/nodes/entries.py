"""The nodes at which a run begins: their variables are the workflow's inputs."""

from datetime import datetime

from mendflow.formats.dify.app import FILE
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import Value, kind_of, kind_of_schema, typed
from mendflow.formats.foreign_json import decoded, mapping, records, sequence
from mendflow.model.base import Json
from mendflow.model.inputs import misfits
from mendflow.model.schemas import schema_problems

_KINDS = {
    "number": "number",
    "checkbox": "boolean",
    "json_object": "object",
    "file": "file",
    "file-list": "array[file]",
}


def schema_of(kind: str) -> dict[str, Json]:
    if kind.startswith("array["):
        return {"type": "array", "items": schema_of(kind[6:-1])}
    if kind == "file":
        return dict(FILE)
    return {"type": kind} if kind in ("string", "number", "boolean", "object", "array") else {}


def start(draft: Draft) -> None:
    for variable in records(draft.data.get("variables")):
        kind = _KINDS.get(str(variable.get("type")), "string")
        schema = schema_of(kind) | _limits(variable, kind)
        if variable.get("label") not in (None, "", variable.get("variable")):
            schema["description"] = str(variable["label"])
        if not variable.get("required") or len(draft.block.flow.roots) > 1:
            default = typed(variable.get("default"), kind)
            schema["default"] = None if "file" in kind or misfits(schema, default) else default
        _declare(draft, str(variable.get("variable")), kind, schema)


def _limits(variable: dict[str, Json], kind: str) -> dict[str, Json]:
    if variable.get("type") == "select" and (options := sequence(variable.get("options"))):
        blank = [] if variable.get("required") else [""]
        return {"enum": list(dict.fromkeys([*map(str, options), *blank]))}
    longest = variable.get("max_length")
    if kind == "string" and type(longest) is int and longest > 0:
        return {"maxLength": longest}
    schema = mapping(decoded(variable.get("json_schema"))) if kind == "object" else {}
    return {} if any(schema_problems(schema)) else schema


def _declare(draft: Draft, name: str, kind: str, schema: dict[str, Json]) -> Value:
    source = draft.app.declare(name, schema, [draft.node.id, name])
    nullable = schema.get("default", ...) is None
    draft.outputs[name] = Value(source, kind, nullable, schema=schema)
    return draft.outputs[name]


def webhook(draft: Draft) -> None:
    for part in ("params", "headers", "body"):
        for one in records(draft.data.get(part)):
            name, kind = str(one.get("name")), kind_of(one.get("type") or "string")
            is_required = one.get("required") and len(draft.block.flow.roots) == 1
            schema = schema_of(kind) | ({} if is_required else {"default": None})
            _declare(draft, name.replace("-", "_") if part == "headers" else name, kind, schema)
    raw = {"type": "object", "default": {}}
    draft.any_output = lambda name: _declare(draft, name, "object", raw)
    draft.caveats.append("the request's parameters, headers and body fields are the inputs")


def plugin_trigger(draft: Draft) -> None:
    known = mapping(mapping(draft.data.get("output_schema")).get("properties"))

    def output(name: str) -> Value:
        kind = kind_of_schema(known.get(name))
        return _declare(draft, name, kind, schema_of(kind) | {"default": None})

    draft.any_output = output
    draft.caveats.append("nothing listens for the event: submit a task with its fields as inputs")


def schedule(draft: Draft) -> None:
    is_cron = draft.data.get("mode") == "cron"
    cron = str(draft.data.get("cron_expression")) if is_cron else _cron(draft.data)
    written: dict[str, Json] = {"cron": cron, "timezone": draft.data.get("timezone") or "UTC"}
    draft.app.schedules.append((draft, written))


def _cron(data: dict[str, Json]) -> str:
    settings, frequency = mapping(data.get("visual_config")), data.get("frequency")
    if frequency == "hourly":
        return f"{settings.get('on_minute') or 0} * * * *"
    time = datetime.strptime(settings.get("time") or "12:00 AM", "%I:%M %p")
    days = sequence(settings.get("monthly_days")) if frequency == "monthly" else []
    weekdays = sequence(settings.get("weekdays")) if frequency == "weekly" else []
    of_month = ",".join("L" if day == "last" else str(day) for day in days) or "*"
    return f"{time.minute} {time.hour} {of_month} * {','.join(weekdays).upper() or '*'}"
