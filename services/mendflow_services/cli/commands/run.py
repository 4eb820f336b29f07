"""Run a workflow in this process, with no broker, on one input or on a file of cases."""

import argparse
import asyncio
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import TextIO

from mendflow.adapters.runtime import FolderLibrary, open_runtime
from mendflow.engine.context import Host
from mendflow.formats.cases import read_cases
from mendflow.formats.log_file import write_log
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import read_workflow
from mendflow.local import new_task, result_of, run_task, task_for
from mendflow.model.base import BadInputError
from mendflow.model.events import Event, Signalled, StepWaiting
from mendflow.model.identity import step_id
from mendflow.model.messages import Task, Token
from mendflow.model.workflow import Workflow
from mendflow_services.cli import console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)
    given = parser.add_mutually_exclusive_group()
    given.add_argument("--input", default="{}", metavar="JSON", help="the inputs of one run")
    given.add_argument("--cases", type=Path, metavar="FILE", help="JSON Lines or CSV")
    parser.add_argument("--library", metavar="DIR", help="where `call` also finds workflows")
    console.add_tools_flag(parser)
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="cases to run at once")
    parser.add_argument("--record", type=Path, metavar="DIR", help="write each run's log there")
    for decision in ("approve", "reject"):
        parser.add_argument(
            f"--{decision}", action="append", default=[], metavar="STEP", help=f"{decision} it"
        )
    parser.add_argument(
        "--event", action="append", default=[], metavar="NAME=JSON", help="an awaited event"
    )


def main(args: argparse.Namespace) -> int:
    workflow = read_workflow(args.file)
    tasks = _tasks(args, workflow)
    out = sys.stdout
    # What tools print must not get between the Results.
    with redirect_stdout(sys.stderr):
        return asyncio.run(_run_all(args, workflow, tasks, out))


def _tasks(args: argparse.Namespace, workflow: Workflow) -> list[Task]:
    if args.cases:
        cases = read_cases(args.cases, workflow)
        return [task_for(workflow, case) for case in cases]
    inputs = console.object_argument("--input", args.input)
    try:
        return [new_task(workflow, inputs)]
    except BadInputError as error:
        raise BadInputError(f"{args.file}: --input: {error}") from None


async def _run_all(
    args: argparse.Namespace, workflow: Workflow, tasks: list[Task], out: TextIO
) -> int:
    settings = load_settings(tools=args.tools)
    host = Host(announce=_Answers(args).announce, publish_token=_show_token)
    turns = asyncio.Semaphore(max(args.jobs, 1))
    failures = 0
    async with open_runtime(settings, FolderLibrary.beside(args.file, args.library)) as runtime:

        async def run_one(task: Task) -> list[Event]:
            async with turns:
                return await run_task(workflow, task, runtime, host)

        runs = [asyncio.create_task(run_one(task)) for task in tasks][::-1]
        for number in range(1, len(tasks) + 1):
            log = await runs.pop()
            if args.record:
                write_log(args.record / f"{workflow.name}-{number}.jsonl", log)
            with redirect_stdout(out):
                if args.cases and not args.json:
                    print(f"case {number} of {len(tasks)}: ", end="")
                failures += bool(console.print_result(args, result_of(log)))
    if args.cases and not args.json:
        console.say(f"{len(tasks) - failures} of {len(tasks)} cases succeeded")
    return 1 if failures else 0


async def _show_token(token: Token) -> None:
    print(console.printable(token.text), end="", file=sys.stderr, flush=True)


class _Answers:
    """Answers a waiting step from the flags, or else by asking at the terminal."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._decisions = dict.fromkeys(args.approve, True) | dict.fromkeys(args.reject, False)
        events = (event.partition("=") for event in args.event)
        self._events = {
            name: console.json_argument("--event", data or "null") for name, _, data in events
        }

    async def announce(self, wait: StepWaiting) -> Signalled | None:
        if wait.event in self._events:
            data = self._events[wait.event]
            return Signalled(at=time.time(), action="event", step=wait.path, data=data)
        approved = self._decisions.get(wait.path, self._decisions.get(step_id(wait.path)))
        question = console.printable(wait.ask or f"the event {wait.event}")
        if approved is None and wait.ask is not None and sys.stdin.isatty():
            approved = input(f"{wait.path}: {question} [y/N] ").strip().lower() in ("y", "yes")
        if approved is None or wait.ask is None:
            console.say(f"{wait.path} is waiting: {question}")
            return None
        action = "approve" if approved else "reject"
        return Signalled(at=time.time(), action=action, step=wait.path)
