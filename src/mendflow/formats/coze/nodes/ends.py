"""Start and End, which become the workflow's inputs and outputs."""

from collections.abc import Iterator

from mendflow.formats.coze import canvas
from mendflow.formats.coze.shapes import converted, has_fields, json_schema, shape_of, zero_of
from mendflow.formats.coze.translation import Site
from mendflow.formats.coze.values import Value
from mendflow.formats.foreign_json import mapping
from mendflow.formats.platforms import key_of
from mendflow.model.base import Json
from mendflow.model.schemas import violations

ANSWER = "output"
_SEE_NULL = (canvas.SELECTOR, canvas.AGGREGATOR, canvas.SET_VARIABLE, canvas.ASSIGNER)


def start(site: Site) -> None:
    # Where no node can tell a missing input from an empty one, a default spares the guards.
    null_matters = {
        name
        for node in site.translation.nodes.values()
        for name in _read_unfilled(node.inputs, site.node.id, node.type in _SEE_NULL)
    }
    for declared in site.node.outputs:
        name, shape = str(declared.get("name")), shape_of(declared)
        schema = json_schema(declared, nullable=True)
        default = converted(declared.get("defaultValue"), shape)
        source = key_of("inputs", name)
        if default is not None and violations(schema, default):
            default = None
        if default is not None:
            schema["default"] = default
            if default and not isinstance(default, int | float):
                source += f" or {default!r}"
        elif not declared.get("required"):
            schema["default"] = None if name in null_matters else zero_of(shape)
            if isinstance(shape, dict) and has_fields(shape):
                source += " or {}"
        nullable = schema.get("default", "") is None and not source.endswith("{}")
        site.translation.inputs[name] = schema
        site.built.fields[name] = Value(source, shape, nullable, gets_filled=True)


def _read_unfilled(value: Json, start_id: str, sees_null: bool) -> Iterator[str]:
    fields = mapping(value)
    if sees_null and str(fields.get("blockID")) == start_id:
        yield str(fields.get("name"))
    sees_null |= mapping(fields.get("value")).get("type") == "object_ref"
    for inner in value if isinstance(value, list) else fields.values():
        yield from _read_unfilled(inner, start_id, sees_null)


def end(site: Site) -> None:
    if gives_text(site.node):
        site.translation.outputs[ANSWER] = message(site)
    else:
        site.translation.outputs |= site.arguments()


def gives_text(node: canvas.Node) -> bool:
    return node.inputs.get("terminatePlan") == "useAnswerContent"


def message(site: Site) -> str:
    content = mapping(mapping(site.node.inputs.get("content")).get("value")).get("content")
    return site.template(content, site.parameters())


def emitter(site: Site) -> None:
    site.put({"kind": "set", "value": message(site)})
    site.differs("the message is this step's value, in the run's events")
