"""Coze's declared types, as the shapes that the function `cast` takes. None is any type."""

from mendflow.formats.foreign_json import mapping, records
from mendflow.model.base import Json
from mendflow.model.expressions import compile_expression

Shape = Json

_SCALARS = {
    **dict.fromkeys(("string", "image", "time"), "string"),
    "integer": "integer",
    "float": "number",
    "boolean": "boolean",
}
_ZEROS: dict[str, Json] = {"string": "", "integer": 0, "number": 0, "boolean": False}
# Plugins declare a list's items as an object with this one field.
_ITEM = "[Array Item]"
# Coze adds these to a node that handles its errors.
ERROR_FIELDS = ("errorBody", "isSuccess")


def shape_of(declared: Json) -> Shape:
    kind, inner = mapping(declared).get("type"), mapping(declared).get("schema")
    if kind == "list":
        item = shape_of(inner)
        return [item[_ITEM] if isinstance(item, dict) and [*item] == [_ITEM] else item]
    return fields_of(inner) if kind == "object" else _SCALARS.get(str(kind))


def fields_of(declared: Json) -> dict[str, Shape]:
    return {str(one.get("name")): shape_of(one.get("input") or one) for one in records(declared)}


def declaration(shape: Shape) -> dict[str, Json]:
    if isinstance(shape, list):
        return {"type": "list", "schema": declaration(shape[0])}
    if isinstance(shape, dict):
        fields = [{"name": name, **declaration(inner)} for name, inner in shape.items()]
        return {"type": "object", "schema": fields}
    return {"type": "float" if shape == "number" else shape or "string"}


def shape_of_value(value: Json) -> Shape:
    if isinstance(value, list):
        return [shape_of_value(value[0]) if value else None]
    if isinstance(value, dict):
        return {key: shape_of_value(inner) for key, inner in value.items()}
    return {str: "string", int: "integer", float: "number", bool: "boolean"}.get(type(value))


def zero_of(shape: Shape) -> Json:
    """What most nodes get in place of null. A list or an object stays null."""
    return _ZEROS.get(shape) if isinstance(shape, str) else None


def fits(given: Shape, wanted: Shape) -> bool:
    if isinstance(given, list) and isinstance(wanted, list):
        return fits(given[0], wanted[0])
    if given is None or wanted is None or (isinstance(given, dict) and isinstance(wanted, dict)):
        return True
    return bool(given == wanted or (given, wanted) == ("integer", "number"))


def has_fields(shape: Shape) -> bool:
    return (
        has_fields(shape[0]) if isinstance(shape, list) else isinstance(shape, dict) and bool(shape)
    )


def converted(value: Json, shape: Shape) -> Json:
    return compile_expression("cast(*inputs)").evaluate({"inputs": [value, shape]})


def json_schema(declared: Json, *, nullable: bool = False) -> dict[str, Json]:
    """`nullable` is for the fields and items inside it."""
    shape, inner = shape_of(declared), mapping(declared).get("schema")
    schema: dict[str, Json] = {"type": shape} if isinstance(shape, str) else {}
    if isinstance(shape, list):
        schema = {"type": "array", "items": _part(inner, nullable)}
    elif isinstance(shape, dict):
        properties = {str(one.get("name")): _part(one, nullable) for one in records(inner)}
        required = [str(one.get("name")) for one in records(inner) if one.get("required")]
        schema = {"type": "object", "properties": properties, "required": sorted({*required})}
    schema["description"] = str(mapping(declared).get("description") or "")
    return {key: value for key, value in schema.items() if value}


def _part(declared: Json, nullable: bool) -> dict[str, Json]:
    schema = json_schema(declared, nullable=nullable)
    if nullable and "type" in schema:
        schema["type"] = [schema["type"], "null"]
    return schema
