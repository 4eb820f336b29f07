"""What a kind of step that calls the outside implements, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from mendflow.engine.budget import Ledger
from mendflow.engine.ports import Runtime
from mendflow.model.base import Effect, Json
from mendflow.model.messages import Token, Usage

# A step's fields under their names in the file, with every expression evaluated. It is logged,
# and two executions with equal requests are interchangeable. Unset optional fields are absent.
Request = Mapping[str, Json]


# This and `Call` are made for every attempt, and a frozen dataclass is slow to build.
@dataclass(slots=True)
class Answer:
    value: object
    usage: Usage | None = None
    details: dict[str, Json] | None = None
    """Logged beside the value, such as a model's raw text."""


@dataclass(slots=True)
class Call:
    """One attempt of one step."""

    runtime: Runtime
    ledger: Ledger
    path: str
    attempt: int
    effect: Effect
    timeout: float
    idempotency_key: str
    traceparent: str
    publish_token: Callable[[Token], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class CallKind:
    """The engine logs, times, retries and replays `perform`, so a kind does none of that."""

    perform: Callable[[Request, Call], Awaitable[Answer]]
    timeout: float
    attempts: int = 1
    effect: Callable[[Request, Runtime], Effect] = lambda request, runtime: "read"
    """The effect class where the step declares none."""
    targets: Callable[[Request], list[Request]] = lambda request: [request]
    """The requests to try in turn, each with attempts of its own."""
    admit: Callable[[Request, Call], AbstractAsyncContextManager[Request]] | None = None
    """Surrounds an attempt, outside its time limit, and may amend the request."""
    tool: Callable[[Request], str | None] = lambda request: None
    """The tool that the executor must have."""
    sandboxed: bool = False
    """Whether it reaches nothing outside, so that even an offline replay may run it."""
    observes_effects: bool = True
    """Whether its answer could depend on an effect made before it, as a model's cannot."""
