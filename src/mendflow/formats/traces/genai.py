"""What one span says, in the GenAI conventions old and new, OpenInference's or OpenLLMetry's."""

from mendflow.formats.foreign_json import decoded, mapping, sequence
from mendflow.formats.traces.assembly import count, effect_of_method, failure, usage
from mendflow.formats.traces.messages import (
    Message,
    finish_reason,
    first_of,
    passage,
    read_message,
    reported_error,
    tool_value,
)
from mendflow.model import spans
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.spans import Span
from mendflow.model.trace import TraceNode
from mendflow.model.values import as_text

Attributes = dict[str, Json]

# The kind of a span that no convention describes.
PLAIN = "span"

_OPERATION = (spans.OPERATION, "openinference.span.kind", "traceloop.span.kind", "llm.request.type")
_KINDS = {
    **dict.fromkeys(
        ("chat", "text_completion", "completion", "generate_content", "call_llm", "llm"), "llm"
    ),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieve"),
    **dict.fromkeys(("invoke_workflow", "workflow"), "workflow"),
}
_MODEL = (spans.REQUEST_MODEL, "llm.model_name", "gen_ai.response.model")
_INPUT = ("input.value", "traceloop.entity.input", "gen_ai.input", "input", "inputs")
_OUTPUT = ("output.value", "traceloop.entity.output", "gen_ai.output", "output", "outputs")
_ARGUMENTS = (spans.TOOL_ARGUMENTS, "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args", *_INPUT)
_RESULT = (spans.TOOL_RESULT, "gcp.vertex.agent.tool_response", *_OUTPUT)
_HTTP_STATUS = (spans.HTTP_STATUS, "http.status_code")
_INPUT_TOKENS = (spans.INPUT_TOKENS, "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = (
    spans.OUTPUT_TOKENS,
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)
# Flattened lists nest no deeper in any convention.
_MOST_KEY_PARTS = 12


def node_of_span(span: Span, name: str, path: str) -> TraceNode:
    attributes = _with_event_details(span)
    kind = _kind(span, attributes)
    fields = _DESCRIBERS.get(kind, _describe_other)(span, attributes)
    error = _failure(span) or (reported_error(fields["output"]) if kind == "tool" else None)
    is_cancelled = error is not None and error.type.endswith("CancelledError")
    status = "cancelled" if is_cancelled else "failed" if error else "succeeded"
    return TraceNode.model_validate(
        {"path": path, "name": name, "kind": kind, "status": status, "error": error, **fields}
    )


def name_of_span(span: Span) -> str:
    """Some libraries give every tool's span one name."""
    tool = first_of(span.attributes, spans.TOOL_NAME, "tool.name")
    is_generic = span.name in ("", "execute_tool", "tool", "running tool")
    return f"{span.name} {tool}".strip() if tool and is_generic else span.name or "span"


def _with_event_details(span: Span) -> Attributes:
    attributes = dict(span.attributes)
    for event in span.events:
        if event.name.startswith(("gen_ai.client.inference.operation", "gen_ai.content.")):
            attributes |= event.attributes
    return attributes


def _kind(span: Span, attributes: Attributes) -> str:
    if operation := first_of(attributes, *_OPERATION):
        word = as_text(operation).lower()
        return _KINDS.get(word, word)
    if first_of(attributes, spans.TOOL_NAME, "tool.name"):
        return "tool"
    if first_of(attributes, *_MODEL, "gen_ai.system"):
        return "llm"
    is_http = first_of(attributes, spans.HTTP_METHOD, "http.method") and span.kind != "server"
    return "http" if is_http else PLAIN


def _failure(span: Span) -> Failure | None:
    kind = span.attributes.get(spans.ERROR_TYPE)
    if span.status == "ok" or (span.status == "unset" and not kind):
        return None
    raised = next((e.attributes for e in reversed(span.events) if "exception" in e.name), {})
    messages = [span.status_message, raised.get("exception.message")]
    messages.append(first_of(span.attributes, "error.message", "exception.message"))
    status = first_of(span.attributes, *_HTTP_STATUS) or (kind if count(kind) else None)
    kind = raised.get("exception.type") if kind in (None, "_OTHER") else kind
    message = max((as_text(one) for one in messages if one), key=len, default=None)
    answered = f"the answer had the status {status}" if status else None
    return failure(message or answered or kind, None if count(kind) else kind, status)


def _describe_llm(span: Span, attributes: Attributes) -> dict[str, Json]:
    answers = _answers(span, attributes)
    answer = read_message(mapping(answers[0].get("message")) or answers[0]) if answers else None
    reasons = [
        *sequence(decoded(attributes.get(spans.FINISH_REASONS))),
        first_of(attributes, spans.FINISH_REASONS, "llm.finish_reason"),
        *(first_of(one, "finish_reason", "stop_reason") for one in answers),
        *(mapping(one).get("finish_reason") for one in _choices(attributes)),
    ]
    reason = next((one for one in reasons if one and isinstance(one, str)), None)
    params = {
        name: attributes[f"gen_ai.request.{name}"]
        for name in ("max_tokens", "temperature", "top_p", "seed")
        if f"gen_ai.request.{name}" in attributes
    } or mapping(decoded(attributes.get("llm.invocation_parameters")))
    messages = [one for message in _prompt(span, attributes) for one in message.as_input()]
    request = {"model": first_of(attributes, *_MODEL), "messages": messages, "params": params}
    return {
        "input": {name: value for name, value in request.items() if value},
        "output": answer.as_output() if answer else None,
        "details": {"finish_reason": finish_reason(reason)} if reason else {},
        "usage": usage(
            first_of(attributes, *_INPUT_TOKENS),
            first_of(attributes, *_OUTPUT_TOKENS),
            first_of(attributes, "llm.cost.total", "gen_ai.usage.cost"),
        ),
    }


def _prompt(span: Span, attributes: Attributes) -> list[Message]:
    given = decoded(first_of(attributes, spans.INPUT_MESSAGES, "gen_ai.prompt", *_INPUT))
    events = [
        {"role": event.name.split(".")[1]} | _event_body(event.attributes)
        for event in span.events
        if event.name.startswith("gen_ai.") and event.name.endswith(".message")
    ]
    flattened = _unflattened(attributes, "llm.input_messages", "gen_ai.prompt")
    listed = flattened or events or mapping(given).get("messages") or given or []
    system = decoded(attributes.get("gen_ai.system_instructions"))
    messages = [read_message({"role": "system", "content": system})] if system else []
    for one in listed if isinstance(listed, list) else [{"content": as_text(listed)}]:
        fields = one if isinstance(one, dict) else {"content": one}
        messages.append(read_message(mapping(fields.get("message")) or fields))
    return messages


def _answers(span: Span, attributes: Attributes) -> list[dict[str, Json]]:
    """Each is a message, or a choice that holds one."""
    choices = [_event_body(e.attributes) for e in span.events if e.name == "gen_ai.choice"]
    flattened = _unflattened(attributes, "llm.output_messages", "gen_ai.completion")
    written = first_of(attributes, spans.OUTPUT_MESSAGES, "gen_ai.completion", *_OUTPUT)
    items = [mapping(one) for one in sequence(decoded(written))]
    if found := flattened or choices or [mapping(one) for one in _choices(attributes)]:
        return found
    if items and all(one.keys() & {"role", "parts", "message"} for one in items):
        return items
    if items and all("tool.name" in one for one in items):
        return [{"tool_calls": items}]
    return [] if written is None else [{"content": as_text(written)}]


def _choices(attributes: Attributes) -> list[Json]:
    return sequence(mapping(decoded(attributes.get("output.value"))).get("choices"))


def _event_body(attributes: Attributes) -> dict[str, Json]:
    body = mapping(decoded(attributes.get("gen_ai.event.content")) or _nested(attributes))
    message = decoded(body.get("message"))
    if message is None:
        return body
    return body | {"message": message if isinstance(message, dict) else {"content": message}}


def _unflattened(attributes: Attributes, *prefixes: str) -> list[dict[str, Json]]:
    """The list of mappings that attributes such as `<prefix>.0.role` spell out."""
    for prefix in prefixes:
        start = f"{prefix}."
        flat = {k.removeprefix(start): v for k, v in attributes.items() if k.startswith(start)}
        if found := sequence(_nested(flat)):
            return [mapping(one) for one in found]
    return []


def _nested(flat: Attributes, depth: int = _MOST_KEY_PARTS) -> Json:
    groups: dict[str, Attributes] = {}
    for key, value in flat.items():
        name, _, rest = key.partition(".")
        groups.setdefault(name, {})[rest] = value
    tree = {
        name: group.get("") if "" in group or not depth else _nested(group, depth - 1)
        for name, group in groups.items()
    }
    is_list = bool(tree) and all(name.isdecimal() for name in tree)
    return [tree[name] for name in sorted(tree, key=count)] if is_list else tree


def _describe_tool(span: Span, attributes: Attributes) -> dict[str, Json]:
    name = first_of(attributes, spans.TOOL_NAME, "tool.name", "traceloop.entity.name")
    request = {
        "use": as_text(name or span.name.removeprefix("execute_tool ")),
        "with": decoded(first_of(attributes, *_ARGUMENTS)),
    }
    return {"input": request, "output": tool_value(decoded(first_of(attributes, *_RESULT)))}


def _describe_retrieval(span: Span, attributes: Attributes) -> dict[str, Json]:
    query = first_of(attributes, "gen_ai.retrieval.query.text", *_INPUT)
    flattened = [one.get("document") for one in _unflattened(attributes, "retrieval.documents")]
    written = first_of(attributes, "gen_ai.retrieval.documents", "retrieval.documents", *_OUTPUT)
    found = flattened or decoded(written)
    if isinstance(found, list):
        found = [passage(one) for one in found]
    return {"input": {"query": query}, "output": found}


def _describe_http(span: Span, attributes: Attributes) -> dict[str, Json]:
    method = first_of(attributes, spans.HTTP_METHOD, "http.method")
    status = count(first_of(attributes, *_HTTP_STATUS))
    body = decoded(first_of(attributes, "http.response.body", *_OUTPUT))
    return {
        "input": {"method": method, "url": first_of(attributes, spans.URL, "http.url")},
        "output": {"status": status, "headers": {}, "body": body} if status else None,
        "effect": effect_of_method(method),
    }


def _describe_other(span: Span, attributes: Attributes) -> dict[str, Json]:
    has_messages = spans.OUTPUT_MESSAGES in attributes
    answers = _answers(span, attributes) if has_messages else []
    return {
        "input": decoded(first_of(attributes, *_INPUT, spans.INPUT_MESSAGES)),
        "output": read_message(answers[-1]).as_output()
        if answers
        else decoded(first_of(attributes, *_OUTPUT)),
    }


_DESCRIBERS = {
    "llm": _describe_llm,
    "tool": _describe_tool,
    "retrieve": _describe_retrieval,
    "http": _describe_http,
}
