"""What a call to a model costs: the operator's prices first, then litellm's list."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mendflow.engine.ports import ChatRequest, Quote
from mendflow.model.base import Json
from mendflow.model.messages import Usage
from mendflow.model.settings import ModelSettings
from mendflow.model.values import as_text

# Tokenizers differ, and a quote must not be too low.
TOKEN_MARGIN = 1.25
TOKENS_PER_MESSAGE = 5
TOKENS_PER_ATTACHMENT = 3000

_TIER = re.compile(r"(input|output)_cost_per_token(?:_above_(\d+)k_tokens)?")


class PriceList:
    def __init__(self, litellm: Any, models: Mapping[str, ModelSettings]) -> None:
        self._litellm = litellm
        self._models = models

    def listing(self, model: str) -> Mapping[str, Any]:
        """Empty if there is none. litellm's own look-up asks some providers over the network."""
        listed = self._litellm.model_cost
        provider, _, name = model.partition("/")
        if listed.get(name, {}).get("litellm_provider", "").startswith(provider):
            return dict(listed.get(model) or listed[name])
        return dict(listed.get(model, {}))

    def quote(self, request: ChatRequest) -> Quote:
        tokens = math.ceil(self.count_input(request) * TOKEN_MARGIN)
        longest = self.listing(request.model).get("max_output_tokens")
        return Quote(tokens, longest, *self._prices(request.model, tokens))

    def usage(self, model: str, billed: Any) -> Usage:
        read, written = billed.prompt_tokens, billed.completion_tokens
        input_price, output_price = self._prices(model, read)
        if input_price is None or output_price is None:
            return Usage(input_tokens=read, output_tokens=written, usd=None)
        usd = read * input_price + written * output_price
        own = self._models.get(model, ModelSettings())
        if usd and own.input_price is None and own.output_price is None:
            # litellm also knows the rates of cached, audio and reasoning tokens.
            # It raises a plain Exception for some of the names in its own list.
            with suppress(Exception):
                usd = sum(self._litellm.cost_per_token(model, read, written, usage_object=billed))
        return Usage(input_tokens=read, output_tokens=written, usd=usd)

    def count_input(self, request: ChatRequest) -> int:
        texts: list[Json] = [request.tools, request.schema]
        fixed = TOKENS_PER_MESSAGE * (len(request.messages) + 1)
        for message in request.messages:
            content = message.get("content")
            texts.append(message.get("tool_calls"))
            for part in content if isinstance(content, list) else [{"text": content}]:
                texts.append(part.get("text"))
                fixed += 0 if "text" in part else TOKENS_PER_ATTACHMENT
        return fixed + self.count("\n".join(as_text(text) for text in texts if text))

    def count(self, text: str) -> int:
        return int(self._litellm.token_counter(text=text))

    def _prices(self, model: str, input_tokens: int) -> tuple[float | None, float | None]:
        prices: dict[str, float] = {}
        for name, price in self.listing(model).items():
            tier = _TIER.fullmatch(name)
            if tier and price is not None and input_tokens >= 1000 * int(tier[2] or 0):
                prices[tier[1]] = max(price, prices.get(tier[1], 0))
        own = self._models.get(model, ModelSettings())
        return (
            prices.get("input") if own.input_price is None else own.input_price / 1e6,
            prices.get("output") if own.output_price is None else own.output_price / 1e6,
        )
