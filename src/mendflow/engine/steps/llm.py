"""The `llm` step: asks a model once, within the run's budget, and reads its answer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from mendflow.engine.budget import ASSUMED_OUTPUT_TOKENS
from mendflow.engine.kinds import Answer, Call, CallKind, Request
from mendflow.engine.ports import ChatReply, ChatRequest
from mendflow.engine.steps.answers import as_object_schema, parse_answer, split_reasoning
from mendflow.engine.steps.fields import count, mapping, wrong_type
from mendflow.engine.steps.tool_calls import offered_tools, read_calls
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.kinds import PROVIDER_PARAMS
from mendflow.model.messages import Token
from mendflow.model.values import as_text

_LENGTH_PARAMS = ("max_completion_tokens", "max_tokens")
# Set in a request whose answer the budget, and not its author, keeps short.
_RATIONED = "rationed"


async def _perform(request: Request, call: Call) -> Answer:
    chat_request = _chat_request(request, call)
    if request.get("stream"):

        async def publish(text: str) -> None:
            await call.publish_token(Token(step=call.path, attempt=call.attempt, text=text))

        chat_request = replace(chat_request, on_token=publish)
    details: dict[str, Json] = {"model": chat_request.model}
    usage = None
    try:
        reply = await call.runtime.chat.complete(chat_request)
        usage = reply.usage
        answer, thoughts = split_reasoning(reply.text or "", expect_json=_has_schema(request))
        details |= {
            "text": reply.text,
            "reasoning": reply.reasoning or thoughts,
            "finish_reason": reply.finish_reason,
        }
        if answer and reply.reasoning:
            answer = answer.lstrip()
        reply = replace(reply, text=answer)
        _check_whole(reply, request, reasoning_ended=answer is not None)
        return Answer(_read(reply, request), usage, details)
    except StepError as error:
        failure = error.failure.model_copy(update={"details": details | error.failure.details})
        described = StepError.of(failure)
        described.usage = usage or error.usage
        raise described from None


def _read(reply: ChatReply, request: Request) -> Json:
    """A request with `tools` is an agent's turn, whose value says which of two things came."""
    if "tools" not in request:
        return _read_answer(reply, request)
    if reply.tool_calls:
        return {"text": reply.text or None, "calls": read_calls(reply, request)}
    return {"answer": _read_answer(reply, request)}


def _read_answer(reply: ChatReply, request: Request) -> Json:
    if not reply.text or reply.text.isspace():
        raise StepError(
            "empty_reply",
            f"{request['model']} answered with no text; check the prompt or use another model",
            retryable=True,
        )
    return parse_answer(reply.text, request["schema"]) if _has_schema(request) else reply.text


def opening_messages(request: Request) -> list[Json]:
    messages = request.get("messages")
    if messages is None:
        messages = []
    if not isinstance(messages, list) or not all(
        isinstance(message, dict) and isinstance(message.get("role"), str) for message in messages
    ):
        raise wrong_type("messages", "a list of {role, content} mappings", messages)
    system, prompt = request.get("system"), request.get("prompt")
    messages = [
        *([{"role": "system", "content": as_text(system)}] if system not in (None, "") else []),
        *({**message, "content": _content(message.get("content"))} for message in messages),
        *([{"role": "user", "content": as_text(prompt)}] if prompt is not None else []),
    ]
    if prompt is None and "prompt" in request and not request.get("messages"):
        raise wrong_type("prompt", "something to answer", prompt)
    if not messages:
        raise StepError("bad_request", "there is nothing to send; give `prompt` or `messages`")
    return messages


def _content(content: Json) -> Json:
    """Content parts, such as images, stay as they are; any other value is read as text."""
    if content and isinstance(content, list) and all(map(_is_part, content)):
        return [
            {**part, "text": as_text(part["text"])} if part["type"] == "text" else part
            for part in content
        ]
    return None if content is None else as_text(content)


def _is_part(part: Json) -> bool:
    kind = part.get("type") if isinstance(part, dict) else None
    return kind in ("text", "image_url", "input_audio", "file", "video_url") and kind in part


def _has_schema(request: Request) -> bool:
    return request.get("schema") is not None


def _chat_request(request: Request, call: Call) -> ChatRequest:
    mask = call.runtime.secrets.mask
    if not isinstance(request["model"], str) or not request["model"].strip():
        raise wrong_type("model", "a name such as gpt-4o-mini", request["model"])
    return ChatRequest(
        model=request["model"],
        messages=mask(opening_messages(request)),
        timeout=call.timeout,
        # What the model never sees may alone hold a secret.
        params={k: v if k in PROVIDER_PARAMS else mask(v) for k, v in _params(request).items()},
        schema=as_object_schema(request["schema"]) if _has_schema(request) else None,
        tools=mask(offered_tools(request, call.runtime.tools)),
    )


def _params(request: Request) -> dict[str, Json]:
    given = mapping(request.get("params") or {}, "params")
    params = {name: value for name, value in given.items() if value is not None}
    return params | {n: count(params, n, 1, 10**9) for n in _LENGTH_PARAMS if n in params}


def _check_whole(reply: ChatReply, request: Request, *, reasoning_ended: bool) -> None:
    model = request["model"]
    if reply.finish_reason == "content_filter":
        raise StepError("content_policy", f"{model} refused to answer; change the prompt")
    if reply.finish_reason == "length" and _RATIONED in request:
        raise StepError(
            "budget",
            f"the budget left room for {request[_RATIONED]:,} tokens, and the answer of {model} "
            "was cut off there; raise the budget or ask for a shorter answer",
        )
    # An agent's model is told of a call that was cut off, and may try a shorter one.
    if not reasoning_ended or (reply.finish_reason == "length" and not reply.tool_calls):
        raise StepError(
            "truncated",
            f"the answer of {model} was cut off after {reply.usage.output_tokens:,} tokens; "
            "raise params.max_tokens or ask for a shorter answer",
        )


def _targets(request: Request) -> list[Request]:
    first = {name: value for name, value in request.items() if name != "fallbacks"}
    return [first, *({**first, "model": model} for model in request.get("fallbacks") or [])]


@asynccontextmanager
async def _admit(request: Request, call: Call) -> AsyncIterator[Request]:
    chat_request = _chat_request(request, call)
    await call.runtime.chat.prepare()
    if not call.ledger.limits_models:
        await call.runtime.limiter.acquire(chat_request.model)
        yield request
        return
    quote = await call.runtime.chat.quote(chat_request)
    params = _params(request)
    names = [name for name in _LENGTH_PARAMS if name in params] or ["max_tokens"]
    wanted = params.get(names[0])
    async with call.ledger.reserve(chat_request.model, quote, wanted) as granted:
        # Last, or calls that waited for the budget would go out together, past the rate.
        await call.runtime.limiter.acquire(chat_request.model)
        amended = dict(request)
        if wanted or granted != quote.max_output_tokens:
            amended["params"] = params | dict.fromkeys(names, granted)
        if granted < (wanted or quote.max_output_tokens or ASSUMED_OUTPUT_TOKENS):
            amended[_RATIONED] = granted
        yield amended


LLM = CallKind(
    _perform, timeout=300, attempts=3, targets=_targets, admit=_admit, observes_effects=False
)
