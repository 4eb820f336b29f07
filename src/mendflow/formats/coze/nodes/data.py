"""The nodes that only compute: text, JSON, merging branches and setting variables."""

from dataclasses import replace

from mendflow.formats.coze.canvas import ASSIGNER
from mendflow.formats.coze.shapes import fields_of
from mendflow.formats.coze.translation import OUTPUT, Site, Variable
from mendflow.formats.coze.values import NULL, Value, first_of
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import key_of
from mendflow.model.base import Json
from mendflow.model.expressions import marked


def settings(parameters: Json) -> dict[str, Json]:
    """Constants by name. Some nodes list them as parameters, and others in a mapping."""
    named: dict[str, Json] = {str(one.get("name")): one.get("input") for one in records(parameters)}
    return {
        name: mapping(one["value"]).get("content") if "value" in mapping(one) else one
        for name, one in (named | mapping(parameters)).items()
    }


def text(site: Site) -> None:
    parameters = site.parameters()
    if site.node.inputs.get("method") == "split":
        value, shape = marked(_split(site, parameters)), ["string"]
        site.built.fields["output"] = replace(
            site.put({"kind": "set", "value": value}), shape=shape
        )
        return
    given = settings(site.node.inputs.get("concatParams"))
    joiner = str(given.get("arrayItemConcatChar") or "")
    value = site.template(given.get("concatResult"), parameters, joiner)
    site.built.fields["output"] = replace(site.put({"kind": "set", "value": value}), shape="string")


def _split(site: Site, parameters: dict[str, Value]) -> str:
    delimiters = sequence(settings(site.node.inputs.get("splitParams")).get("delimiters"))
    if not delimiters or "String" not in parameters:
        return site.fault("it needs a `String` to split, and a delimiter").code

    def split(whole: str, delimiter: Json) -> str:
        return f"{whole}.split({str(delimiter)!r})" if delimiter else f"list({whole})"

    parts = split(parameters["String"].as_text().atom, delimiters[0])
    for delimiter in delimiters[1:]:
        parts = f"[part for piece in {parts} for part in {split('piece', delimiter)}]"
    return parts


def to_json(site: Site) -> None:
    given = site.parameters().get("input", NULL).filled()
    is_plain = given.shape == "string" or given.may_be_null or given.constant
    # Inside a list, a text is quoted and null is written out.
    source = f"cast([{given.code}], 'string')[1:-1]" if is_plain else given.cast("string").code
    made = site.put({"kind": "set", "value": marked(source)})
    site.built.fields["output"] = replace(made, shape="string")


def from_json(site: Site) -> None:
    shape = fields_of(site.node.outputs).get("output")
    parsed = Value(f"from_json({site.parameters().get('input', NULL).as_text().code})").cast(shape)
    made = site.put({"kind": "set", "value": parsed.written})
    site.built.fields["output"] = replace(made, shape=shape, nullable=True, is_whole=True)


def aggregator(site: Site) -> None:
    groups = {}
    for group in records(site.node.inputs.get("mergeGroups")):
        name = str(group.get("name"))
        groups[name] = _first_not_null(
            [site.value(v, name) for v in records(group.get("variables"))]
        )
    made = site.put({"kind": "set", "value": Value.holding(groups).written})
    shapes = fields_of(site.node.outputs)
    for name, value in groups.items():
        shape = shapes.get(name, value.shape)
        site.built.fields[name] = Value(key_of(made.source, name), shape, value.may_be_null)


def _first_not_null(values: list[Value]) -> Value:
    options = []
    for value in values:
        options += [] if value.constant == (None,) else [value]
        if not value.may_be_null:
            break
    if not any(one.nullable for one in options[:-1]):
        return first_of(options or [NULL])
    listed = ", ".join(one.code for one in options)
    source = f"next((one for one in [{listed}] if one is not None), None)"
    return Value(source, options[0].shape, options[-1].may_be_null)


def assigner(site: Site) -> None:
    """Each reader of a variable is given the latest of these steps that ran before it."""
    values = {}
    for one in records(site.node.inputs.get("inputParameters")):
        variable = variable_of(one)
        if not variable[1]:
            site.fault("it names no variable to set")
        key = variable[1] if variable[1] not in values else "_".join(variable)
        values[key] = value = site.value(one.get("right") or one.get("input"), variable[1])
        read = key_of("steps", site.built.id, key)
        site.built.assigns[variable] = Value(read, value.shape, value.may_be_null)
        if variable[0] == "global_variable_user":
            site.differs(f"the user variable {variable[1]} is not kept: it becomes an output")
    site.put({"kind": "set", "value": Value.holding(values).written})
    if site.node.type == ASSIGNER:
        site.built.fields["isSuccess"] = Value("True", "boolean", constant=(True,))


def variable_of(assignment: dict[str, Json]) -> Variable:
    target = mapping(mapping(mapping(assignment.get("left")).get("value")).get("content"))
    if target.get("source", OUTPUT) == OUTPUT:
        return str(target.get("blockID")), str(target.get("name") or "")
    return str(target["source"]), ".".join(map(str, sequence(target.get("path"))))


def jump(site: Site) -> None:
    """A break or a continue. What follows either is on another branch, so it only leaves a mark."""
    site.put({"kind": "set", "value": True})
