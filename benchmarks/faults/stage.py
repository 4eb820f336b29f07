"""Puts a world behind the engine's ports, in memory, with whatever has gone wrong in it."""

import functools
import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from benchmarks.faults import troubles
from benchmarks.faults.scripted_model import ScriptedModel
from benchmarks.faults.troubles import Trouble, json_response
from benchmarks.faults.world import NotFoundError, Service, World
from mendflow import idempotency_key, tool
from mendflow.adapters.tools import as_tool
from mendflow.engine.ports import ChatRequest, HttpRequest, HttpResponse, Runtime, Sandbox, Tool
from mendflow.engine.secrets import Secrets
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.workflow import Workflow

MODEL_PROVIDER = "the model provider"
SECRETS = {"API_KEY": "made-up-key-5f1c9a"}
# Nothing really waits: a request whose time limit is shorter than this times out at once.
LATENCY_SECONDS = 2.0


@dataclass(frozen=True)
class Upset:
    """What has gone wrong with one service: it is in trouble, or its answers have changed."""

    service: str
    trouble: Trouble | None = None
    passing_share: float | None = None
    """If set, the trouble hits only this share of requests, and each of them only once."""
    change: Callable[[Json], Json] | None = None


class EffectMade(NamedTuple):
    key: str
    service: str
    arguments: Json


class Stage:
    def __init__(
        self,
        world: World,
        workflows: Mapping[str, Workflow],
        sandbox: Sandbox,
        upsets: Sequence[Upset] = (),
    ) -> None:
        self.ledger: list[EffectMade] = []
        self._world = world
        self._workflows = workflows
        self._upsets = upsets
        self._met: set[str] = set()
        self.runtime = Runtime(
            http=self,
            chat=ScriptedModel(world.skills, self._admit_chat),
            limiter=self,
            sandbox=sandbox,
            collections=self,
            library=self,
            tools={name: self._tool(service) for name, service in world.tools.items()},
            secrets=Secrets(SECRETS),
        )

    async def prepare(self) -> None:
        pass

    async def send(self, request: HttpRequest) -> HttpResponse:
        url = urlsplit(request.url)
        found = self._world.route(request.method, url.netloc + url.path)
        if found is None:
            return json_response(404, {"error": "Not Found"})
        service, in_path = found
        if trouble := self._trouble(service.name, [request.url, repr(request.body)]):
            return troubles.over_http(trouble, url.netloc)
        if request.timeout < LATENCY_SECONDS:
            message = f"{url.netloc} did not answer within {request.timeout:.3g} s"
            raise StepError("timeout", message, retryable=True, outcome="unknown")
        body = json.loads(request.body or "{}")
        given = dict(parse_qsl(url.query)) | (body if isinstance(body, dict) else {})
        given |= {name: unquote(value) for name, value in in_path.items()}
        return self._answer(service, given, request.headers.get("Idempotency-Key", ""))

    async def search(self, collection: str, query: str, top: int) -> list[dict[str, Json]]:
        if collection not in self._world.collections:
            raise StepError("unknown_collection", f"there is no collection {collection!r}")
        asked = _words(query)
        passages: list[dict[str, Json]] = [
            {"text": text, "source": source, "score": round(shared / len(asked), 4)}
            for source, text in self._world.collections[collection].items()
            if (shared := len(asked & _words(text)))
        ]
        return sorted(passages, key=lambda passage: -passage["score"])[:top]

    async def find(self, name: str, version: int | None) -> tuple[Workflow, None]:
        if name not in self._workflows:
            raise StepError("unknown_workflow", f"there is no workflow {name!r}")
        return self._workflows[name], None

    async def acquire(self, model: str) -> None:
        pass

    def _answer(self, service: Service, given: dict[str, Json], key: str) -> HttpResponse:
        parameters = inspect.signature(service.handler).parameters
        for name, parameter in parameters.items():
            if name not in given and parameter.default is parameter.empty:
                return json_response(400, {"error": f"the parameter {name!r} is required"})
        known = {name: value for name, value in given.items() if name in parameters}
        try:
            return json_response(200, self._serve(service, known, key))
        except NotFoundError as error:
            return json_response(404, {"error": str(error)})
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
            return json_response(422, {"error": "a parameter has a value that cannot be used"})

    def _serve(self, service: Service, arguments: dict[str, Json], key: str) -> Json:
        answer = service.handler(**arguments)
        if service.effect != "read":
            self.ledger.append(EffectMade(key, service.name, arguments))
        for upset in self._upsets:
            if upset.service == service.name and upset.change:
                answer = upset.change(answer)
        return answer

    def _tool(self, service: Service) -> Tool:
        signature = inspect.signature(service.handler)

        @functools.wraps(service.handler)
        async def call(*args: Json, **kwargs: Json) -> Json:
            arguments = dict(signature.bind(*args, **kwargs).arguments)
            if trouble := self._trouble(service.name, arguments):
                raise troubles.from_tool(trouble)
            return self._serve(service, arguments, idempotency_key())

        return as_tool(tool(effect=service.effect)(call))

    def _admit_chat(self, request: ChatRequest) -> None:
        if trouble := self._trouble(MODEL_PROVIDER, request.messages):
            raise troubles.from_model(trouble, request.model)

    def _trouble(self, service: str, request: Json) -> Trouble | None:
        for upset in self._upsets:
            if upset.service != service or upset.trouble is None:
                continue
            if upset.passing_share is None:
                return upset.trouble
            identity = json.dumps([service, request], sort_keys=True)
            if identity not in self._met and Random(identity).random() < upset.passing_share:
                self._met.add(identity)
                return upset.trouble
        return None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.casefold()))
