"""Turn a run into a test that needs no broker, key or network.

Name a task of the running system, or a log that `mendflow run --record` wrote. The test of a
failed run fails until the workflow is fixed.
"""

import argparse
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from pprint import pformat

from pydantic import ValidationError

from mendflow import testing
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.runs import Runs
from mendflow.adapters.bus.versions import Versions
from mendflow.adapters.folder_library import FolderLibrary
from mendflow.engine.state import RunState
from mendflow.formats.log_file import read_log, write_log
from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import BadInputError, explain
from mendflow.model.events import Event
from mendflow.model.messages import TaskRef
from mendflow_services.cli import console
from mendflow_services.cli.new_files import write_new
from mendflow_services.cli.remote import with_bus

_TEST = """\
from pathlib import Path

from mendflow.testing import {function}

HERE = Path(__file__).parent
WORKFLOW = HERE / {workflow!r}
RECORDING = HERE / {recording!r}


def test_{name}():
    {body}
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="WORKFLOW|LOG", help="a deployed name, or a log file")
    parser.add_argument("id", nargs="?", help="the task's id")
    parser.add_argument("--workflow", type=Path, metavar="FILE", help="the file to test")
    parser.add_argument("--library", type=Path, metavar="DIR", help="where `call` also looks")
    parser.add_argument("-o", "--output", type=Path, default=Path("tests"), metavar="DIR")


def main(args: argparse.Namespace) -> int:
    if args.id:
        log, sources = with_bus(lambda bus: _fetch(bus, args.source, args.id))
    else:
        log, sources = read_log(args.source), {}
    state, folder = RunState.of(log), args.output
    task = state.admitted.task
    if state.finished is None or state.finished.result.status == "cancelled":
        raise BadInputError(f"{state.admitted.run} has not run to its end; record one that has")

    files: dict[Path, str] = {}
    workflow = args.workflow or FolderLibrary([Path(), folder]).path_of(task.workflow)
    if workflow:
        if (name := read_workflow(workflow).name) != task.workflow:
            raise BadInputError(f"{workflow}: this is {name}, but the run is of {task.workflow}")
    elif sources:
        workflow = folder / f"{task.workflow}.yaml"
        copies = {folder / f"{name}.yaml": text for name, text in sources.items()}
        files = {path: text for path, text in copies.items() if not path.exists()}
    else:
        raise BadInputError(f"there is no {task.workflow}.yaml here; name it with --workflow")

    name = re.sub(r"\W", "_", f"{task.workflow}_{task.id}")
    test, recording = folder / f"test_{name}.py", folder / "recordings" / f"{name}.jsonl"
    files[test] = _test_text(name, state, folder, workflow, recording, args.library)
    write_new(files, also=[recording])
    write_log(recording, log)

    check = testing.assert_fixed if _went_wrong(state) else testing.replay
    failure = _failure_of(lambda: check(workflow, recording, library=args.library))
    lines = [f"Wrote {path}" for path in (recording, *files)]
    if failure:
        lines += [f"`pytest {test}` fails until this is fixed:", *failure.splitlines()]
    else:
        lines.append(f"`pytest {test}` passes with {workflow} as it is.")
    paths = {"test": test, "recording": recording, "workflow": workflow}
    reply = {name: str(path) for name, path in paths.items()} | {"failure": failure}
    return console.print_reply(args, reply, console.printable_lines(lines))


async def _fetch(bus: Bus, workflow: str, task: str) -> tuple[list[Event], dict[str, str]]:
    """The task's last run that went wrong, or else its last, and the files that it ran."""
    try:
        TaskRef(workflow=workflow, id=task)
    except ValidationError as error:
        raise BadInputError(f"{explain(error)}; give a workflow's name and a task's id") from None
    versions = Versions(bus)
    logs = await Runs(bus, versions).of_task(workflow, task)
    if not logs:
        raise BadInputError(f"{workflow} has no run for {task!r}; check the name and the id")
    log = next((log for log in reversed(logs) if _went_wrong(log.state)), logs[-1])
    calls = (one.request for one in log.state.executions.values() if one.kind == "call")
    numbers = {call["workflow"]: call["version"] for call in calls if call}
    numbers[workflow] = log.state.admitted.version
    return log.events, {
        name: (await versions.version(name, number)).source for name, number in numbers.items()
    }


def _went_wrong(state: RunState) -> bool:
    return bool(state.feedback or (state.finished and state.finished.failure))


def _test_text(
    name: str, state: RunState, folder: Path, workflow: Path, recording: Path, library: Path | None
) -> str:
    arguments = "WORKFLOW, RECORDING"
    if library:
        arguments += f", library=HERE / {os.path.relpath(library, folder)!r}"
    if _went_wrong(state):
        function, name = "assert_fixed", f"{name}_is_fixed"
        body = f"assert_fixed({arguments}, stubs={{}})"
    else:
        outputs = pformat(state.finished and state.finished.result.outputs, sort_dicts=False)
        function, body = "replay", f"assert replay({arguments}).outputs == {outputs}"
    return _TEST.format(
        function=function,
        workflow=os.path.relpath(workflow, folder),
        recording=os.path.relpath(recording, folder),
        name=name,
        body=body.replace("\n", "\n       "),
    )


def _failure_of(check: Callable[[], object]) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            check()
    except (AssertionError, BadInputError) as failure:
        return str(failure)
    return None
