"""Asks a model for advice outside any run, as diagnosis, repair and planning do."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from mendflow.engine.ports import ChatModel, ChatReply, ChatRequest, Quote
from mendflow.engine.steps.answers import parse_answer, split_reasoning
from mendflow.model.base import Json
from mendflow.model.messages import Usage

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class MeteredChat:
    """A `ChatModel` that reports what each reply cost, whether or not it was of use."""

    chat: ChatModel
    charge: Callable[[Usage], None]

    async def prepare(self) -> None:
        await self.chat.prepare()

    async def quote(self, request: ChatRequest) -> Quote:
        return await self.chat.quote(request)

    async def complete(self, request: ChatRequest) -> ChatReply:
        reply = await self.chat.complete(request)
        self.charge(reply.usage)
        return reply


async def ask(
    chat: ChatModel, model: str, instructions: str, question: Json, shape: type[A], seconds: float
) -> A:
    """Raises StepError or ValidationError if no answer of that shape comes."""
    schema = shape.model_json_schema()
    messages = messages_for(instructions, json.dumps(question, ensure_ascii=False))
    await chat.prepare()
    reply = await chat.complete(ChatRequest(model, messages, seconds, schema=schema))
    return shape.model_validate(answer_in(reply, schema))


def messages_for(instructions: str, question: str) -> list[Json]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": question}]


def answer_in(reply: ChatReply, schema: Mapping[str, Json]) -> Json:
    return parse_answer(split_reasoning(reply.text or "", expect_json=True).answer or "", schema)
