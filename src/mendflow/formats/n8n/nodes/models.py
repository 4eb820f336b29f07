"""What an AI node takes from its sub-nodes: the model, the parser, the memory and the tools."""

import json
import re

from mendflow.formats.foreign_json import mapping
from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.javascript import is_expression
from mendflow.formats.n8n.nodes.services import tool_name
from mendflow.formats.n8n.site import Site
from mendflow.formats.n8n.translation import Place, Step
from mendflow.formats.platforms import UnsupportedError, identifier, litellm_name, slug
from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.schemas import schema_problems

# By provider, the model of a node that names none.
_USUAL_MODELS = {
    "OpenAi": "gpt-4o-mini",
    "Anthropic": "claude-3-5-sonnet-20240620",
    "DeepSeek": "deepseek-chat",
    "GoogleGemini": "gemini-2.5-flash",
    "GoogleVertex": "gemini-2.5-flash",
    "Groq": "llama3-8b-8192",
    "MistralCloud": "mistral-small",
    "Ollama": "llama3.2",
    "OpenRouter": "openai/gpt-4.1-mini",
    "XAiGrok": "grok-2-vision-1212",
}
_MOST_TOKENS = {
    **dict.fromkeys(("Anthropic", "AwsBedrock", "Groq"), "maxTokensToSample"),
    **dict.fromkeys(("GoogleGemini", "GoogleVertex"), "maxOutputTokens"),
    "Ollama": "numPredict",
}
_OPTIONS = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "frequency_penalty": "frequencyPenalty",
    "presence_penalty": "presencePenalty",
    "reasoning_effort": "reasoningEffort",
}
_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}
OWN_WORDS = "what n8n adds to the prompt is put in other words"


def provider_of(node: Node) -> str:
    return re.sub(r"^ai\.lm(Chat)?", "", node.type) if node.type != "ai.openAi" else "OpenAi"


def model_call(site: Site, model: Node | None = None) -> Step:
    """`model` is the node that names it, if that is no sub-node."""
    model = model or site.node.part("ai_languageModel")
    if model is None:
        raise UnsupportedError("no model is connected to it, so n8n fails too")
    provider = provider_of(model)
    report = site.built if model is site.node else site.part(model)
    key = next((one for one in ("modelId", "modelName") if model.get(one)), "model")
    key = "modelName" if provider.startswith("Google") else key
    name = site.text(key, _USUAL_MODELS.get(provider, ""), model)
    if not name:
        raise UnsupportedError("no model is chosen, so n8n fails too")
    if model.get(key) is None:
        report.differs(f"it names no model, and n8n's default varies by release; this has {name}")
    path = (key, "value") if isinstance(model.get(key), dict) else (key,)
    site.built.places["model",] = Place(model, path)
    options, params = mapping(model.get("options")), {}
    names = _OPTIONS | {"max_tokens": _MOST_TOKENS.get(provider, "maxTokens")}
    for ours, theirs in names.items():
        site.built.places["params", ours] = Place(model, ("options", theirs))
        if options.get(theirs) not in (None, -1):
            params[ours] = site.value(("options", theirs), None, model)
    if options.get("responseFormat") == "json_object" or options.get("format") == "json":
        params["response_format"] = {"type": "json_object"}
    if others := options.keys() - {*names.values(), "responseFormat", "format", "maxRetries"}:
        report.differs(f"these options are left out: {', '.join(sorted(others))}")
    call: Step = {"kind": "llm", "model": litellm_name(provider, name)}
    if site.node.get("needsFallback"):
        site.built.differs("its fallback model is left out; name that under `fallbacks`")
    return call | ({"params": params} if params else {})


def schema_in(site: Site, node: Node) -> dict[str, Json]:
    """From a schema or an example, as the parser and the extractor have them."""
    is_old = node.type == "ai.outputParserStructured" and node.version < 1.2
    is_schema = is_old or node.get("schemaType") == "manual"
    written = node.get(
        "jsonSchema" if is_old else "inputSchema" if is_schema else "jsonSchemaExample", ""
    )
    try:
        value = json.loads(str(written).removeprefix("="))
        schema = dict(value) if is_schema else _schema_of(value)
        schema.pop("$schema", None)
        if not any(schema_problems(schema)):
            return schema
    except (ValueError, TypeError):
        pass
    site.built.differs("its schema is an expression, a default or not valid, so any object passes")
    return {"type": "object"}


def _schema_of(example: Json) -> dict[str, Json]:
    if isinstance(example, dict):
        return {"type": "object", "properties": {k: _schema_of(one) for k, one in example.items()}}
    if isinstance(example, list):
        return {"type": "array"} | ({"items": _schema_of(example[0])} if example else {})
    return {"type": _TYPES[type(example)]} if example is not None else {}


def parser_schema(site: Site) -> dict[str, Json] | None:
    parser = site.node.part("ai_outputParser")
    for part in parser.with_parts() if parser else ():
        site.part(part)
    if parser and parser.type == "ai.outputParserAutofixing":
        site.part(parser).differs(
            "an answer that misses the schema is asked for again, of the same model"
        )
        parser = parser.part("ai_outputParser")
    if parser is None:
        return None
    site.built.differs(OWN_WORDS)
    if parser.type == "ai.outputParserItemList":
        return {"type": "array", "items": {"type": "string"}}
    return schema_in(site, parser)


def history(site: Site) -> str | None:
    """The expression for the earlier messages, if it has a memory."""
    if (memory := site.node.part("ai_memory")) is None:
        return None
    about = "Earlier messages: {role, content}."
    site.translation.inputs["history"] = {"type": "array", "default": [], "description": about}
    site.part(memory).differs("nothing is kept between runs: the caller gives the input `history`")
    turns = memory.get("contextWindowLength", 5)
    return f"inputs.history[-{2 * int(turns)}:]" if not is_expression(turns) else "inputs.history"


def tools(site: Site) -> list[str]:
    names: dict[str, None] = {}
    for node in site.node.parts.get("ai_tool", ()):
        own = node.get("name") or node.get("toolName")
        name = identifier(str(own or node.name), tool_name(node))
        names[name] = None
        for part in node.with_parts():
            site.part(part).differs(f"provide the tool {name}, which the agent may call", "tool")
    return list(names)


def search(site: Site, store: Node, query: str, top: Json) -> Step:
    """A collection of mendflow's stands in for a vector store."""
    named = (
        store.get(key) for key in ("qdrantCollection", "pineconeIndex", "tableName", "memoryKey")
    )
    title = next((str(mapping(one).get("value", one)) for one in named if one), store.name)
    name = slug(store.name if "{{" in title else title, "documents")
    for part in store.with_parts():
        report = site.built if part is site.node else site.part(part)
        report.differs(f"it searches the collection {name}, which mendflow ranks its own way")
    return {"kind": "retrieve", "from": name, "query": query, "top": top if type(top) is int else 4}


def as_messages(site: Site, call: Step, messages: list[Json], before: dict[str, Step]) -> None:
    """Give the call the plainest fields that send these."""
    if messages[0]["role"] == "system" and messages[1:]:
        call["system"] = messages.pop(0)["content"]
    if earlier := history(site):
        asked = site.helper("prompt")
        before[asked] = {"kind": "set", "value": messages}
        call["messages"] = marked(f"{earlier} + steps.{asked}")
    elif [one["role"] for one in messages] == ["user"] and isinstance(messages[0]["content"], str):
        call["prompt"] = messages[0]["content"]
    else:
        call["messages"] = messages
