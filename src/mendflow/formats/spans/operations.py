"""What each kind of step is called, and says of itself, in OpenTelemetry's conventions."""

from functools import lru_cache
from urllib.parse import urlsplit

from mendflow.engine.state import Attempt, Execution
from mendflow.formats.spans.content import VALUE_CHARACTERS, Attributes, put, put_conversation
from mendflow.model import spans
from mendflow.model.base import Json
from mendflow.model.values import as_text, is_number

# Where the conventions' name for a provider differs from litellm's.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
_FAMILIES = {"claude": "anthropic", "gemini": "gcp.vertex_ai", "command": "cohere"}
_PARAMS = ("max_tokens", "temperature", "top_p", "seed")
# The operation, the attribute that names its subject, and the request's field for that.
_OPERATIONS = {
    "tool": ("execute_tool", spans.TOOL_NAME, "use"),
    "retrieve": ("retrieval", spans.DATA_SOURCE, "from"),
    "call": ("invoke_workflow", spans.AGENT_NAME, "workflow"),
    "agent": ("invoke_agent", spans.AGENT_NAME, None),
}


def describe_step(
    execution: Execution, step: str, attributes: Attributes, *, content: bool
) -> str | None:
    """Add the attributes of a step's operation, and return its span's name if it has one."""
    request = execution.request
    if not isinstance(request, dict):
        return None
    if execution.kind == "http":
        return _describe_http(execution, attributes, content=content)
    if execution.kind not in _OPERATIONS:
        return None
    operation, attribute, field = _OPERATIONS[execution.kind]
    subject = as_text(request.get(field, step))
    attributes[spans.OPERATION], attributes[attribute] = operation, subject
    if content and execution.kind == "tool":
        put(attributes, spans.TOOL_ARGUMENTS, request.get("with", {}))
        if execution.status == "succeeded":
            put(attributes, spans.TOOL_RESULT, execution.value)
    return f"{operation} {subject}"


def describe_chat(request: Json, attempt: Attempt, attributes: Attributes, *, content: bool) -> str:
    """Add the attributes of one request to a model, and return its span's name."""
    details = attempt.details or (attempt.failure.details if attempt.failure else {})
    fallbacks = request.get("fallbacks")
    model = as_text(fallbacks[attempt.target - 1] if attempt.target else request.get("model"))
    attributes[spans.OPERATION] = "chat"
    attributes[spans.PROVIDER] = _provider(model)
    attributes[spans.REQUEST_MODEL] = model
    if isinstance(params := request.get("params"), dict):
        attributes |= {
            f"gen_ai.request.{name}": params[name]
            for name in _PARAMS
            if is_number(params.get(name))
        }
    if reason := details.get("finish_reason"):
        attributes[spans.FINISH_REASONS] = [reason]
    if usage := attempt.usage:
        attributes[spans.INPUT_TOKENS] = usage.input_tokens
        attributes[spans.OUTPUT_TOKENS] = usage.output_tokens
        if usage.usd is not None:
            attributes[spans.COST] = usage.usd
    if content:
        is_turn = "tools" in request and isinstance(attempt.value, dict)
        calls = attempt.value.get("calls") if is_turn else None
        answer = {"text": details["text"], "calls": calls} if "text" in details else None
        put_conversation(attributes, request, answer)
    return f"chat {model}"


@lru_cache(256)
def _provider(model: str) -> str:
    prefix, slash, _ = model.partition("/")
    if slash:
        return _PROVIDERS.get(prefix, prefix)
    return _FAMILIES.get(model.partition("-")[0], "openai")


def _describe_http(execution: Execution, attributes: Attributes, *, content: bool) -> str:
    request, last = execution.request, execution.attempts[-1]
    method = attributes[spans.HTTP_METHOD] = as_text(request.get("method", "GET")).upper()[:32]
    answer = last.value if last.answered else last.failure.details if last.failure else None
    if isinstance(answer, dict) and "status" in answer:
        attributes[spans.HTTP_STATUS] = answer["status"]
    if len(execution.attempts) > 1:
        attributes["http.request.resend_count"] = len(execution.attempts) - 1
    try:
        url = urlsplit(as_text(request.get("url")).strip())
        port = url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        return method
    if url.hostname:
        attributes[spans.SERVER_ADDRESS], attributes[spans.SERVER_PORT] = url.hostname, port
        if content:
            without_login = url._replace(netloc=url.netloc.rpartition("@")[2])
            attributes[spans.URL] = without_login.geturl()[:VALUE_CHARACTERS]
    return method
