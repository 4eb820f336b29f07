"""A run's values as span attributes of a bounded size."""

from pydantic_core import to_json

from mendflow.model import spans
from mendflow.model.base import Json
from mendflow.model.values import as_text

VALUE_CHARACTERS = 32_768
MESSAGES = 64

Attributes = dict[str, Json]


def put(attributes: Attributes, name: str, value: Json) -> None:
    """Write a value as JSON text, and note it if only its start fits."""
    attributes[name] = _cut(attributes, name, to_json(value).decode(), VALUE_CHARACTERS)


def put_conversation(attributes: Attributes, request: Json, answer: Json) -> None:
    """`answer` is None if there was none, and otherwise has `text` or `calls`."""
    given = request.get("messages")
    messages = [
        *([{"role": "system", "content": request["system"]}] if request.get("system") else []),
        *(one for one in (given if isinstance(given, list) else []) if isinstance(one, dict)),
        *([{"role": "user", "content": request["prompt"]}] if "prompt" in request else []),
    ]
    if len(messages) > MESSAGES:
        del messages[1 : 1 - MESSAGES]
        _note_cut(attributes, spans.INPUT_MESSAGES)
    _put_messages(attributes, spans.INPUT_MESSAGES, messages)
    if answer:
        said = {"role": "assistant", "content": answer["text"], "tool_calls": answer["calls"]}
        _put_messages(attributes, spans.OUTPUT_MESSAGES, [said])


def _put_messages(attributes: Attributes, name: str, messages: list[Json]) -> None:
    parts = [_parts(message) for message in messages]
    # Short parts leave their share to the long ones.
    texts = sorted(
        ((part, key) for some in parts for part in some for key in part if key != "type"),
        key=lambda place: len(place[0][place[1]]),
    )
    room = VALUE_CHARACTERS
    for done, (part, key) in enumerate(texts):
        part[key] = _cut(attributes, name, part[key], room // (len(texts) - done))
        room -= len(part[key])
    attributes[name] = [
        {"role": as_text(message.get("role"))[:32], "parts": some}
        for message, some in zip(messages, parts, strict=True)
    ]


def _parts(message: Json) -> list[dict[str, str]]:
    content, calls = message.get("content"), message.get("tool_calls")
    if message.get("role") == "tool":
        call = as_text(message.get("tool_call_id", ""))
        return [{"type": "tool_call_response", "id": call, "response": as_text(content)}]
    text = [] if content is None else [{"type": "text", "content": as_text(content)}]
    asked = calls[:MESSAGES] if isinstance(calls, list) else []
    return text + [_call(call) for call in asked if isinstance(call, dict)]


def _call(call: Json) -> dict[str, str]:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    return {
        "type": "tool_call",
        "id": as_text(call.get("id", "")),
        "name": as_text(function.get("name", "")),
        "arguments": as_text(function.get("arguments", {})),
    }


def _cut(attributes: Attributes, name: str, text: str, room: int) -> str:
    if len(text) > room:
        _note_cut(attributes, name)
    return text[:room]


def _note_cut(attributes: Attributes, name: str) -> None:
    cut = attributes.get(spans.TRUNCATED, [])
    attributes[spans.TRUNCATED] = cut if name in cut else [*cut, name]
