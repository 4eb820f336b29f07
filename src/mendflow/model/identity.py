"""Names and keys that are derived, so that every process arrives at the same ones."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple


class RunId(NamedTuple):
    """A task's first run has the number 1, and each run that continues it the next."""

    workflow: str
    task: str
    number: int = 1

    def __str__(self) -> str:
        return f"{self.workflow}.{self.task}.{self.number}"

    @classmethod
    def parse(cls, text: str) -> "RunId":
        workflow, task, number = text.split(".")
        return cls(workflow, task, int(number))

    def following(self) -> "RunId":
        return self._replace(number=self.number + 1)


def idempotency_key(workflow: str, task: str, path: str) -> str:
    """The same for every attempt and every run of a task, so it survives takeover and healing."""
    return blake2b(f"{workflow}\n{task}\n{path}".encode(), digest_size=16).hexdigest()


def span_id(run: str, path: str = "") -> str:
    return blake2b(f"{run}\n{path}".encode(), digest_size=8).hexdigest()


def without_indexes(path: str) -> str:
    """`orders[3].review` is an execution of `orders.review`."""
    return re.sub(r"\[\d+\]", "", path)


def step_id(path: str) -> str:
    return without_indexes(path).rpartition(".")[2]


def ancestors(path: str) -> Iterator[str]:
    """The paths of the executions that hold this one, the nearest first."""
    while "." in path:
        path = path.rpartition(".")[0]
        if path.endswith("]"):
            path = path.rpartition("[")[0]
        yield path
