"""The LLM node, and what every node that asks a model shares."""

from dataclasses import replace
from typing import NamedTuple

from mendflow.formats.dify.nodes.code import template_fields
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import (
    REFERENCE,
    Pieces,
    Value,
    atom,
    constant,
    expression_of,
    joined,
    template_of,
)
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import UnsupportedError, litellm_name, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.problems import KeyPath

CONTEXT = "{{#context#}}"
HISTORIES = "{{#histories#}}"
# litellm's name for each of the settings that it knows, by Dify's.
PARAMS = {
    **{
        name: name
        for name in (
            *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed"),
            *("presence_penalty", "frequency_penalty", "stop", "reasoning_effort"),
            "response_format",
        )
    },
    **dict.fromkeys(
        ("max_tokens_to_sample", "max_output_tokens", "max_new_tokens", "num_predict"), "max_tokens"
    ),
}


class Message(NamedTuple):
    role: str
    pieces: Pieces
    place: KeyPath = ()


def model_fields(draft: Draft, model: Json) -> dict[str, Json]:
    name = mapping(model).get("name") or mapping(model).get("model")
    if not name:
        raise UnsupportedError("no model is chosen, so Dify fails too")
    params, unknown = dict[str, Json](), []
    for key, value in mapping(model.get("completion_params")).items():
        if value in (None, "", [], "text"):
            continue
        if key not in PARAMS or (key == "response_format" and value != "json_object"):
            unknown.append(key)
        elif key == "response_format":
            params[key] = {"type": value}
        elif isinstance(value, str) and (whole := REFERENCE.fullmatch(value)):
            given = draft.need(whole[1].split("."))
            is_figure = given.kind == "string" and key not in ("stop", "reasoning_effort")
            params[PARAMS[key]] = marked(
                f"from_json({given.source})" if is_figure else given.source
            )
        else:
            params[PARAMS[key]] = literal(value)
    if unknown:
        draft.caveats.append(f"the provider's own settings are left out: {', '.join(unknown)}")
    return {
        "model": literal(litellm_name(str(model.get("provider") or ""), str(name))),
        "params": params or None,
    }


def history(draft: Draft) -> str | None:
    memory = draft.data.get("memory")
    if not isinstance(memory, dict) or not draft.app.is_chat:
        return None
    window, whole = mapping(memory.get("window")), draft.app.history().source
    has_size = window.get("enabled") and window.get("size")
    return f"{whole}[-{2 * int(window['size'])}:]" if has_size else whole


def seen_files(draft: Draft) -> list[Value]:
    vision = mapping(draft.data.get("vision"))
    selector = mapping(vision.get("configs")).get("variable_selector", ["sys", "files"])
    is_empty = sequence(selector)[:1] == ["sys"] and not draft.app.takes_files()
    files = draft.read(selector) if vision.get("enabled") and not is_empty else None
    return [files.otherwise()] if files else []


def conversation(
    draft: Draft, messages: list[Message], earlier: str | None, files: list[Value]
) -> dict[str, Json]:
    """The plainest fields that send these messages, with the history before the last one."""
    messages = [message for message in messages if joined(message.pieces)]
    if not messages and not files:
        raise UnsupportedError("it has no prompt, so Dify fails too")
    draft.messages = [message.place for message in messages]
    fields: dict[str, Json] = {}
    if messages and messages[0].role == "system" and (messages[1:] or files):
        fields["system"] = template_of(messages.pop(0).pieces)
    written = [{"role": one.role, "content": template_of(one.pieces)} for one in messages]
    is_prompt = [one.role for one in messages] == ["user"]
    if not earlier and not files:
        return fields | ({"prompt": written[0]["content"]} if is_prompt else {"messages": written})
    parts, last = [], None
    if is_prompt and all(isinstance(piece, Value) for piece in joined(messages[0].pieces)):
        last = atom(expression_of(messages[0].pieces))
        draft.messages.pop()
    elif messages:
        listed = draft.add_before("messages", "set", {"value": written})
        last = f"{listed}[-1].content" if messages[-1].role == "user" else None
        parts += [] if is_prompt else [f"{listed}[:-1]" if last else listed]
    parts += [earlier] if earlier else []
    images = _images(draft, files) if files else None
    if images and last:
        last = f"{images} + [{{'type': 'text', 'text': {last}}}] if {images} else {last}"
    if last:
        parts.append(f"[{{'role': 'user', 'content': {last}}}]")
    elif images:
        parts.append(f"([{{'role': 'user', 'content': {images}}}] if {images} else [])")
    return fields | {"messages": marked(" + ".join(parts))}


def _images(draft: Draft, files: list[Value]) -> str:
    settings = mapping(mapping(draft.data.get("vision")).get("configs"))
    lists = list(dict.fromkeys(one.listed() for one in files))
    image = f"{{'url': file.url, 'detail': {str(settings.get('detail') or 'high')!r}}}"
    value = (
        f"[{{'type': 'image_url', 'image_url': {image}}} for file in {' + '.join(lists)} "
        "if file.get('type') == 'image']"
    )
    draft.caveats.append("of the files, only images reach the model, by their URLs")
    return draft.add_before("images", "set", {"value": marked(value)})


def llm(draft: Draft) -> None:
    data, written = draft.data, draft.data.get("prompt_template")
    model, earlier, files = (
        model_fields(draft, data.get("model")),
        history(draft),
        seen_files(draft),
    )
    if isinstance(written, dict):
        pieces = _completion(draft, _pieces(draft, written, files), earlier)
        messages, earlier = [Message("user", pieces, ("prompt_template", "text"))], None
    else:
        messages = [
            Message(
                str(one.get("role")), _pieces(draft, one, files), ("prompt_template", n, "text")
            )
            for n, one in enumerate(map(mapping, sequence(written)))
        ]
        if isinstance(data.get("memory"), dict):
            query = data["memory"].get("query_prompt_template")
            query = query or ("{{#sys.query#}}" if draft.app.is_chat else "")
            pieces = _pieces(draft, {"text": query}, files)
            messages.append(Message("user", pieces, ("memory", "query_prompt_template")))
    is_structured = data.get("structured_output_switch_on", data.get("structured_output_enabled"))
    schema = mapping(data.get("structured_output")).get("schema") if is_structured else None
    fields = conversation(draft, messages, earlier, files) | {"schema": schema}
    draft.add("llm", model | fields)
    draft.outputs = model_outputs() | {"text": Value(draft.own)}
    if schema is not None:
        caveat = "the text of a structured answer is its JSON, written anew"
        draft.outputs["text"] = Value(f"to_json({draft.own})", caveat=caveat)
        draft.outputs["structured_output"] = Value(draft.own, "object", schema=schema)


def model_outputs() -> dict[str, Value]:
    caveat = "a model's reasoning, usage and files are not variables in mendflow, and read as empty"
    return {
        "finish_reason": constant("stop", "string"),
        "reasoning_content": replace(constant("", "string"), caveat=caveat),
        "usage": replace(constant({}, "object"), caveat=caveat),
        "files": replace(constant([], "array[file]"), caveat=caveat),
    }


def _pieces(draft: Draft, message: dict[str, Json], files: list[Value]) -> Pieces:
    """The files that the text names are added to `files`."""
    if message.get("edition_type") == "jinja2":
        variables = records(mapping(draft.data.get("prompt_config")).get("jinja2_variables"))
        given = {
            str(one.get("variable")): marked(draft.need(one.get("value_selector")).source)
            for one in variables
        }
        if not message.get("jinja2_text"):
            return []
        fields = template_fields(draft, message["jinja2_text"], given or None)
        return [Value(draft.add_before("template", "template", fields))]

    def text(value: Value) -> Value:
        if "file" in value.kind:
            files.append(value)
        return value.text()

    pieces: Pieces = []
    for number, part in enumerate(str(message.get("text") or "").split(CONTEXT)):
        pieces += [_context(draft)] if number else []
        pieces += draft.pieces(part, text, strict=True)
    return [piece for piece in pieces if not (isinstance(piece, Value) and piece.source == "''")]


def _context(draft: Draft) -> str | Value:
    setting = mapping(draft.data.get("context"))
    value = draft.read(setting.get("variable_selector")) if setting.get("enabled") else None
    if value is None or not (value.kind == "string" or value.kind.startswith("array")):
        return ""
    each = {"string": "one", "object": "one.content"}
    item = each.get(value.item_kind, "one if isinstance(one, str) else one.content")
    lines = f"'\\n'.join({item} for one in {value.or_zero()}).strip()"
    source = value.string() if value.kind == "string" else lines
    written = replace(value, source=source, kind="string", nullable=False).otherwise("")
    draft.placeholders[written.source] = CONTEXT
    return written


def _completion(draft: Draft, pieces: Pieces, earlier: str | None) -> Pieces:
    """A completion model's history is lines of its one prompt, at the top unless it has a place."""
    lines = "''"
    if earlier:
        prefixes = mapping(draft.data["memory"].get("role_prefix"))
        names = {role: str(prefixes.get(role) or "") for role in ("user", "assistant")}
        lines = f"'\\n'.join({names!r}[one.role] + ': ' + one.content for one in {earlier})"
    if not any(isinstance(piece, str) and HISTORIES in piece for piece in pieces):
        source = f"{lines} + '\\n'" if earlier else "'\\n'"
        draft.placeholders[source] = ""
        return [Value(source), *pieces]
    source = f"'{{{{' + {lines} + '}}}}'"
    draft.placeholders[source] = HISTORIES
    placed: Pieces = []
    for piece in pieces:
        head, *rest = piece.split(HISTORIES) if isinstance(piece, str) else [piece]
        placed += [head, *(one for part in rest for one in (Value(source), part))]
    return placed
