"""Running a workflow file in this process, with no broker."""

import asyncio
import uuid
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.context import Host
from mendflow.engine.ports import Runtime
from mendflow.engine.run import admit, run_in_memory
from mendflow.formats.cases import Case
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import Json
from mendflow.model.events import Event, RunFinished
from mendflow.model.inputs import check_expected, resolve_inputs
from mendflow.model.messages import Result, Task
from mendflow.model.workflow import Workflow

T = TypeVar("T")


def run(
    file: str | Path,
    inputs: Mapping[str, Any] | None = None,
    *,
    expected: Mapping[str, Any] | None = None,
    tools: Iterable[Callable[..., Any]] = (),
    library: str | Path | None = None,
) -> Result:
    """Run a workflow file once, and return its Result whether it succeeded or failed.

    `tools` add to those in mendflow.toml. An invalid file or input raises `BadInputError`.
    """
    return result_of(run_file(file, inputs, expected, tools, library))


def run_file(
    file: str | Path,
    inputs: Mapping[str, Json] | None,
    expected: Mapping[str, Json] | None,
    tools: Iterable[Callable[..., Any]],
    library: str | Path | None,
) -> list[Event]:
    workflow = read_workflow(file)
    task = new_task(workflow, inputs or {}, expected)

    async def main() -> list[Event]:
        called = FolderLibrary.beside(file, library)
        async with open_runtime(load_settings(), called, tools=tools) as runtime:
            return await run_task(workflow, task, runtime)

    return block_on(main())


def new_task(
    workflow: Workflow, inputs: Mapping[str, Json], expected: Mapping[str, Json] | None = None
) -> Task:
    if expected:
        check_expected(workflow, expected)
    return Task(
        id=uuid.uuid4().hex,
        workflow=workflow.name,
        inputs=resolve_inputs(workflow, inputs),
        expected=dict(expected) if expected else None,
    )


def task_for(workflow: Workflow, case: Case) -> Task:
    task = new_task(workflow, case.inputs, case.expected)
    return task.model_copy(update={"expected_text": dict(case.expected_text)})


async def run_task(
    workflow: Workflow, task: Task, runtime: Runtime, host: Host | None = None
) -> list[Event]:
    return await run_in_memory(workflow, admit(task), runtime, host)


def result_of(log: list[Event]) -> Result:
    last = log[-1]
    assert isinstance(last, RunFinished)
    return last.result


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but also where a loop is running already, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, work).result()
