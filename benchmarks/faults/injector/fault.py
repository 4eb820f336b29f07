"""One fault, with the truth about it."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from benchmarks.faults.corpus import Files
from benchmarks.faults.stage import Upset
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause

Place: TypeAlias = tuple[str | int, ...]
Edit: TypeAlias = tuple[Place, Json]

REMOVED = object()
NOT_THE_WORKFLOWS = frozenset({"service_unavailable", "quota", "access_denied", "bad_input"})


class Truth(NamedTuple):
    step: str | None
    """None for a fault in the workflow's `outputs`."""
    cause: Cause


@dataclass(frozen=True)
class Fault:
    kind: str
    truth: Truth
    description: str
    edits: tuple[Edit, ...] = ()
    """Each place starts with a workflow's name."""
    upset: Upset | None = None
    spoiled_input: tuple[str, Json] | None = None

    @property
    def is_the_workflows(self) -> bool:
        """Whether a change to the workflow is the right response."""
        return self.truth.cause not in NOT_THE_WORKFLOWS


@dataclass(frozen=True)
class Site:
    """A step of a healthy workflow, or its outputs."""

    name: str | None
    step: Json
    place: Place

    @property
    def kind(self) -> str:
        return str(self.step["kind"])

    def fault(self, kind: str, cause: Cause, field: Place, value: Json, detail: str = "") -> Fault:
        change = detail or ("removed" if value is REMOVED else f"now {value!r}")
        description = f"{'.'.join(map(str, field))}: {change}"
        return Fault(kind, Truth(self.name, cause), description, (((*self.place, *field), value),))

    def texts(self) -> Iterator[tuple[Place, str]]:
        """The step's own strings, without those of inner steps, and without its checks."""
        own = {k: v for k, v in self.step.items() if k not in ("steps", "checks", "schema")}
        return _texts(own, ())


def _texts(value: Json, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*place, key))


def edited(files: Files, edits: Iterable[Edit]) -> Files:
    files = deepcopy(files)
    for place, value in edits:
        holder: Json = files
        for key in place[:-1]:
            holder = holder[key]
        if value is REMOVED:
            del holder[place[-1]]
        else:
            holder[place[-1]] = deepcopy(value)
    return files
