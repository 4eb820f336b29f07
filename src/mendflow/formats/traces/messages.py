"""Chat messages in one shape, from those of OpenAI, Anthropic, Gemini and OpenTelemetry."""

import re
from dataclasses import dataclass, field

from mendflow.formats.foreign_json import decoded, mapping, sequence
from mendflow.formats.traces.assembly import count, failure
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.values import as_text

_ROLES = {
    "developer": "system",
    "human": "user",
    "ai": "assistant",
    "agent": "assistant",
    "function": "tool",
    "model": "assistant",
}
_CALLS = ("tool_call", "tool_use", "server_tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool_result", "function_call_output")
_REASONS = {"max_tokens": "length", "max_output_tokens": "length", "end_turn": "stop"}
_ERROR_TEXT = re.compile(
    r"\s*(?:\w*(?:Error|Exception)\s*[:(]|Error\b|Traceback \()|\s*(?i:error:)"
)


@dataclass
class ToolResult:
    call: str
    name: str
    content: Json
    is_error: bool = False


@dataclass
class Message:
    role: str
    text: str = ""
    # Each has `id`, `name` and `arguments`.
    calls: list[dict[str, Json]] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)

    def as_input(self) -> list[Json]:
        """As the `messages` of an `llm` step."""
        results = [
            {"role": "tool", "tool_call_id": one.call, "content": as_text(one.content)}
            for one in self.results
        ]
        said = {"role": self.role, "content": self.text}
        if self.calls:
            return [*results, said | {"tool_calls": self.calls}]
        return [*results, said] if self.text or not results else results

    def as_output(self) -> Json:
        return {"text": self.text or None, "calls": self.calls} if self.calls else self.text


def is_message(value: Json) -> bool:
    fields = mapping(value)
    return isinstance(fields.get("role"), str) or fields.get("type") in (*_CALLS, *_RESULTS)


def read_message(fields: dict[str, Json], role: str = "user") -> Message:
    role = as_text(fields.get("role") or role).strip().lower()
    message = Message(_ROLES.get(role, role))
    content = first_of(fields, "content", "parts", "contents", "text", "refusal")
    if fields.get("type") in (*_CALLS, *_RESULTS):
        message.role, content = "assistant" if fields["type"] in _CALLS else "tool", [fields]
    elif message.role == "tool" and "parts" not in fields:
        message.results = [_result(fields)]
        return message
    parts = content if isinstance(content, list) else [content]
    texts = [text for part in parts if (text := _take(part, message))]
    message.text = "\n".join(texts)
    asked = [*sequence(decoded(fields.get("tool_calls"))), fields.get("function_call")]
    message.calls += [_call(call) for call in asked if isinstance(call, dict)]
    return message


def _take(part: Json, message: Message) -> str:
    """Add a part that is a call or a result to the message; return the text of any other."""
    if not isinstance(part, dict):
        return "" if part is None else as_text(part)
    part = mapping(part.get("message_content")) or part
    call = first_of(part, "function_call", "functionCall")
    result = first_of(part, "function_response", "functionResponse")
    if call or part.get("type") in _CALLS:
        message.calls.append(_call(mapping(call) or part))
    elif result or part.get("type") in _RESULTS:
        message.results.append(_result(mapping(result) or part))
    elif part.get("type") in (None, "text", "input_text", "output_text", "refusal"):
        text = first_of(part, "text", "content", "refusal")
        return as_text(part if text is None else text)
    return ""


def _call(fields: dict[str, Json]) -> dict[str, Json]:
    fields = mapping(fields.get("tool_call")) or fields
    function = mapping(fields.get("function")) or fields
    return {
        "id": as_text(first_of(fields, "call_id", "id") or ""),
        "name": as_text(first_of(function, "name", "tool.name") or "tool"),
        "arguments": decoded(first_of(function, "arguments", "input", "args", "tool.args") or {}),
    }


def _result(fields: dict[str, Json]) -> ToolResult:
    return ToolResult(
        call=as_text(first_of(fields, "tool_call_id", "tool_use_id", "call_id", "id") or ""),
        name=as_text(fields.get("name") or ""),
        content=tool_value(first_of(fields, "content", "response", "result", "output")),
        is_error=fields.get("is_error") is True or fields.get("status") == "error",
    )


def tool_value(content: Json) -> Json:
    """What a tool returned, out of its text blocks and its JSON text."""
    blocks = sequence(content)
    if blocks and all(mapping(block).get("type") == "text" for block in blocks):
        content = "\n".join(as_text(block.get("text", "")) for block in blocks)
    return decoded(content)


def reported_error(result: Json, *, is_error: bool = False) -> Failure | None:
    """A tool tells a model of its failure in its result, since it cannot raise there."""
    fields = mapping(result)
    if fields.get("error") or fields.get("isError") is True:
        told = fields.get("error") if isinstance(fields.get("error"), str | dict) else result
        codes = (
            one.get(k) for one in (fields, mapping(told)) for k in ("status", "status_code", "code")
        )
        return failure(told, "tool", next((code for code in codes if count(code)), None))
    is_error = is_error or (isinstance(result, str) and bool(_ERROR_TEXT.match(result)))
    return failure(result, "tool") if is_error else None


def passage(found: Json) -> Json:
    """A retrieved document, as the `retrieve` step gives it."""
    fields = mapping(found)
    about = mapping(decoded(fields.get("metadata"))) | fields
    return {
        "text": first_of(fields, "content", "text", "output", "pageContent") if fields else found,
        "source": first_of(about, "source", "title", "document_name", "documentId", "id"),
        "score": about.get("score"),
    }


def finish_reason(written: Json) -> str:
    """In OpenAI's words, which the `llm` step uses."""
    reason = as_text(written).lower()
    return _REASONS.get(reason, reason)


def first_of(fields: dict[str, Json], *names: str) -> Json:
    return next((fields[name] for name in names if fields.get(name) is not None), None)
