"""Calls models through litellm: one request for each call, and its tokens and cost."""

import asyncio
import logging
import os
import re
import warnings
from copy import deepcopy
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any
from weakref import WeakSet

from mendflow.adapters.chat_errors import chat_failure
from mendflow.adapters.chat_prices import PriceList
from mendflow.engine.ports import ChatReply, ChatRequest, Quote, ToolCall
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings
from mendflow.model.values import as_text

logger = logging.getLogger(__name__)

_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    # Otherwise it loads the first .env above its own folder, which may name another provider.
    "LITELLM_MODE": "PRODUCTION",
    # A call that queued for a connection would spend its time limit there.
    "AIOHTTP_CONNECTOR_LIMIT": "100000",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "100000",
}
# What the step's own fields decide.
_RESERVED_PARAMS = frozenset(
    {"model", "messages", "stream", "stream_options", "tools", "functions", "n", "timeout"}
    | {"success_callback", "failure_callback", "callbacks"}
    | {"max_retries", "num_retries", "drop_params", "model_list", "shared_session"}
)
# Of litellm's own switches (retries, fallbacks, mock answers, caches, callbacks), only these pass.
_ALLOWED_SWITCHES = frozenset({"api_key", "api_base", "base_url", "api_version", "extra_headers"})
_ABOUT_FORMAT = re.compile(r"response_format|json_schema|structured output", re.IGNORECASE)
# litellm builds a request in a thread. If the call is cancelled meanwhile, it drops that unsent.
_DROPPED_REQUEST = (
    r"coroutine '\w+\.[\w.<>]*(acompletion|async_completion|async_streaming)\w*' was never awaited"
)

# litellm's connections belong to the whole process, so only its last user closes them.
_users: WeakSet["LiteLlmChat"] = WeakSet()


class LiteLlmChat:
    def __init__(self, settings: Settings) -> None:
        self._models = settings.models
        self._litellm: Any = None
        self._preparing = asyncio.Lock()
        self._refused_formats: set[tuple[str, str]] = set()

    async def prepare(self) -> None:
        async with self._preparing:
            await self._load()
            # A call takes milliseconds of CPU to start. Let through one at a time, a thousand
            # of them leave the loop room for heartbeats.
            await asyncio.sleep(0)

    async def complete(self, request: ChatRequest) -> ChatReply:
        await self._load()
        if request.schema is not None and not self._takes_format(request):
            request = _with_schema_in_prompt(request)
        try:
            async with asyncio.timeout(request.timeout):
                response = await self._respond(request)
        except Exception as error:
            raise self._failure(error, request) from None
        return await self._reply(response, request)

    async def quote(self, request: ChatRequest) -> Quote:
        await self._load()
        # Counted in its longer form, whichever way the schema then goes.
        longest = request if request.schema is None else _with_schema_in_prompt(request)
        return await asyncio.to_thread(self._prices.quote, longest)

    async def aclose(self) -> None:
        _users.discard(self)
        if self._litellm is not None and not _users:
            await self._litellm.close_litellm_async_clients()
            self._litellm.in_memory_llm_clients_cache.flush_cache()

    async def _load(self) -> None:
        if self._litellm is None:
            self._litellm = await asyncio.to_thread(_import_litellm)
        _users.add(self)

    @property
    def _prices(self) -> PriceList:
        return PriceList(self._litellm, self._models)

    def _takes_format(self, request: ChatRequest) -> bool:
        # On many servers a format leaves the model no way to call a tool.
        if request.tools or "response_format" in request.params:
            return False
        listing = self._prices.listing(request.model)
        if listing and not listing.get("supports_response_schema"):
            return False
        return (request.model, as_text(request.schema)) not in self._refused_formats

    async def _respond(self, request: ChatRequest) -> Any:
        try:
            response = await self._litellm.acompletion(**_arguments(request))
        except self._litellm.UnsupportedParamsError:
            if request.schema is None:
                raise
            # Raised before anything is sent, so this is still the attempt's only request.
            return await self._respond(_with_schema_in_prompt(request))
        if request.on_token is None:
            return response
        chunks = []
        try:
            async for chunk in response:
                chunks.append(chunk)
                if chunk.choices and chunk.choices[0].delta.content:
                    await request.on_token(chunk.choices[0].delta.content)
        finally:
            await response.aclose()
        return await asyncio.to_thread(self._litellm.stream_chunk_builder, chunks)

    def _failure(self, error: Exception, request: ChatRequest) -> StepError:
        if isinstance(error, StepError):
            return error
        failure = chat_failure(error, request)
        refused = failure.type == "model_rejected" and _ABOUT_FORMAT.search(str(error))
        if refused and request.schema is not None:
            self._refused_formats.add((request.model, as_text(request.schema)))
            failure = failure.model_copy(update={"retryable": True})
        return StepError.of(failure)

    async def _reply(self, response: Any, request: ChatRequest) -> ChatReply:
        choice = response.choices[0] if response.choices else None
        message = choice.message if choice else {}
        text, reasoning = message.get("content"), message.get("reasoning_content")
        calls = tuple(
            ToolCall(call.id or "", call.function.name or "", call.function.arguments or "")
            for call in message.get("tool_calls") or ()
        )
        finish_reason = choice.finish_reason if choice else None
        if refusal := (message.get("provider_specific_fields") or {}).get("refusal"):
            text, finish_reason = refusal, "content_filter"
        billed = response.usage
        if not billed.prompt_tokens:
            # The server gave no count, and a budget must not take the call as free.
            written = "".join([reasoning or "", text or "", *(call.arguments for call in calls)])
            billed = self._litellm.Usage(
                prompt_tokens=await asyncio.to_thread(self._prices.count_input, request),
                completion_tokens=billed.completion_tokens
                or await asyncio.to_thread(self._prices.count, written),
            )
        usage = self._prices.usage(request.model, billed)
        return ChatReply(text, usage, finish_reason, reasoning, calls)


@cache
def _import_litellm() -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True
    warnings.filterwarnings("ignore", _DROPPED_REQUEST, RuntimeWarning)
    # A first call loads a hundred more modules. This one does that here, and sends nothing.
    greeting = [{"role": "user", "content": "hello"}]
    litellm.completion("openai/gpt-4o-mini", greeting, mock_response="hello")
    litellm.token_counter(text="hello")
    return litellm


def _with_schema_in_prompt(request: ChatRequest) -> ChatRequest:
    instruction = (
        "Give your final answer as one JSON value, with no other text, "
        f"that fits this JSON Schema: {as_text(request.schema)}"
    )
    first, *rest = request.messages
    messages: list[Json] = [{"role": "system", "content": instruction}, first, *rest]
    if first["role"] == "system" and isinstance(first.get("content"), str):
        messages = [{**first, "content": f"{first['content']}\n\n{instruction}"}, *rest]
    return replace(request, messages=messages, schema=None)


def _arguments(request: ChatRequest) -> dict[str, Any]:
    arguments = {name: value for name, value in request.params.items() if _is_allowed(name)}
    arguments |= {
        "model": request.model,
        "messages": request.messages,
        "timeout": request.timeout,
        "num_retries": 0,
        "max_retries": 0,
    }
    if request.tools:
        arguments["tools"] = request.tools
    if request.on_token:
        arguments |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.schema is not None:
        arguments["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": dict(request.schema)},
        }
    # litellm edits messages and schemas in place, and these belong to the run.
    return deepcopy(arguments)


@lru_cache(maxsize=1024)
def _is_allowed(param: str) -> bool:
    from litellm.types.utils import is_litellm_owned_kwarg

    if param in _ALLOWED_SWITCHES:
        return True
    if param in _RESERVED_PARAMS or param.startswith("mock_") or is_litellm_owned_kwarg(param):
        logger.warning("params.%s is ignored: the step's own fields decide that", param)
        return False
    return True
