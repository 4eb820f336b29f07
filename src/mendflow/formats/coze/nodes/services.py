"""The nodes that reach something kept in Coze: plugins, tables, conversations, knowledge, flows."""

from dataclasses import replace

from mendflow.formats.coze.canvas import CALL, Node
from mendflow.formats.coze.nodes.code import cast_outputs, own_outputs
from mendflow.formats.coze.nodes.data import settings
from mendflow.formats.coze.shapes import converted
from mendflow.formats.coze.translation import PLACEHOLDER, Site, declared_fields, keys_in
from mendflow.formats.coze.values import NULL, Value
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import key_of, literal, slug
from mendflow.model.base import Json
from mendflow.model.expressions import marked

TOOLS = {
    "7": "local_plugin",
    "11": "bot_variable",
    "14": "image_flow",
    "16": "generate_image",
    "17": "reference_image",
    "23": "draw_image",
    "24": "scene_variable",
    "25": "scene_chat",
    "26": "recall_memory",
    "27": "write_knowledge",
    "34": "set_trigger",
    "35": "delete_trigger",
    "36": "list_triggers",
    "37": "list_messages",
    "38": "clear_conversation",
    "39": "create_conversation",
    "51": "update_conversation",
    "52": "delete_conversation",
    "53": "list_conversations",
    "54": "conversation_history",
    "55": "create_message",
    "56": "edit_message",
    "57": "delete_message",
    "60": "delete_knowledge",
}
DATABASES = {
    "12": ("database_sql", ""),
    "42": ("database_update", "updateParam"),
    "43": ("database_query", "selectParam"),
    "44": ("database_delete", "deleteParam"),
    "46": ("database_insert", "insertParam"),
}
_NOT_SETTINGS = ("inputParameters", "inputDefs", "settingOnError", "batch", "datasetParam")
_MOST_PASSAGES = 100


def plugin_name(name: Json, key: Json, kind: str = "plugin") -> str:
    """A provider takes only such names for the tools that a model may call."""
    return (slug(str(name or ""), "") or slug(f"{kind} {key}")).replace("-", "_")


def plugin(site: Site) -> None:
    api = settings(site.node.inputs.get("apiParam"))
    _tool(site, plugin_name(api.get("apiName"), api.get("apiID")), site.arguments())
    _read_loosely(site)


def service(site: Site) -> None:
    inputs, arguments = site.node.inputs, site.arguments()
    if bases := settings(inputs.get("datasetParam")).get("datasetList"):
        arguments["datasets"] = literal(bases)
    if rest := {name: one for name, one in inputs.items() if one and name not in _NOT_SETTINGS}:
        arguments["settings"] = _resolved(site, rest)
    _tool(site, TOOLS[site.node.type], arguments)
    _read_loosely(site)


def _resolved(site: Site, value: Json) -> Json:
    if "type" in mapping(mapping(value).get("value")):
        return site.value(value, "a setting").written
    if isinstance(value, dict):
        return {literal(key): _resolved(site, one) for key, one in value.items()}
    return [_resolved(site, one) for one in value] if isinstance(value, list) else literal(value)


def _tool(site: Site, name: str, arguments: dict[str, Json]) -> None:
    site.put({"kind": "tool", "use": name, "with": arguments})
    outputs = ", ".join(own_outputs(site.node)) or "anything"
    site.differs(f"provide the tool {name}, which returns a mapping with {outputs}", "tool")


def _read_loosely(site: Site) -> None:
    site.built.rest = value = Value(f"steps.{site.built.id}")
    site.built.fields |= declared_fields(value, own_outputs(site.node))


def database(site: Site) -> None:
    name, key = DATABASES[site.node.type]
    tables = [
        one.get("databaseInfoID") for one in records(site.node.inputs.get("databaseInfoList"))
    ]
    request = _rows(site, mapping(site.node.inputs.get(key))) if key else _statement(site)
    _tool(site, name, {"table": literal(str(tables[0])) if tables else None, **request})
    cast_outputs(site)


def _statement(site: Site) -> dict[str, Json]:
    """Values are bound to `?`, and never become part of the SQL."""
    parameters, bound = site.parameters(), []
    # The text, then each placeholder's path and the text that follows it.
    sql, *rest = PLACEHOLDER.split(str(site.node.inputs.get("sql") or ""))
    for path, text in zip(rest[::2], rest[1::2], strict=True):
        head, *keys = keys_in(path) or [""]
        value = parameters.get(str(head), NULL)
        for key in keys:
            value = value.at(key)
        bound.append(value.filled().written)
        if sql.count("'") % 2 == 0:
            sql += f"?{text}"
        elif sql.endswith("'") and text.startswith("'"):
            sql = f"{sql[:-1]}?{text[1:]}"
        else:
            sql += f"' || ? || '{text}"
    return {"sql": literal(sql), "parameters": bound}


def _rows(site: Site, given: dict[str, Json]) -> dict[str, Json]:
    request: dict[str, Json] = {}
    if "fieldInfo" in given:
        pairs = [[*site.named(pair).values(), NULL, NULL] for pair in sequence(given["fieldInfo"])]
        request["fields"] = {str(key.written): one.filled().written for key, one, *_ in pairs}
    condition = mapping(given.get("condition"))
    clauses = [site.named(one) for one in sequence(condition.get("conditionList"))]
    if site.node.type != "46":
        request["where"] = [
            {name: value.filled().written for name, value in one.items()} for one in clauses
        ]
        request["logic"] = literal(condition.get("logic") or "AND")
    if site.node.type == "43":
        request["fields"] = [
            literal(str(one.get("fieldID"))) for one in records(given.get("fieldList"))
        ]
        request["order"] = literal(sequence(given.get("orderByList")))
        request["limit"] = literal(given.get("limit"))
    return request


def knowledge(site: Site) -> None:
    given = settings(site.node.inputs.get("datasetParam"))
    query = site.parameters().get("Query", NULL).as_text().written
    bases, top = sequence(given.get("datasetList")), given.get("topK")
    if len(bases) == 1:
        value, found = site.put(_search(bases[0], query, top)), "output"
    else:
        found = passages(site, bases, query, top)
        value = site.put({"kind": "set"})
    rows = marked(f"[{{'output': one.text}} for one in {found}]")
    site.built.main["reshape" if len(bases) == 1 else "value"] = rows
    site.built.fields["outputList"] = replace(value, shape=[{"output": "string"}], is_whole=True)
    site.differs("it searches a collection of mendflow, with no rewriting or least score")


def passages(site: Site, bases: list[Json], query: str, top: Json) -> str:
    """An expression for the best passages of all these knowledge bases."""
    searches = [_search(base, query, top) for base in bases]
    found = " + ".join(f"steps.{site.add('search', one)}" for one in searches)
    if len(searches) < 2:
        return found or "[]"
    return f"sorted({found}, key=lambda one: -one.score)[:{searches[0]['top']}]"


def _search(base: Json, query: str, top: Json) -> dict[str, Json]:
    count = min(max(converted(top, "integer") or 1, 1), _MOST_PASSAGES)
    return {"kind": "retrieve", "from": slug(f"knowledge {base}"), "query": query, "top": count}


def call(site: Site) -> None:
    key, name = site.node.inputs.get("workflowId"), _called_name(site)
    value = site.put({"kind": "call", "workflow": name, "with": site.arguments()})
    site.built.rest = value
    for field, shape in own_outputs(site.node).items():
        site.built.fields[field] = Value(key_of(value.source, field), shape, nullable=True)
    site.differs(f"import Coze's workflow {key} under the name {name}", "exact")


def _called_name(site: Site) -> str:
    """A node's title begins as its workflow's name; a second node for it gets a suffix."""

    def key(node: Node) -> str:
        return str(node.inputs.get("workflowId"))

    names: dict[str, str] = {}
    for node in site.translation.nodes.values():
        if node.type == CALL and key(node) not in names:
            name = slug(node.title, "") if node.title.isascii() else ""
            is_free = name and name not in names.values()
            names[key(node)] = name if is_free else slug(f"workflow {key(node)}")
    return names[key(site.node)]
