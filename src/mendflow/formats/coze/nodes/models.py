"""The nodes that ask a model: the LLM node with its skills, and the intent detector."""

from dataclasses import replace

from mendflow.formats.coze.canvas import Node
from mendflow.formats.coze.nodes.code import own_outputs
from mendflow.formats.coze.nodes.data import settings
from mendflow.formats.coze.nodes.services import passages, plugin_name
from mendflow.formats.coze.shapes import converted, json_schema
from mendflow.formats.coze.translation import Site, Step, pieces_of
from mendflow.formats.coze.values import NULL, Value, text_of
from mendflow.formats.foreign_json import decoded, mapping, records, sequence
from mendflow.formats.platforms import key_of, litellm_name, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked

PARAMS = {
    "temperature": ("temperature", "number"),
    "top_p": ("topP", "number"),
    "max_tokens": ("maxTokens", "integer"),
}
REASONING = "reasoning_content"
TEXT_FORMAT, MARKDOWN_FORMAT, JSON_FORMAT = "0", "1", "2"
HISTORY = ("chat", "history")
_MARKDOWN = "Write the answer in Markdown."
_CLASSIFY = """\
Decide which of these intents the user's message has, and give its number as `classificationId`.
0: none of the others"""


def model_of(given: dict[str, Json]) -> str:
    """A canvas has only the name that the editor shows, and no provider."""
    name = given.get("modleName") or given.get("modelName") or given.get("modelType") or "coze"
    return litellm_name("openai", str(name))


def chat_step(site: Site) -> Step:
    given = settings(site.node.inputs.get("llmParam"))
    params = {name: converted(given.get(key), shape) for name, (key, shape) in PARAMS.items()}
    if not params["max_tokens"] or params["max_tokens"] < 1:
        params["max_tokens"] = None
    step = {"kind": "llm", "model": literal(model_of(given)), "retry": {"attempts": 1}}
    params = {name: value for name, value in params.items() if value is not None}
    return step | ({"params": params} if params else {})


def llm(site: Site) -> None:
    given, parameters = settings(site.node.inputs.get("llmParam")), site.parameters()
    if not given:
        site.fault("it names no model")
    if any(mapping(one.get("input")).get("assistType") in (2, 8, 9) for one in _parameters(site)):
        site.differs("an image, a sound or a video reaches the model as its URL in the text")
    prompt = site.template(given.get("prompt"), parameters)
    system = list(pieces_of(str(given.get("systemPrompt") or ""), parameters))
    added: list[str | Value] = (
        [_MARKDOWN] if str(given.get("responseFormat")) == MARKDOWN_FORMAT else []
    )
    skills = mapping(site.node.inputs.get("fcParam"))
    added += _knowledge(site, mapping(skills.get("knowledgeFCParam")), prompt)
    for piece in added:
        system += ["\n\n", piece]
    if added:
        site.differs("what Coze adds to the prompt is put in other words")
    step = chat_step(site) | _conversation(site, given, text_of(system), prompt)
    if tools := _tools(skills):
        step |= {"kind": "agent", "tools": tools}
        site.differs(f"the model may call {', '.join(tools)}, which you provide as tools")
    _read_answer(site, site.put(step), given)


def _parameters(site: Site) -> list[dict[str, Json]]:
    return records(site.node.inputs.get("inputParameters"))


def _conversation(site: Site, given: dict[str, Json], system: str, prompt: str) -> Step:
    fields: Step = {"system": system} if system else {}
    if not converted(given.get("enableChatHistory"), "boolean"):
        return fields | {"prompt": prompt}
    rounds = max(converted(given.get("chatHistoryRound"), "integer") or 3, 1)
    messages = {"type": "list", "schema": {"type": "object"}}
    history = site.translation.input_for(HISTORY, messages, "Earlier messages: {role, content}.")
    asked = site.add("prompt", {"kind": "set", "value": prompt})
    last = f"[{{'role': 'user', 'content': steps.{asked}}}]"
    site.differs("the chat history is an input")
    return fields | {"messages": marked(f"{history.otherwise([]).atom}[-{2 * rounds}:] + {last}")}


def _knowledge(site: Site, skill: dict[str, Json], query: str) -> list[str | Value]:
    bases = [one.get("id") for one in records(skill.get("knowledgeList"))]
    if not bases:
        return []
    found = passages(site, bases, query, mapping(skill.get("global_setting")).get("top_k"))
    texts = Value(f"'\\n\\n'.join(one.text for one in {found})", "string")
    return ["These passages may help you to answer:", texts]


def _tools(skills: dict[str, Json]) -> list[str]:
    plugins = records(mapping(skills.get("pluginFCParam")).get("pluginList"))
    workflows = records(mapping(skills.get("workflowFCParam")).get("workflowList"))
    names = [plugin_name(one.get("api_name"), one.get("api_id")) for one in plugins]
    names += [plugin_name(None, one.get("workflow_id"), "workflow") for one in workflows]
    return list(dict.fromkeys(names))


def declared_answer(node: Node) -> list[dict[str, Json]]:
    declared = node.outputs
    if node.batch:
        declared = records(mapping(declared[0].get("schema")).get("schema")) if declared else []
    names = own_outputs(node).keys() - {REASONING}
    return [one for one in declared if str(one.get("name")) in names]


def _read_answer(site: Site, value: Value, given: dict[str, Json]) -> None:
    shapes = own_outputs(site.node)
    if shapes.pop(REASONING, None):
        site.built.fields[REASONING] = Value.of("", "string")
        site.differs(f"{REASONING} is empty; the reasoning is in the step's log")
    if str(given.get("responseFormat")) != JSON_FORMAT or [*shapes.values()] in ([], ["string"]):
        site.built.fields[next(iter(shapes), "output")] = replace(value, shape="string")
        return
    schema = json_schema({"type": "object", "schema": declared_answer(site.node)})
    site.built.main["schema"] = schema | {"required": [*shapes]}
    site.built.rest = value
    for name, shape in shapes.items():
        site.built.fields[name] = Value(key_of(value.source, name), shape, gets_filled=True)
    site.differs("an answer that misses the declared outputs fails, where Coze gives nulls")


def intent(site: Site) -> None:
    inputs, query = site.node.inputs, site.parameters().get("query", NULL)
    given = settings(inputs.get("llmParam")) | mapping(inputs.get("chatHistorySetting"))
    is_fast = inputs.get("mode") == "top_speed"
    intents = [str(mapping(one).get("name")) for one in sequence(inputs.get("intents"))]
    advice = "" if is_fast else str(given.get("systemPrompt") or "")
    system = [instructions(intents), *pieces_of(advice and f"\n\n{advice}", {"query": query})]
    step = chat_step(site) | _conversation(site, given, text_of(system), text_of([query.as_text()]))
    number = {"type": "integer", "minimum": 0, "maximum": len(intents)}
    if is_fast:
        step |= {"schema": number, "reshape": {"classificationId": marked("output")}}
    else:
        properties = {"classificationId": number, "reason": {"type": "string"}}
        step["schema"] = {
            "type": "object",
            "properties": properties,
            "required": ["classificationId"],
        }
    value = site.put(step)
    chosen = Value(f"{value.source}.classificationId", "integer")
    site.built.fields = {
        "classificationId": chosen,
        "reason": replace(value.at("reason"), shape="string"),
    }
    cases = {f"intent_{n}": f"{chosen.source} == {n}" for n in range(1, len(intents) + 1)}
    route(site, cases)
    site.differs("the model is asked in other words than Coze's")


def instructions(intents: list[str]) -> str:
    return "\n".join([_CLASSIFY, *(f"{n}: {name}" for n, name in enumerate(intents, 1))])


def route(site: Site, cases: dict[str, str]) -> None:
    """A case for each of the node's ports but the last."""
    if not cases or len(cases) + 1 != len(site.node.choices):
        site.fault("it has nothing to choose from")
        return
    switch = site.add("route", {"kind": "switch", "after": [site.built.id], "cases": cases})
    edges = (f"{switch}.{case}" for case in (*cases, "else"))
    site.built.edges = dict(zip(site.node.choices, edges, strict=True))


def backup_model(node: Node) -> str | None:
    extras = mapping(mapping(node.inputs.get("settingOnError")).get("ext"))
    given = mapping(decoded(extras.get("backupLLmParam")))
    return model_of(given) if given else None
