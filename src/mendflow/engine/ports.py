"""What the engine needs from the outside. Adapters raise `StepError` and never retry."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from mendflow.engine.secrets import Secrets
from mendflow.model.base import Effect, Json
from mendflow.model.messages import Usage
from mendflow.model.workflow import Workflow


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None
    timeout: float
    effect: Effect


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str]
    text: str


class HttpClient(Protocol):
    async def prepare(self) -> None:
        """Do any slow set-up, which must not count against a step's timeout."""

    async def send(self, request: HttpRequest) -> HttpResponse: ...


@dataclass(frozen=True)
class ChatRequest:
    model: str
    messages: list[Json]
    timeout: float
    params: Mapping[str, Json] = field(default_factory=dict)
    schema: Mapping[str, Json] | None = None
    tools: list[Json] = field(default_factory=list)
    on_token: Callable[[str], Awaitable[None]] | None = None


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class ChatReply:
    text: str | None
    usage: Usage
    finish_reason: str | None = "stop"
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True)
class Quote:
    """What a request would cost. Prices are in USD per token, and None if unknown."""

    input_tokens: int
    max_output_tokens: int | None
    input_price: float | None
    output_price: float | None


class ChatModel(Protocol):
    async def prepare(self) -> None:
        """Do any slow start-up now, so that it counts against no step's time limit."""

    async def complete(self, request: ChatRequest) -> ChatReply: ...

    async def quote(self, request: ChatRequest) -> Quote: ...


class RateLimiter(Protocol):
    async def acquire(self, model: str) -> None:
        """Return when one more request may be sent to `model`."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Json]
    effect: Effect
    call: Callable[[dict[str, Json], str], Awaitable[object]]
    """Takes the arguments and the idempotency key."""
    returns: Mapping[str, Json] = field(default_factory=dict)
    """The schema of its value; empty if it declares none."""


Language = Literal["python", "javascript", "template"]


class Sandbox(Protocol):
    async def run(
        self, language: Language, source: str, arguments: dict[str, Json], timeout: float
    ) -> Json: ...


class Collections(Protocol):
    async def search(self, collection: str, query: str, top: int) -> list[dict[str, Json]]:
        """The best passages first, each as `{text, source, score}`."""


class Library(Protocol):
    async def find(self, name: str, version: int | None) -> tuple[Workflow, int | None]:
        """A workflow for `call`, and its version; the live one unless a version is given."""


@dataclass(frozen=True)
class Runtime:
    """Everything that whoever runs workflows provides to them."""

    http: HttpClient
    chat: ChatModel
    limiter: RateLimiter
    sandbox: Sandbox
    collections: Collections
    library: Library
    tools: Mapping[str, Tool]
    secrets: Secrets
