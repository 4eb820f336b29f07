"""`Client` for code that does not await."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import ExitStack
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import start_blocking_portal

from mendflow.client.asynchronous import Client

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    @wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        answer: T = self._portal.call(lambda: method(self._client, *args, **kwargs))
        return answer

    return call


def _iterating(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, AsyncIterator[T]]],
) -> Callable[Concatenate["BlockingClient", P], Iterator[T]]:
    @wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        messages = _blocking(method)(self, *args, **kwargs)

        async def following() -> T:
            return await anext(messages)

        return iter(lambda: self._portal.call(following), None)

    return call


class BlockingClient:
    """`Client` without `await`: use it as `with BlockingClient() as client`."""

    def __init__(self, url: str | None = None) -> None:
        self._client = Client(url)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self._portal.wrap_async_context_manager(self._client))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    submit = _blocking(Client.submit)
    submit_goal = _blocking(Client.submit_goal)
    wait = _blocking(Client.wait)
    run = _blocking(Client.run)
    result = _blocking(Client.result)
    results = _iterating(Client.results)
    notices = _iterating(Client.notices)
    tokens = _iterating(Client.tokens)
    approve = _blocking(Client.approve)
    reject = _blocking(Client.reject)
    event = _blocking(Client.event)
    cancel = _blocking(Client.cancel)
    feedback = _blocking(Client.feedback)
    settle = _blocking(Client.settle)
    retry = _blocking(Client.retry)
    erase = _blocking(Client.erase)
    deploy = _blocking(Client.deploy)
    versions = _blocking(Client.versions)
    source = _blocking(Client.source)
    promote = _blocking(Client.promote)
    reject_version = _blocking(Client.reject_version)
    rollback = _blocking(Client.rollback)
    status = _blocking(Client.status)
    incidents = _blocking(Client.incidents)
    incident = _blocking(Client.incident)
    retry_incident = _blocking(Client.retry_incident)
    stop_incident = _blocking(Client.stop_incident)
    specs = _blocking(Client.specs)
    report = _blocking(Client.report)
    sql = _blocking(Client.sql)
    goal = _blocking(Client.goal)
    waiting_goals = _blocking(Client.waiting_goals)
    agents = _blocking(Client.agents)
    agent = _blocking(Client.agent)
    start_experiment = _blocking(Client.start_experiment)
    experiments = _blocking(Client.experiments)
    experiment = _blocking(Client.experiment)
    stop_experiment = _blocking(Client.stop_experiment)
