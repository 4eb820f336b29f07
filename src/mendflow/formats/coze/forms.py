"""The forms in which a canvas leaves Coze."""

from dataclasses import dataclass

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.model.base import Json
from mendflow.model.patch import changed_leaves

CLIPBOARD = "coze-workflow-clipboard-data"


@dataclass(frozen=True)
class Form:
    canvas: dict[str, Json]
    name: str = ""
    description: str = ""
    is_selection: bool = False


def recognizes(document: Json) -> bool:
    return (
        document.get("type") == CLIPBOARD
        or _is_canvas(document.get("schema"))
        or _is_canvas(document)
    )


def _is_canvas(value: Json) -> bool:
    nodes = map(mapping, sequence(mapping(value).get("nodes")))
    return any(str(node.get("type")).isdecimal() and "data" in node for node in nodes)


def form_of(document: dict[str, Json]) -> Form:
    if document.get("type") == CLIPBOARD:
        return Form(mapping(document.get("json")), is_selection=True)
    name, description = (str(document.get(key) or "") for key in ("name", "description"))
    if _is_canvas(document.get("schema")):
        return Form(document["schema"], name, description)
    return Form(document, name, description)


def mirror(before: dict[str, Json], after: dict[str, Json], node_id: str) -> None:
    """A YAML export has each node twice: under `schema`, and with lower-case keys beside it."""
    if not _is_canvas(after.get("schema")) or not (copy := _node_in(after, node_id)):
        return
    old, new = (_node_in(document["schema"], node_id) for document in (before, after))
    for path, _, value in changed_leaves(old, new):
        holder = copy
        for key in path[:-1]:
            holder = _entered(holder, key)
        if holder is None or isinstance(value, dict | list) or value is ...:
            raise ValueError(
                "this export holds each node twice, and only a value can change in both"
            )
        holder = _owner(holder, path[-1]) or holder
        holder[_spelled(holder, path[-1])] = value


def _node_in(canvas: Json, node_id: str) -> Json:
    for node in map(mapping, sequence(canvas.get("nodes") or canvas.get("blocks"))):
        if found := (node if str(node.get("id")) == node_id else _node_in(node, node_id)):
            return found
    return None


def _spelled(holder: Json, key: str | int) -> str | int:
    return next((one for one in mapping(holder) if one.lower() == str(key).lower()), key)


def _owner(holder: Json, key: str | int) -> Json:
    """The copy keeps the settings of each type of node one level further in."""
    if isinstance(holder, list):
        return holder
    places = (holder, *map(mapping, mapping(holder).values()))
    return next((one for one in places if _spelled(one, key) in mapping(one)), None)


def _entered(holder: Json, key: str | int) -> Json:
    owner = _owner(holder, key)
    return None if owner is None else owner[_spelled(owner, key)]
