"""Chat, completion and agent apps have only a `model_config`; here it becomes a short graph."""

import re
from itertools import pairwise

from mendflow.formats.dify.nodes.models import CONTEXT
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import UnconvertibleError
from mendflow.model.base import Json

_VARIABLE = re.compile(r"\{\{([a-zA-Z_]\w{0,29})\}\}", re.ASCII)
_KNOWLEDGE = f"Answer from these passages where they apply:\n\n{CONTEXT}\n\n"


def is_simple(document: Json) -> bool:
    return not document.get("workflow") and isinstance(document.get("model_config"), dict)


def workflow_of_app(document: Json) -> dict[str, Json]:
    if not is_simple(document):
        if not isinstance(document.get("workflow"), dict):
            raise UnconvertibleError(
                "this Dify app has neither a `workflow` nor a `model_config`; export it again"
            )
        return mapping(document["workflow"])
    config = document["model_config"]
    is_chat = mapping(document.get("app")).get("mode") != "completion"
    form = [
        {**mapping(settings), "type": kind.replace("text_input", "text-input")}
        for field in records(config.get("user_input_form"))
        for kind, settings in field.items()
    ]
    nodes: dict[str, Json] = {"start": {"type": "start", "title": "Start", "variables": form}}
    if search := _search(config, is_chat=is_chat):
        nodes["knowledge"] = search
    nodes["model"] = _model(config, {str(one.get("variable")) for one in form}, is_chat, search)
    nodes["answer"] = {"type": "answer", "title": "Answer", "answer": "{{#model.text#}}"}
    graph = {
        "nodes": [{"id": node_id, "data": data} for node_id, data in nodes.items()],
        "edges": [{"source": one, "target": other} for one, other in pairwise(nodes)],
    }
    return {"graph": graph, "features": config}


def _search(config: dict[str, Json], *, is_chat: bool) -> dict[str, Json] | None:
    settings = mapping(config.get("dataset_configs"))
    listed = records(mapping(settings.get("datasets")).get("datasets"))
    datasets = [mapping(one.get("dataset")) for one in listed]
    ids = [one.get("id") for one in datasets if one.get("enabled", True)]
    query = ["sys", "query"] if is_chat else ["start", config.get("dataset_query_variable")]
    node = {
        "type": "knowledge-retrieval",
        "title": "Knowledge",
        "dataset_ids": ids,
        "query_variable_selector": query,
        "multiple_retrieval_config": settings,
    }
    return node if ids else None


def _prompts(config: dict[str, Json]) -> list[tuple[dict[str, Json], str]]:
    """Each message as the mapping and the key that hold its text."""
    if config.get("prompt_type") != "advanced":
        return [(config, "pre_prompt")]
    if mapping(config.get("model")).get("mode") == "completion":
        return [(mapping(mapping(config.get("completion_prompt_config")).get("prompt")), "text")]
    listed = records(mapping(config.get("chat_prompt_config")).get("prompt"))
    return [(one, "text") for one in listed]


def _model(config: dict[str, Json], names: set[str], is_chat: bool, search: Json) -> Json:
    def referring(text: Json) -> str:
        text = str(text or "").replace("{{#query#}}", "{{#sys.query#}}")
        return _VARIABLE.sub(lambda m: f"{{{{#start.{m[1]}#}}}}" if m[1] in names else m[0], text)

    lead = _KNOWLEDGE if search and config.get("prompt_type") != "advanced" else ""
    role = "system" if is_chat else "user"
    messages = [
        {"role": holder.get("role", role), "text": lead + referring(holder.get(key))}
        for holder, key in _prompts(config)
    ]
    memory: dict[str, Json] = {"memory": {}} if is_chat else {}
    mode = mapping(config.get("agent_mode"))
    if mode.get("enabled") and records(mode.get("tools")) and messages:
        settings = {
            "model": config.get("model"),
            "instruction": messages[0]["text"].replace(CONTEXT, "{{#knowledge.result#}}"),
            "query": "{{#sys.query#}}",
            "tools": mode["tools"],
            "maximum_iterations": mode.get("max_iteration") or 5,
        }
        return memory | {
            "type": "agent",
            "title": "Agent",
            "agent_strategy_name": "function_calling",
            "agent_parameters": {name: {"value": value} for name, value in settings.items()},
        }
    return memory | {
        "type": "llm",
        "title": "LLM",
        "model": config.get("model"),
        "prompt_template": messages,
        "context": {"enabled": bool(search), "variable_selector": ["knowledge", "result"]},
        "vision": {"enabled": True},
    }


def take_back(document: Json, workflow: dict[str, Json]) -> bool:
    """Copy the prompts of an edited graph into the app; False if it has any other edit."""
    config = document["model_config"]
    node: Json = next(
        (one["data"] for one in workflow["graph"]["nodes"] if one["id"] == "model"), {}
    )
    if "agent_parameters" in node:
        texts = [node["agent_parameters"]["instruction"]["value"]]
        config["agent_mode"]["max_iteration"] = node["agent_parameters"]["maximum_iterations"][
            "value"
        ]
    else:
        texts = [message["text"] for message in node.get("prompt_template", [])]
    for (holder, key), text in zip(_prompts(config), texts, strict=False):
        text = text.replace("{{#knowledge.result#}}", CONTEXT).removeprefix(_KNOWLEDGE)
        text = re.sub(r"\{\{#start\.(\w+)#\}\}", r"{{\1}}", text)
        text = text.replace("{{#sys.query#}}", "{{#query#}}")
        if text != (holder.get(key) or ""):
            holder[key] = text
    return bool(workflow_of_app(document) == workflow)
