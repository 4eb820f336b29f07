"""The AI nodes: chains, agents, and those that extract, classify, summarize or retrieve."""

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.formats.n8n.nodes import models
from mendflow.formats.n8n.nodes.services import connector
from mendflow.formats.n8n.site import Site, as_item
from mendflow.formats.n8n.translation import Logged, Step
from mendflow.formats.platforms import StepIds, UnsupportedError
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_ROLES = {"AIMessagePromptTemplate": "assistant", "HumanMessagePromptTemplate": "user"}
_CHAT_INPUT = "={{ $json.chatInput }}"


def _message(role: str, content: Json) -> Json:
    return {"role": role, "content": content}


def _question(site: Site, old_name: str) -> str:
    """An old version has one field for it; a newer one takes the chat's unless told otherwise."""
    node = site.node
    if node.get("promptType") == "define":
        return site.text("text")
    return site.text(old_name if node.get(old_name) and node.version < 1.4 else "text", _CHAT_INPUT)


def _under(key: str) -> tuple[str, Json]:
    """How an answer becomes an item's JSON, and the reverse. A log may have the bare answer."""

    def answer(logged: Logged) -> Json:
        value = logged.values[0]
        return value[key] if isinstance(value, dict) and key in value else value

    return f"{{{key!r}: %s}}", answer


def _ask(
    site: Site, call: Step, messages: list[Json], key: str, before: dict[str, Step] | None = None
) -> None:
    before = before or {}
    models.as_messages(site, call, messages, before)
    shape, answer = _under(key)
    site.for_each_item(call, as_item(shape % site.call), answer, before=before)


def chain(site: Site) -> None:
    call, messages = models.model_call(site), []
    path = ("messages", "messageValues")
    for n, row in enumerate(map(mapping, site.node.get(path, []))):
        content: Json = site.text((*path, n, "message"))
        if row.get("messageType") == "imageUrl":
            content = [
                {"type": "image_url", "image_url": {"url": site.text((*path, n, "imageUrl"))}}
            ]
        elif row.get("messageType") == "imageBinary":
            file = f"item.binary[{str(row.get('binaryImageDataKey', 'data'))!r}]"
            url = marked(f"'data:' + {file}.mimeType + ';base64,' + {file}.data")
            content = [{"type": "image_url", "image_url": {"url": url}}]
        messages += (
            [_message(_ROLES.get(str(row.get("type")), "system"), content)] if content else []
        )
    if schema := models.parser_schema(site):
        call["schema"] = schema
    messages.append(_message("user", _question(site, "prompt")))
    _ask(site, call, messages, "output" if schema else "text")


def agent(site: Site) -> None:
    node = site.node
    if node.get("agent") == "sqlAgent":
        connector(site)
        return
    call = models.model_call(site)
    if names := models.tools(site):
        turns = node.get("options.maxIterations", 10)
        call |= {"kind": "agent", "tools": names, "max_turns": turns if type(turns) is int else 10}
    if names or node.get("agent", "toolsAgent" if node.version > 1.5 else "") != "toolsAgent":
        site.built.differs("mendflow's agent runs it, with the model's own tool calls")
    if schema := models.parser_schema(site):
        call["schema"] = schema
    system = site.text("options.systemMessage", "You are a helpful assistant")
    _ask(
        site,
        call,
        [_message("system", system), _message("user", _question(site, "text"))],
        "output",
    )


def open_ai(site: Site) -> None:
    node = site.node
    if (
        node.get("resource", "text") != "text"
        or node.get("operation", "message") != "message"
        or node.version >= 2
    ):
        connector(site)
        return
    call, path = models.model_call(site, node), ("messages", "values")
    rows = enumerate(map(mapping, node.get(path, [])))
    messages = [
        _message(row.get("role", "user"), site.text((*path, n, "content"))) for n, row in rows
    ]
    if not messages:
        raise UnsupportedError("it has no message, so n8n fails too")
    if names := models.tools(site):
        call |= {"kind": "agent", "tools": names}
    if node.get("jsonOutput"):
        call["schema"] = {"type": "object"}
        site.built.differs(models.OWN_WORDS)
    before: dict[str, Step] = {}
    models.as_messages(site, call, messages, before)
    choice = (
        f"{{'index': 0, 'message': {{'role': 'assistant', 'content': "
        f"{site.call}}}, 'finish_reason': 'stop'}}"
    )

    def answer(logged: Logged) -> Json:
        first = (sequence(mapping(logged.values[0]).get("choices")) or logged.values)[0]
        return first["message"].get("content") if "message" in mapping(first) else first

    json = choice if node.get("simplify", True) else f"{{'choices': [{choice}]}}"
    site.for_each_item(call, as_item(json), answer, before=before)


def extractor(site: Site) -> None:
    node, call = site.node, models.model_call(site)
    if node.get("schemaType", "fromAttributes") == "fromAttributes":
        rows = [mapping(row) for row in node.get("attributes.attributes", [])]
        kinds = {
            row.get("name"): str(row.get("type", "string")).replace("date", "string")
            for row in rows
        }
        about = {row.get("name"): str(row.get("description", "")).removeprefix("=") for row in rows}
        call["schema"] = {
            "type": "object",
            "properties": {str(n): {"type": kinds[n], "description": about[n]} for n in kinds},
            "required": sorted({str(row.get("name")) for row in rows if row.get("required")}),
        }
    else:
        call["schema"] = models.schema_in(site, node)
    usual = "Take the fields from the text. Leave out any whose value the text does not give."
    site.built.differs(models.OWN_WORDS)
    system = site.text("options.systemPromptTemplate", usual)
    _ask(site, call, [_message("system", system), _message("user", site.text("text"))], "output")


def _choose(site: Site, labels: list[str], lines: list[str], *, several: bool, json: str) -> None:
    """Each label has an output, to which an item goes if the model names it."""
    ids = StepIds(["error"])
    keys = {label: ids.new(label, "category") for label in labels}
    if not keys or any("{{" in label for label in labels):
        raise UnsupportedError("its categories are missing, or are expressions")
    task = f"Say which of these {'categories the text is in' if several else 'fits the text best'}:"
    call, one = models.model_call(site), {"enum": list(keys)}
    call |= {"system": "\n".join([task, *lines]), "prompt": site.text("inputText")}
    chosen = {"type": "array", "items": one} if several else one
    call["schema"] = {
        "type": "object",
        "properties": {"category": chosen},
        "required": ["category"],
    }
    named = f"{site.call}.category" if several else f"[{site.call}.category]"
    items = f"[{{**item, 'json': {json}, 'output': {keys!r}[one]}} for one in {named}]"

    def answer(logged: Logged) -> Json:
        taken = [list(keys)[output] for output in logged.outputs]
        return {"category": taken if several else next(iter(taken), list(keys)[-1])}

    site.built.differs("the prompt is mendflow's own, so a model may answer otherwise")
    site.for_each_item(call, items, answer, outputs=(*keys.values(), "none")[: max(len(keys), 2)])


def classifier(site: Site) -> None:
    path = ("categories", "categories")
    rows = range(len(site.node.get(path, [])))
    labels = [str(site.node.get((*path, n, "category"), "")).removeprefix("=") for n in rows]
    lines = [
        f"- {site.text((*path, n, 'category'))}: {site.text((*path, n, 'description'))}"
        for n in rows
    ]
    # Without an output of its own, what fits nothing is dropped.
    labels, lines = [*labels, "none of these"], [*lines, "- none of these"]
    _choose(
        site, labels, lines, several=bool(site.node.get("options.multiClass")), json="item.json"
    )


def sentiment(site: Site) -> None:
    written = str(site.node.get("options.categories", "Positive, Neutral, Negative"))
    labels = [label.strip() for label in written.removeprefix("=").split(",") if label.strip()]
    json = "{**item.json, 'sentimentAnalysis': {'category': one}}"
    _choose(
        site,
        labels,
        [f"- {site.template(label, 'label')}" for label in labels],
        several=False,
        json=json,
    )


def summary(site: Site) -> None:
    call = models.model_call(site)
    text = marked("'\\n'.join(as_text(one) for one in item.json.values())")
    prompts = mapping(site.node.get("options.summarizationMethodAndPrompts.values"))
    name = next(
        (one for one in ("combineMapPrompt", "prompt") if "{text}" in str(prompts.get(one))), ""
    )
    own = name and site.text(f"options.summarizationMethodAndPrompts.values.{name}")
    call["prompt"] = (own or "Summarize this briefly:\n\n{text}").replace("{text}", text)
    site.built.differs("the item's text is summarized in one call, without being split")
    for part in site.node.with_parts()[1:]:
        if part is not site.node.part("ai_languageModel"):
            site.part(part).differs("it is left out, as the text is not split")

    def answer(logged: Logged) -> Json:
        value = logged.values[0]
        return mapping(mapping(value).get("response")).get("text", value)

    site.for_each_item(call, as_item(f"{{'response': {{'text': {site.call}}}}}"), answer)


def question_and_answer(site: Site) -> None:
    retriever = site.node.part("ai_retriever")
    parts = retriever.with_parts() if retriever else []
    store = next((part for part in parts if part.type.startswith("ai.vectorStore")), retriever)
    if retriever is None or store is None:
        raise UnsupportedError("no retriever is connected to it, so n8n fails too")
    question, found = _question(site, "query"), site.helper("search")
    before = {found: models.search(site, store, "".join(question), retriever.get("topK", 4))}
    for part in parts:
        site.part(part).differs("a search of mendflow's stands in for it")
    passages = marked(f"'\\n\\n'.join(one.text for one in steps.{found})")
    usual = "Answer from these passages, and say so if they do not tell.\n\n{context}"
    system = site.text("options.systemPromptTemplate", usual).replace("{context}", passages)
    call = models.model_call(site) | {
        "system": system.replace("{question}", question),
        "prompt": question,
    }
    site.built.differs(models.OWN_WORDS)
    response = site.call if site.node.version >= 1.5 else f"{{'text': {site.call}}}"

    def answer(logged: Logged) -> Json:
        value = mapping(logged.values[0]).get("response")
        return mapping(value).get("text", value)

    site.for_each_item(call, as_item(f"{{'response': {response}}}"), answer, before=before)


def vector_store(site: Site) -> None:
    if site.node.get("mode") != "load":
        connector(site)
        return
    call = models.search(site, site.node, site.text("prompt"), site.node.get("topK", 4))
    document = "{'pageContent': one.text, 'metadata': {'source': one.source}}"
    items = (
        f"[{{**item, 'json': {{'document': {document}, 'score': "
        f"one.score}}}} for one in {site.call}]"
    )

    def passages(logged: Logged) -> Json:
        rows = [
            (mapping(one.get("document")), one.get("score")) for one in map(mapping, logged.values)
        ]
        return [
            {"text": one.get("pageContent"), "source": "", "score": score} for one, score in rows
        ]

    site.for_each_item(call, items, passages)
