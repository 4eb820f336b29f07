"""Connectors to outside services. Each is a tool that its user provides."""

from mendflow.formats.foreign_json import mapping
from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.javascript import is_expression
from mendflow.formats.n8n.site import Site, as_items
from mendflow.formats.platforms import identifier
from mendflow.formats.traces.assembly import texts_in
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_IN_THE_NAME = ("resource", "operation")
# The editor's own copy of a sheet's columns, and which credential to use.
_NOISE = ("schema", "authentication", "attemptToConvertTypes", "convertFieldsToString")


def tool_name(node: Node) -> str:
    words = (node.get(name) for name in _IN_THE_NAME)
    chosen = [word for word in words if isinstance(word, str) and not is_expression(word)]
    return identifier(
        " ".join([node.type.rpartition(".")[2].replace("n8n", "n8n "), *chosen]), "tool"
    )


def connector(site: Site) -> None:
    node, name = site.node, tool_name(site.node)
    parameters = mapping(node.raw.get("parameters"))
    names = [key for key in parameters if key not in _IN_THE_NAME or is_expression(parameters[key])]
    arguments = _tidy({key: site.value((key,)) for key in names if key not in _NOISE})
    texts = list(texts_in(parameters))
    # Such a node takes its fields, or a file, from the item without saying so.
    if not any(map(is_expression, texts)) or any(
        word in str(parameters) for word in ("autoMap", "inary")
    ):
        arguments.setdefault(
            "item", marked("{key: item[key] for key in item if key in ('json', 'binary')}")
        )
    call = {"kind": "tool", "use": name, "with": arguments}
    site.for_each_item(call, as_items(site.call), lambda logged: logged.values)
    site.built.differs(
        f"provide the tool {name}, which returns an item's JSON or a list of them", "tool"
    )
    for part in node.with_parts()[1:]:
        site.part(part).differs(f"the tool {name} does its work too", "tool")


def _tidy(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    is_mapper = "mappingMode" in value
    kept = {key: _tidy(one) for key, one in value.items() if not (is_mapper and key in _NOISE)}
    return {key: one for key, one in kept.items() if one != {}}
