"""Makes a workflow of a misshapen file, so that one wrong field hides no other problem.

Each step is validated by itself. A misspelt key or kind is read as what was likely meant, and
a field that cannot be used is left out or given a stand-in.
"""

from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError

from mendflow.model.base import Json
from mendflow.model.problems import KeyPath, Problem, closest, did_you_mean, error, listed, type_of
from mendflow.model.steps import BaseStep, SetStep, Step
from mendflow.model.validation.shapes import keys_of, shape_problems
from mendflow.model.workflow import Workflow

Model = TypeVar("Model", bound=BaseModel)

_KINDS: dict[str, type[BaseStep]] = {
    get_args(model.model_fields["kind"].annotation)[0]: model
    for model in get_args(get_args(Step)[0])
}
_UNKNOWN = "${{ None }}"
_STAND_INS: dict[str, Json] = {
    "mendflow": 1,
    "cases": {"unknown": True},
    **dict.fromkeys(("name", "workflow", "from"), "unknown"),
    "steps": {},
}
# In these a wrong entry is replaced alone, as the others' names are still needed.
_ENTRY_STAND_INS: dict[str | int, Json] = {
    "inputs": {"default": None},
    "cases": True,
    "checks": True,
}
_NOT_EVALUATED_BESIDE = {"steps", "code", "template", "schema", "output", "next", "until"}


class Salvage:
    def __init__(self, data: dict[str, Json]) -> None:
        self.problems: list[Problem] = []
        self.unsure_steps: set[KeyPath] = set()
        self._made_up: set[KeyPath] = set()
        self.workflow = self._salvage(Workflow, data, ())

    def is_made_up(self, path: KeyPath) -> bool:
        """Whether a problem at `path` may come from a stand-in, and not from the file."""
        prefixes = (path[:length] for length in range(1, len(path) + 1))
        return path in self.unsure_steps or not self._made_up.isdisjoint(prefixes)

    def _salvage(self, model: type[Model], data: dict[str, Json], at: KeyPath) -> Model:
        data = self._respelt(model, data, at)
        inner = data.get("steps") if "steps" in model.model_fields else None
        if isinstance(inner, dict):
            data["steps"] = {}
        try:
            salvaged = model.model_validate(data)
        except ValidationError as refusal:
            problems = shape_problems(model, data, refusal, at)
            self.problems += problems
            for problem in problems:
                self._replace(model, data, problem.path[len(at) :], at)
            salvaged = model.model_validate(data)
        if not isinstance(inner, dict):
            return salvaged
        steps = {name: self._step(step, (*at, "steps", name)) for name, step in inner.items()}
        return salvaged.model_copy(update={"steps": steps})

    def _respelt(
        self, model: type[BaseModel], data: dict[str, Json], at: KeyPath
    ) -> dict[str, Json]:
        keys, respelt = keys_of(model), {}
        for key, value in data.items():
            meant = key if key in keys else closest(key, keys)
            if meant is None or (meant != key and (meant in data or meant in respelt)):
                meant = key
            if meant != key:
                fix = f"did you mean {meant!r}?"
                self.problems.append(error((*at, key), f"unknown key {key!r}", fix))
            respelt[meant] = value.copy() if isinstance(value, dict | list) else value
        return respelt

    def _replace(
        self, model: type[BaseModel], data: dict[str, Json], path: KeyPath, at: KeyPath
    ) -> None:
        key = str(path[0])
        if key in _ENTRY_STAND_INS and len(path) > 1:
            data[key][path[1]] = _ENTRY_STAND_INS[key]
            self._made_up.add((*at, *path[:2]))
            return
        self._made_up.add((*at, key))
        data.pop(key, None)
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        if key in fields:
            self.unsure_steps.add(at)
            if fields[key].is_required() or key == "state":
                data[key] = _STAND_INS.get(key, _UNKNOWN)

    def _step(self, data: Json, at: KeyPath) -> BaseStep:
        if not isinstance(data, dict):
            cause = f"a step must be a mapping, but this is {type_of(data)}"
            self.problems.append(error(at, cause, "give it a `kind` and that kind's fields"))
            return self._opaque({}, at)
        if "kind" not in data and (slip := closest("kind", data)):
            self.problems.append(
                error((*at, slip), f"unknown key {slip!r}", "did you mean 'kind'?")
            )
            data = {"kind" if key == slip else key: value for key, value in data.items()}
        if "kind" not in data:
            self.problems.append(error(at, "`kind` is missing", f"add one of {listed(_KINDS)}"))
            return self._opaque(data, at)
        written = str(data["kind"])
        kind = written if written in _KINDS else closest(written, _KINDS)
        if kind != written:
            fix = did_you_mean(written, _KINDS, f"use {listed(_KINDS)}")
            self.problems.append(error((*at, "kind"), f"unknown kind {written!r}", fix))
        if kind is None:
            return self._opaque(data, at)
        return self._salvage(_KINDS[kind], {**data, "kind": kind}, at)

    def _opaque(self, data: dict[str, Json], at: KeyPath) -> BaseStep:
        """A step of no known kind still has its edges and its expressions checked."""
        self.unsure_steps.add(at)
        common = {key: data[key] for key in keys_of(BaseStep) if key in data}
        others = {k: v for k, v in data.items() if k not in common.keys() | _NOT_EVALUATED_BESIDE}
        return self._salvage(SetStep, {**common, "kind": "set", "value": others}, at)
