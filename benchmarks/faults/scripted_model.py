"""A stand-in for a language model, whose answers depend on its prompt, schema and settings."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from random import Random

from benchmarks.faults.reading import Reading, Skill, Use
from mendflow.engine.ports import ChatReply, ChatRequest, Quote, ToolCall
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.messages import Usage
from mendflow.model.settings import ModelSettings

WEAK, STRONG = "openai/small", "openai/large"
MODELS = {
    WEAK: ModelSettings(input_price=0.1, output_price=0.4),
    STRONG: ModelSettings(input_price=2.5, output_price=10),
}
CONTEXT_TOKENS = {WEAK: 1500, STRONG: 3000}
CHARACTERS_PER_TOKEN = 4
WEAK_ERROR_RATE = 0.4

_TERSE = re.compile(r"\bonly\b|nothing else|one word|single word|exactly|just the|\bbare\b", re.I)
_BLANKS: dict[str, Json] = {"number": 0, "integer": 0, "boolean": False, "array": [], "object": {}}


class ScriptedModel:
    def __init__(self, skills: Sequence[Skill], admit: Callable[[ChatRequest], None]) -> None:
        """`admit` raises if the provider is in trouble."""
        self._skills = skills
        self._admit = admit
        self._asked: Counter[str] = Counter()

    async def prepare(self) -> None:
        pass

    async def quote(self, request: ChatRequest) -> Quote:
        return Quote(_tokens(json.dumps(request.messages)), 1000, *_prices(request.model))

    async def complete(self, request: ChatRequest) -> ChatReply:
        self._admit(request)
        size = _tokens("".join(str(one.get("content") or "") for one in request.messages))
        _require_room(request.model, size)
        reading = Reading(request)
        answer = self._think(request, reading)
        if isinstance(answer, Use):
            call = ToolCall(f"call_{len(reading.results)}", answer[0], json.dumps(answer[1]))
            usage = _usage(request.model, size, call.arguments)
            return ChatReply(None, usage, "tool_calls", tool_calls=(call,))
        text = _worded(answer, request.schema, reading)
        room = request.params.get("max_completion_tokens") or request.params.get("max_tokens")
        sent = text[: room * CHARACTERS_PER_TOKEN] if room else text
        usage = _usage(request.model, size, sent)
        return ChatReply(sent, usage, "stop" if sent == text else "length")

    def _think(self, request: ChatRequest, reading: Reading) -> dict[str, Json] | Use:
        skill = next((one for one in self._skills if one.cue.search(reading.text)), None)
        if skill is None:
            return {}
        answer = skill.solve(reading)
        if isinstance(answer, Use):
            return answer
        # Seeded by the question's facts, so that rewording a prompt makes no model wiser.
        question = repr(reading.facts)
        if skill.hard and request.model == WEAK and Random(question).random() < WEAK_ERROR_RATE:
            return _strayed(answer, reading, Random(question))
        self._asked[question] += 1
        rng = Random(f"{question}:{self._asked[question]}")
        if rng.random() < (request.params.get("temperature", 0) - 1) / 2:
            return _strayed(answer, reading, rng)
        return answer


def _require_room(model: str, size: int) -> None:
    if model not in MODELS:
        message = f"{model} failed: the model does not exist; check the model's name and `params`"
        raise StepError("model_rejected", message, details={"status": 404})
    if size > CONTEXT_TOKENS[model]:
        raise StepError(
            "context_overflow",
            f"{model} failed: the maximum context length is {CONTEXT_TOKENS[model]} tokens, but "
            f"the messages have {size} tokens; send less, or use a model with a larger context",
            details={"status": 400},
        )


def _strayed(answer: dict[str, Json], reading: Reading, rng: Random) -> dict[str, Json]:
    name, value = rng.choice(list(answer.items()))
    match value:
        case bool():
            value = not value
        case int() | float():
            value += rng.randint(1, 9)
        case str() if value in reading.alternatives:
            value = rng.choice(reading.alternatives[value])
        case str():
            value = "not stated"
    return answer | {name: value}


def _worded(answer: dict[str, Json], schema: Mapping[str, Json] | None, reading: Reading) -> str:
    if schema is not None:
        return json.dumps(_fitted(answer, schema), ensure_ascii=False)
    known = {name: value for name, value in answer.items() if value is not None}
    if not known:
        return "I am sorry, but I do not have enough information to answer that."
    if "json" in reading.text.lower():
        text = json.dumps(answer, ensure_ascii=False)
        return text if _TERSE.search(reading.text) else f"Here you are:\n```json\n{text}\n```"
    if _TERSE.search(reading.text):
        return ", ".join(map(str, known.values()))
    told = " and ".join(f"the {name.replace('_', ' ')} is {v}" for name, v in known.items())
    return f"Sure! From what you sent, {told}. Let me know if you need more."


def _fitted(answer: dict[str, Json], schema: Mapping[str, Json]) -> dict[str, Json]:
    """As with constrained decoding, the answer always fits, even if the model knows nothing."""
    wanted = schema.get("properties") or {name: {} for name in answer}
    if len(wanted) == len(answer) == 1:
        answer = dict(zip(wanted, answer.values(), strict=True))
    return {name: _as_declared(answer.get(name), declared) for name, declared in wanted.items()}


def _as_declared(value: Json, declared: Mapping[str, Json]) -> Json:
    if options := declared.get("enum"):
        same = (one for one in options if str(one).casefold() == str(value).casefold())
        return next(same, options[-1])
    kind = declared.get("type")
    if not isinstance(kind, str):
        return value
    if kind == "string":
        return "unknown" if value is None else str(value)
    return _BLANKS.get(kind) if value is None or isinstance(value, str) else value


def _tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def _prices(model: str) -> tuple[float, float]:
    prices = MODELS.get(model, ModelSettings())
    return (prices.input_price or 0) / 1e6, (prices.output_price or 0) / 1e6


def _usage(model: str, input_tokens: int, answer: str) -> Usage:
    input_price, output_price = _prices(model)
    usd = input_tokens * input_price + _tokens(answer) * output_price
    return Usage(input_tokens=input_tokens, output_tokens=_tokens(answer), usd=usd)
