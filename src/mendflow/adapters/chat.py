"""Calls models through litellm: one request for each call, and its tokens and cost."""

import asyncio
import json
import logging
import math
import os
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from mendflow.adapters.chat_errors import chat_failure
from mendflow.engine.ports import ChatReply, ChatRequest, Quote, ToolCall
from mendflow.model.base import Json
from mendflow.model.messages import Usage
from mendflow.model.settings import ModelSettings, Settings

logger = logging.getLogger(__name__)

# Tokenizers differ, and a quote must not be too low.
TOKEN_MARGIN = 1.25
TOKENS_PER_ATTACHMENT = 3000

# What the step's own fields decide.
_RESERVED_PARAMS = frozenset(
    {"model", "messages", "stream", "stream_options", "tools", "functions", "n", "timeout"}
    | {"max_retries", "num_retries", "model_list", "extra_body_override", "shared_session"}
)
# Of litellm's own switches (retries, fallbacks, mock answers, caches, callbacks), only these pass.
_ALLOWED_SWITCHES = frozenset(
    {"api_key", "api_base", "base_url", "api_version", "extra_headers", "drop_params"}
)


class LiteLlmChat:
    def __init__(self, settings: Settings) -> None:
        self._models = settings.models
        self._litellm: Any = None
        self._importing = asyncio.Lock()

    async def prepare(self) -> None:
        async with self._importing:
            if self._litellm is None:
                self._litellm = await asyncio.to_thread(_import_litellm)

    async def complete(self, request: ChatRequest) -> ChatReply:
        await self.prepare()
        try:
            async with asyncio.timeout(request.timeout):
                response = await self._respond(request)
        except Exception as error:
            raise chat_failure(error, request) from None
        return self._reply(response, request)

    async def quote(self, request: ChatRequest) -> Quote:
        await self.prepare()
        tokens = await asyncio.to_thread(_count_input, self._litellm, request)
        input_price, output_price = self._prices(request.model)
        return Quote(
            input_tokens=math.ceil(tokens * TOKEN_MARGIN),
            max_output_tokens=_listing(request.model).get("max_output_tokens"),
            input_price=input_price,
            output_price=output_price,
        )

    async def aclose(self) -> None:
        if self._litellm is not None:
            await self._litellm.close_litellm_async_clients()
            self._litellm.in_memory_llm_clients_cache.flush_cache()

    async def _respond(self, request: ChatRequest) -> Any:
        arguments = _arguments(request)
        if request.on_token is None:
            return await self._litellm.acompletion(**arguments)
        stream = await self._litellm.acompletion(
            **arguments, stream=True, stream_options={"include_usage": True}
        )
        chunks = []
        try:
            async for chunk in stream:
                chunks.append(chunk)
                if chunk.choices and chunk.choices[0].delta.content:
                    await request.on_token(chunk.choices[0].delta.content)
        finally:
            await stream.aclose()
        return self._litellm.stream_chunk_builder(chunks, messages=arguments["messages"])

    def _reply(self, response: Any, request: ChatRequest) -> ChatReply:
        usage = self._usage(response, request.model)
        if not response.choices:
            return ChatReply(None, usage, finish_reason=None)
        choice = response.choices[0]
        return ChatReply(
            text=choice.message.content,
            usage=usage,
            finish_reason=choice.finish_reason,
            reasoning=choice.message.get("reasoning_content"),
            tool_calls=tuple(
                ToolCall(call.id or "", call.function.name or "", call.function.arguments or "")
                for call in choice.message.tool_calls or ()
            ),
        )

    def _usage(self, response: Any, model: str) -> Usage:
        read, written = response.usage.prompt_tokens, response.usage.completion_tokens
        input_price, output_price = self._prices(model)
        usd = None
        if input_price is not None and output_price is not None:
            usd = read * input_price + written * output_price
        return Usage(input_tokens=read, output_tokens=written, usd=usd)

    def _prices(self, model: str) -> tuple[float | None, float | None]:
        own, listed = self._models.get(model, ModelSettings()), _listing(model)
        return (
            listed.get("input_cost_per_token")
            if own.input_price is None
            else own.input_price / 1e6,
            listed.get("output_cost_per_token")
            if own.output_price is None
            else own.output_price / 1e6,
        )


@cache
def _import_litellm() -> Any:
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    import litellm

    litellm.suppress_debug_info = True
    return litellm


@lru_cache(maxsize=1024)
def _listing(model: str) -> Mapping[str, Any]:
    """The model's entry in litellm's price list; empty if it has none."""
    try:
        return dict(_import_litellm().get_model_info(model))
    except Exception:
        return {}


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
    if request.schema is not None:
        arguments["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": dict(request.schema)},
        }
    return arguments


@lru_cache(maxsize=1024)
def _is_allowed(param: str) -> bool:
    from litellm.types.utils import is_litellm_owned_kwarg

    if param in _ALLOWED_SWITCHES:
        return True
    if param in _RESERVED_PARAMS or param.startswith("mock_") or is_litellm_owned_kwarg(param):
        logger.warning("params.%s is ignored: the step's own fields decide that", param)
        return False
    return True


def _count_input(litellm: Any, request: ChatRequest) -> int:
    sent: list[Json] = [request.messages, request.tools, request.schema]
    return int(litellm.token_counter(text=json.dumps(sent, ensure_ascii=False)))
