"""The nodes that need something from outside: tools, agents, knowledge, documents and people."""

import re
from dataclasses import replace

from mendflow.formats.dify.graph import ON_TIMEOUT, ONWARD
from mendflow.formats.dify.nodes.models import (
    Message,
    conversation,
    history,
    model_fields,
    model_outputs,
)
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import (
    Value,
    atom,
    constant,
    expression_of,
    kind_of_schema,
)
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import StepIds, identifier, key_of, literal, slug
from mendflow.model.base import Json
from mendflow.model.expressions import marked

# A tool may return Dify's own `{text, json, files}`, or plain text, or any JSON.
TOOL_OUTPUTS = (
    "{'text': '', 'json': [output], 'files': []} | output if isinstance(output, dict) else "
    "{'text': output if isinstance(output, str) else '', "
    "'json': output if isinstance(output, list) else [], 'files': []}"
)
_PASSAGES = (
    "[{{'content': one.text, 'title': one.source, "
    "'metadata': {{'document_name': one.source, 'score': one.score}}}} for one in {}]"
)
_AGENT_SETTINGS = ("model", "tools", "instruction", "query", "maximum_iterations", "context")
_TEXT_TYPES = "('pdf', 'officedocument', 'msword', 'ms-excel', 'ms-powerpoint', 'zip', 'image/')"


def tool_name(provider: Json, name: Json) -> str:
    """`provider.tool`, as the tools of an MCP server are named, is no name for a function."""
    last, own = (
        identifier(str(provider or "").rpartition("/")[2], ""),
        identifier(str(name), "tool"),
    )
    is_readable = provider and not re.search(r"[0-9a-f]{8}_[0-9a-f]{4}_", last)
    return f"{last}_{own}" if is_readable and not own.startswith(last) else own


def argument(draft: Draft, written: Json) -> Json:
    if not (isinstance(written, dict) and "value" in written):
        return literal(written)
    value = written["value"]
    if written.get("type") == "variable":
        found = draft.read(value)
        return marked(found.otherwise().source) if found else None
    return draft.text(value) if isinstance(value, str) else literal(value)


def _call(draft: Draft, name: str, *settings: Json) -> None:
    given = {key: argument(draft, one) for part in settings for key, one in mapping(part).items()}
    fields = {"use": name, "with": {k: v for k, v in given.items() if v is not None} or None}
    draft.add("tool", fields | {"reshape": marked(TOOL_OUTPUTS)})
    draft.fidelity = "tool"
    draft.caveats.append(f"provide the tool {name}")
    kinds = {"text": "string", "json": "array[object]", "files": "array[file]"}
    draft.outputs = {key: Value(key_of(draft.own, key), kind) for key, kind in kinds.items()}
    known = mapping(mapping(draft.data.get("output_schema")).get("properties"))

    def output(key: str) -> Value:
        kind = kind_of_schema(known.get(key))
        return Value(key_of(draft.own, key), kind, nullable=True, schema=known.get(key))

    draft.any_output = output


def tool(draft: Draft) -> None:
    data = draft.data
    provider = data.get("provider_name") or data.get("provider_id")
    name = tool_name(provider, data.get("tool_name") or draft.node.title)
    _call(draft, name, data.get("tool_configurations"), data.get("tool_parameters"))


def datasource(draft: Draft) -> None:
    data = draft.data
    name = tool_name(data.get("provider_name"), data.get("datasource_name") or draft.node.title)
    _call(draft, name, data.get("datasource_configurations"), data.get("datasource_parameters"))


def knowledge_index(draft: Draft) -> None:
    chunks = {"type": "variable", "value": draft.data.get("index_chunk_variable_selector")}
    _call(draft, "knowledge_index", {"chunks": chunks})


def agent(draft: Draft) -> None:
    data, written = draft.data, mapping(draft.data.get("agent_parameters"))
    settings = {name: mapping(one).get("value") for name, one in written.items()}
    strategy = str(data.get("agent_strategy_name") or draft.node.title)
    if strategy.lower() not in ("function_calling", "react"):
        name = tool_name(data.get("agent_strategy_provider_name"), strategy)
        _call(draft, name, written)
        return
    messages = [
        Message(role, _setting(draft, written.get(name)), ("agent_parameters", name, "value"))
        for role, name in (("system", "instruction"), ("user", "query"))
    ]
    tools = [one for one in records(settings.get("tools")) if one.get("enabled", True)]
    names = [tool_name(one.get("provider_name"), one.get("tool_name")) for one in tools]
    fields = model_fields(draft, settings.get("model"))
    fields |= conversation(draft, messages, history(draft), [])
    turns = settings.get("maximum_iterations")
    # Dify asks once more, without tools, after its last round.
    fields |= {"tools": list(dict.fromkeys(names)), "max_turns": int(turns or 3) + 1}
    draft.add("agent", fields)
    caveat = "an agent's `json` is empty"
    draft.outputs = model_outputs() | {
        "text": Value(draft.own),
        "json": replace(constant([], "array[object]"), caveat=caveat),
    }
    draft.caveats.append("mendflow's agent runs it, and each tool you provide has its own settings")
    if unknown := [
        name for name, value in settings.items() if value and name not in _AGENT_SETTINGS
    ]:
        draft.caveats.append(f"these settings are left out: {', '.join(unknown)}")
    if settings.get("context"):
        draft.caveats.append("its context is left out")


def _setting(draft: Draft, written: Json) -> list[str | Value]:
    if mapping(written).get("type") == "variable":
        return [draft.need(written.get("value")).text()]
    return draft.pieces(mapping(written).get("value"))


def knowledge(draft: Draft) -> None:
    data = draft.data
    query = marked(draft.need(data.get("query_variable_selector")).string())
    several = mapping(data.get("multiple_retrieval_config"))
    top = int(several.get("top_k") or 4) if data.get("retrieval_mode") != "single" else 4
    names = [f"dify-{slug(str(one))[:8].rstrip('-')}" for one in sequence(data.get("dataset_ids"))]
    searches = [{"from": name, "query": query, "top": top} for name in dict.fromkeys(names)]
    if len(searches) == 1:
        draft.add("retrieve", searches[0] | {"reshape": marked(_PASSAGES.format("output"))})
    else:
        found = " + ".join(draft.add_before("search", "retrieve", one) for one in searches)
        best = f"sorted({found}, key=lambda one: -one.score)[:{top}]"
        draft.add("set", {"value": marked(_PASSAGES.format(best)) if found else []})
    draft.outputs["result"] = Value(draft.own, "array[object]")
    if names:
        draft.caveats.append(
            f"index the documents as {', '.join(names)}; mendflow ranks them its own way, "
            "without Dify's reranking, threshold or metadata filters"
        )


def documents(draft: Draft) -> None:
    files = draft.need(draft.data.get("variable_selector"))
    is_list = files.kind.startswith("array") or (
        files.kind != "file" and draft.data.get("is_array_file")
    )
    it = atom(files.source)
    route, fetch = draft.helper_id("route"), draft.helper_id("fetch")
    is_text = f"not any(one in output.headers.get('content-type', '') for one in {_TEXT_TYPES})"
    steps = {
        route: {"kind": "switch", "cases": {"remote": "'text' not in item"}},
        fetch: {
            "kind": "http",
            "after": [f"{route}.remote"],
            "url": marked("item.url"),
            "parse": False,
            "checks": [is_text],
        },
    }
    fields = {
        "over": marked(f"{it} or []" if is_list else f"[{files.source}] if {it} else []"),
        "steps": steps,
        "output": marked(f"first(steps.{fetch}.body, item.get('text'))"),
        "reshape": None if is_list else marked("output[0] if output else ''"),
    }
    draft.add("map", fields)
    draft.outputs["text"] = Value(draft.own, "array[string]" if is_list else "string")
    draft.caveats.append(
        "it takes a file's `text`, or else fetches its `url` as text; "
        "give the `text` of a PDF or an Office file"
    )


def human_input(draft: Draft) -> None:
    data = draft.data
    actions = [str(one.get("id")) for one in records(data.get("user_actions"))] or ["approve"]
    inputs = {str(one.get("output_variable_name")): one for one in records(data.get("inputs"))}
    form = re.sub(r"\{\{#\$output\.(\w+)#\}\}", r"[\1]", str(data.get("form_content") or ""))
    hours = int(data.get("timeout") or 36) * (24 if data.get("timeout_unit") == "day" else 1)
    draft.add("approval", {"ask": draft.text(form, Value.markdown), "expires": hours * 3600})
    note = f"{draft.own}.note"
    given = f"({note} if isinstance({note}, dict) else {{}})"
    plain = f"{actions[0]!r} if {draft.own}.approved else {actions[-1]!r}"
    is_late = f"not {draft.own}.approved and {note} == 'expired'"
    if len(actions) == 1:
        is_late = f"not {draft.own}.approved"
    values = {"__action_id": marked(f"'' if {is_late} else {given}.get('action', {plain})")}
    for name, one in inputs.items():
        default = _form_default(draft, mapping(one.get("default")))
        if len(inputs) == 1:
            default = f"{note} if isinstance({note}, str) and not ({is_late}) else {atom(default)}"
        values[name] = marked(f"{given}.get({name!r}, {default})")
    filled = "steps." + draft.add_after("form", "set", {"value": values})
    names = StepIds(["error"])
    by_case = {names.new(action): action for action in actions}
    cases = {case: f"{filled}['__action_id'] == {action!r}" for case, action in by_case.items()}
    route = draft.add_after("route", "switch", {"cases": cases})
    draft.exits = {action: f"{route}.{case}" for case, action in by_case.items()}
    draft.exits |= {ON_TIMEOUT: f"{route}.else", ONWARD: route}
    draft.outputs = {name: Value(key_of(filled, name)) for name in values}
    shown = expression_of(draft.pieces(form, Value.markdown))
    draft.outputs["__rendered_content"] = Value(shown)
    draft.caveats.append(
        f"it is an approval, and sends no form: approving is `{actions[0]}`, and rejecting "
        f"`{actions[-1] if actions[1:] else ON_TIMEOUT}`; the note fills in the fields"
    )


def _form_default(draft: Draft, default: dict[str, Json]) -> str:
    if default.get("type") == "variable":
        return draft.optional(default.get("selector")).source
    return repr(str(default.get("value") or ""))
