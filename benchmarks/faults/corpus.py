"""The healthy workflows, their seeded cases, and what they do on them."""

import asyncio
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from random import Random
from types import ModuleType
from typing import TypeAlias

from benchmarks.faults.stage import Stage, Upset
from benchmarks.faults.world import World
from mendflow.engine.ports import Language, Sandbox
from mendflow.engine.run import admit, run_in_memory
from mendflow.formats.platforms.files import import_document
from mendflow.formats.workflow_file import read_workflow
from mendflow.local import result_of
from mendflow.model.base import Json
from mendflow.model.events import Event
from mendflow.model.inputs import resolve_inputs
from mendflow.model.messages import Task
from mendflow.model.workflow import Workflow

SPLITS = {"tuning": "tuning", "held-back": "held_back", "imported": "imported"}

Log: TypeAlias = list[Event]
# A workflow and those that it calls, as JSON, by name.
Files: TypeAlias = dict[str, Json]


@dataclass(frozen=True)
class Subject:
    """A healthy workflow in its world."""

    split: str
    name: str

    @property
    def path(self) -> Path:
        return Path(__file__).parent / SPLITS[self.split] / f"{self.name.replace('-', '_')}.yaml"

    @cached_property
    def module(self) -> ModuleType:
        return import_module(f"{__package__}.{SPLITS[self.split]}.{self.path.stem}")

    @cached_property
    def world(self) -> World:
        world: World = self.module.world
        return world

    @cached_property
    def files(self) -> Files:
        files, waiting = {}, [self.path]
        for path in waiting:
            document = None if path.is_file() and path.suffix == ".yaml" else self.module.document
            workflow = import_document(document).workflow if document else read_workflow(path)
            workflow = workflow.model_copy(update={"name": self.name}) if document else workflow
            files[workflow.name] = workflow.as_written()
            for _, step, _ in steps_of(files[workflow.name]):
                _remove_waits(step)
                if step["kind"] == "call":
                    called = f"{step['workflow'].replace('-', '_')}.yaml"
                    waiting.append(self.path.parent / "called" / called)
        return files

    @cached_property
    def workflows(self) -> dict[str, Workflow]:
        return workflows_of(self.files)

    def tasks(self, purpose: str, count: int, seed: int = 0) -> list[Task]:
        """Each purpose draws inputs of its own."""
        rng, workflow = Random(f"{self.name}:{purpose}:{seed}"), self.workflows[self.name]
        drawn = (resolve_inputs(workflow, self.world.draw_inputs(rng)) for _ in range(count))
        return [
            Task(id=f"{purpose}-{number}", workflow=self.name, inputs=inputs)
            for number, inputs in enumerate(drawn)
        ]

    def stage(
        self,
        sandbox: Sandbox,
        workflows: Mapping[str, Workflow] | None = None,
        upsets: Sequence[Upset] = (),
    ) -> Stage:
        return Stage(self.world, workflows or self.workflows, sandbox, upsets)


def subjects(split: str) -> list[Subject]:
    paths = sorted((Path(__file__).parent / SPLITS[split]).glob("[a-z]*.py"))
    return [Subject(split, path.stem.replace("_", "-")) for path in paths]


def workflows_of(files: Files) -> dict[str, Workflow]:
    return {name: Workflow.model_validate(data) for name, data in files.items()}


def steps_of(
    block: Json, path: tuple[str, ...] = ()
) -> Iterable[tuple[str, Json, tuple[str, ...]]]:
    """Every step's id, definition and place, inner ones included."""
    for name, step in block.get("steps", {}).items():
        yield name, step, (*path, "steps", name)
        yield from steps_of(step, (*path, "steps", name))


def _remove_waits(step: Json) -> None:
    """A world in memory needs no time to recover, so attempts follow one another at once."""
    if "retry" in step or step["kind"] in ("llm", "agent"):
        step["retry"] = {"attempts": 3, **step.get("retry", {}), "backoff": 0}


async def run_all(stage: Stage, tasks: Sequence[Task]) -> list[Log]:
    async def run(task: Task) -> Log:
        workflow, _ = await stage.find(task.workflow, None)
        return await run_in_memory(workflow, admit(task), stage.runtime)

    return list(await asyncio.gather(*map(run, tasks)))


def passed(log: Log) -> bool:
    return result_of(log).status == "succeeded"


async def with_expected(stage: Stage, tasks: Sequence[Task]) -> list[Task]:
    """The tasks, each expecting what the healthy workflow on `stage` gives."""
    results = [result_of(log) for log in await run_all(stage, tasks)]
    for task, result in zip(tasks, results, strict=True):
        if result.error:
            raise ValueError(f"{task.workflow} is not healthy on {task.inputs}: {result.error}")
    return [
        task.model_copy(update={"expected": result.outputs})
        for task, result in zip(tasks, results, strict=True)
    ]


class RememberingSandbox:
    """Spares the benchmark's own runs from repeating pure code. What is timed does not use it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._known: dict[str, Json] = {}

    async def run(
        self, language: Language, source: str, arguments: dict[str, Json], timeout: float
    ) -> Json:
        key = json.dumps([language, source, arguments])
        if key not in self._known:
            self._known[key] = await self._sandbox.run(language, source, arguments, timeout)
        return self._known[key]
