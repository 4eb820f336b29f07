"""The shapes of values: read from a schema or from examples, and held against one another."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from mendflow.model.base import Json

Schema: TypeAlias = dict[str, Json]

_DEEPEST = 10
_MOST_KEYS = 60
_MOST_ITEMS = 50
_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_IMPLIED = {"properties": "object", "items": "array", "pattern": "string", "format": "string"}


class Shape(NamedTuple):
    """The part of a schema that the search compares. Empty `types` allow anything."""

    types: frozenset[str] = frozenset()
    keys: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()
    items: "Shape | None" = None

    def listed(self) -> "Shape":
        return Shape(frozenset({"array"}), items=self)


def inlined(schema: Mapping[str, Json], root: Json = None, depth: int = 0) -> Schema:
    """With local references followed, so that each part stands alone. Recursion is cut off."""
    root = schema if root is None else root
    if depth > _DEEPEST:
        return {}
    rest = {key: part for key, part in schema.items() if key not in ("$ref", "$defs", "title")}
    if isinstance(reference := schema.get("$ref"), str):
        target = root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return (inlined(target, root, depth + 3) if isinstance(target, dict) else {}) | rest

    def inner(part: Json) -> Json:
        return inlined(part, root, depth + 1) if isinstance(part, dict) else part

    for key, part in rest.items():
        if key == "properties" and isinstance(part, dict):
            rest[key] = {name: inner(one) for name, one in part.items()}
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems") and isinstance(part, list):
            rest[key] = list(map(inner, part))
        elif key in ("items", "additionalProperties"):
            rest[key] = inner(part)
    return rest


def plain(schema: Json) -> Schema:
    """`X or null` as X, and anything that is no schema object as the empty one."""
    if not isinstance(schema, dict):
        return {}
    options = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    return plain(options[0]) | schema if len(options) == 1 else schema


def types_of(schema: Schema) -> frozenset[str]:
    declared = schema.get("type") or [kind for key, kind in _IMPLIED.items() if key in schema]
    if not declared:
        declared = [_TYPES.get(type(option), "null") for option in schema.get("enum", ())]
        declared += (kind for one in schema.get("anyOf", ()) for kind in types_of(plain(one)))
    return frozenset([declared] if isinstance(declared, str) else declared) - {"null"}


def shape_of(schema: Json) -> Shape:
    schema = plain(schema)
    required = schema.get("required")
    return Shape(
        types_of(schema),
        frozenset(schema.get("properties", ())),
        frozenset(required if isinstance(required, list) else ()),
        shape_of(schema["items"]) if schema.get("items") else None,
    )


def fits(given: Shape, wanted: Shape) -> bool:
    """Whether a value of the one shape may be of the other."""
    if not given.types or not wanted.types:
        return True
    if not _widened(given.types) & _widened(wanted.types):
        return False
    if given.keys and (not wanted.required <= given.keys or _are_strangers(given, wanted)):
        return False
    return not (given.items and wanted.items) or fits(given.items, wanted.items)


def _are_strangers(given: Shape, wanted: Shape) -> bool:
    return bool(wanted.keys) and wanted.keys.isdisjoint(given.keys)


def _widened(types: frozenset[str]) -> frozenset[str]:
    return types | {"number"} if "integer" in types else types


def schema_of(values: Sequence[Json], depth: int = 0) -> Schema:
    """What these values have in common. An object's properties are those that all of them have."""
    values = [value for value in values if value is not None]
    types = {_TYPES[type(value)].replace("integer", "number") for value in values}
    if len(types) != 1:
        return {}
    schema: Schema = {"type": types.pop()}
    if depth < _DEEPEST and schema["type"] == "object":
        keys = [key for key in values[0] if all(key in value for value in values)][:_MOST_KEYS]
        schema["properties"] = {
            key: schema_of([value[key] for value in values], depth + 1) for key in keys
        }
    if depth < _DEEPEST and schema["type"] == "array":
        items = [item for value in values for item in value[:_MOST_ITEMS]]
        if inner := schema_of(items, depth + 1):
            schema["items"] = inner
    return schema


def merged(declared: Json, seen: Json) -> Schema:
    """What was declared, with its gaps filled by what was seen."""
    declared, seen = plain(declared), plain(seen)
    both: Schema = seen | declared
    if "properties" in declared and "properties" in seen:
        old, new = declared["properties"], seen["properties"]
        names = list(old | new)[:_MOST_KEYS]
        both["properties"] = {name: merged(old.get(name), new.get(name)) for name in names}
    if "items" in declared and "items" in seen:
        both["items"] = merged(declared["items"], seen["items"])
    return both
