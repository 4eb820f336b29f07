"""What lies around one workflow: its services, its documents, its model's skills and its users."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from benchmarks.faults.reading import Skill
from mendflow import ToolError
from mendflow.model.base import Effect, Json

Handler = TypeVar("Handler", bound=Callable[..., Json])

NEAR_A_BOUNDARY = 0.45


@dataclass(frozen=True)
class Service:
    """An HTTP route or a tool."""

    name: str
    handler: Callable[..., Json]
    effect: Effect


@dataclass
class World:
    draw_inputs: Callable[[Random], dict[str, Json]]
    routes: dict[re.Pattern[str], Service] = field(default_factory=dict)
    tools: dict[str, Service] = field(default_factory=dict)
    collections: dict[str, dict[str, str]] = field(default_factory=dict)
    skills: list[Skill] = field(default_factory=list)

    def http(self, route: str) -> Callable[[Handler], Handler]:
        """Serve a route such as `GET shop.example/orders/{order}`.

        The handler takes what it names from the path, the query and the JSON body.
        """
        pattern = re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]*)", re.escape(route)))

        def register(handler: Handler) -> Handler:
            effect: Effect = "read" if route.startswith("GET") else "write"
            self.routes[pattern] = Service(route, handler, effect)
            return handler

        return register

    def tool(self, effect: Effect = "read") -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.tools[handler.__name__] = Service(handler.__name__, handler, effect)
            return handler

        return register

    def skill(self, cue: str, *, hard: bool = False) -> Callable[[Handler], Handler]:
        """Teach the scripted model a task, which it does when its prompt matches `cue`."""

        def register(solve: Handler) -> Handler:
            self.skills.append(Skill(re.compile(cue, re.IGNORECASE), solve, hard))
            return solve

        return register

    def route(self, method: str, place: str) -> tuple[Service, dict[str, str]] | None:
        for pattern, service in self.routes.items():
            if match := pattern.fullmatch(f"{method} {place}"):
                return service, match.groupdict()
        return None


class NotFoundError(ToolError):
    """A route answers this with 404, and a tool with a refusal."""


def new_id(rng: Random, prefix: str) -> str:
    return f"{prefix}-{rng.randint(1000, 9999)}"


def record(prefix: str, key: str, table: str = "") -> Random:
    """The source of one record's fields, so that every id exists and none is stored."""
    if not re.fullmatch(rf"{prefix}-\d{{4}}", str(key)):
        raise NotFoundError(f"no record has the id {key!r}")
    return Random(f"{table}:{key}")


def entry(table: dict[str, Json], key: str) -> Json:
    if key not in table:
        raise NotFoundError(f"{key!r} is not known")
    return table[key]


def whole(rng: Random, low: int, high: int, *boundaries: int) -> int:
    """A number of the range, often on a boundary or next to one."""
    if boundaries and rng.random() < NEAR_A_BOUNDARY:
        return min(high, max(low, rng.choice(boundaries) + rng.choice((0, 0, -1, 1))))
    return rng.randint(low, high)


def money(rng: Random, low: float, high: float, *boundaries: float) -> float:
    return whole(rng, *(round(amount * 100) for amount in (low, high, *boundaries))) / 100


def utterance(rng: Random, by_label: dict[str, list[str]]) -> str:
    return rng.choice(rng.choice(list(by_label.values())))


CITIES = ["Zürich", "São Paulo", "Leeds", "Kraków", "Malmö", "Austin", "Besançon", "Osaka"]
