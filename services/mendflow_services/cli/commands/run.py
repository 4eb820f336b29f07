"""Run a workflow in this process, with no broker, on one input or on a file of cases."""

import argparse
import asyncio
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from itertools import count
from pathlib import Path
from typing import TextIO

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.context import Host
from mendflow.engine.strands import wake
from mendflow.formats.cases import read_cases
from mendflow.formats.log_file import write_log
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import read_workflow
from mendflow.local import new_task, result_of, run_task, task_for
from mendflow.model.base import BadInputError
from mendflow.model.events import Event, Signalled, StepWaiting
from mendflow.model.identity import step_id
from mendflow.model.messages import Result, Task, Token
from mendflow.model.problems import did_you_mean
from mendflow.model.workflow import Workflow, walk
from mendflow_services.cli import console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)
    given = parser.add_mutually_exclusive_group()
    given.add_argument("--input", default="{}", metavar="JSON", help="the inputs of one run")
    given.add_argument("--cases", type=Path, metavar="FILE", help="JSON Lines or CSV")
    parser.add_argument("--library", metavar="DIR", help="where `call` also finds workflows")
    console.add_tools_flag(parser)
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="cases to run at once")
    parser.add_argument("--record", type=Path, metavar="DIR", help="add each run's log to it")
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
    _check_flags(args, workflow)
    with _stdout_for_results() as out:
        return asyncio.run(_run_all(args, workflow, tasks, out))


@contextmanager
def _stdout_for_results() -> Iterator[TextIO]:
    """What tools print, and the programs that they start, goes to standard error."""
    out, encoding = sys.stdout, sys.stdout.encoding
    with redirect_stdout(sys.stderr):
        if out is not sys.__stdout__:
            yield out
            return
        with os.fdopen(os.dup(1), "w", encoding=encoding, errors="backslashreplace") as own:
            os.dup2(2, 1)
            try:
                yield own
            finally:
                os.dup2(own.fileno(), 1)


def _check_flags(args: argparse.Namespace, workflow: Workflow) -> None:
    """Before any case runs, so that a slip costs no effect."""
    if args.jobs < 1:
        raise BadInputError("--jobs: give a number of 1 or more")
    if both := set(args.approve) & set(args.reject):
        raise BadInputError(f"{min(both)} is given to --approve and to --reject; choose one")
    kinds = {name: step.kind for name, step in walk(workflow.steps)}
    approvals = [name for name, kind in kinds.items() if kind == "approval"]
    for path in (*args.approve, *args.reject):
        if step_id(path) not in approvals and "call" not in kinds.values():
            fix = did_you_mean(path, approvals, "name a step of the kind `approval`")
            raise BadInputError(f"{args.file}: there is no approval {path!r}; {fix}")
    if args.record:
        try:
            args.record.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInputError(
                f"--record: {args.record}: {error.strerror}; give a folder"
            ) from None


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
    turns = asyncio.Semaphore(args.jobs)
    failures = 0
    names = (args.record / f"{workflow.name}-{number}.jsonl" for number in count(1))
    free_names = (path for path in names if not path.exists())
    async with open_runtime(settings, FolderLibrary.beside(args.file, args.library)) as runtime:

        async def run_one(task: Task) -> list[Event]:
            async with turns:
                return await run_task(workflow, task, runtime, host)

        runs = [asyncio.create_task(run_one(task)) for task in tasks][::-1]
        try:
            for number in range(1, len(tasks) + 1):
                # Shielded, so that an interrupt stops all runs at once and not this one first.
                log = await asyncio.shield(runs[-1])
                runs.pop()
                if args.record:
                    write_log(next(free_names), log)
                result = result_of(log)
                print(_line(args, result, f"case {number} of {len(tasks)}"), file=out, flush=True)
                failures += result.status != "succeeded"
        finally:
            await _stop(runs)
    if args.cases and not args.json:
        console.say(f"{len(tasks) - failures} of {len(tasks)} cases succeeded")
    return 1 if failures else 0


def _line(args: argparse.Namespace, result: Result, label: str) -> str:
    if args.json:
        return result.model_dump_json()
    return f"{label}: {console.describe(result)}" if args.cases else console.describe(result)


async def _stop(runs: list[asyncio.Task[list[Event]]]) -> None:
    if runs:
        console.say("Stopping when the effects in flight have ended; Ctrl-C stops at once.")
        for run in runs:
            run.cancel()
        await asyncio.gather(*runs, return_exceptions=True)


async def _show_token(token: Token) -> None:
    print(console.printable(token.text), end="", file=sys.stderr, flush=True)


class _Answers:
    """Answers a waiting step from the flags, or else by asking at the terminal."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._decisions = dict.fromkeys(args.approve, True) | dict.fromkeys(args.reject, False)
        self._terminal = asyncio.Lock()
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
            with suppress(TimeoutError):
                async with asyncio.timeout(wait.until and wait.until - time.time()), self._terminal:
                    approved = await _ask(f"{wait.path}: {question} [y/N] ") in ("y", "yes")
        if approved is None or wait.ask is None:
            console.say(f"{wait.path} is waiting: {question}")
            return None
        action = "approve" if approved else "reject"
        return Signalled(at=time.time(), action=action, step=wait.path)


async def _ask(question: str) -> str:
    """Unlike `input`, this lets other steps, their time limits and Ctrl-C work meanwhile."""
    print(question, end="", file=sys.stderr, flush=True)
    loop = asyncio.get_running_loop()
    typed = loop.create_future()
    loop.add_reader(sys.stdin, wake, typed)
    try:
        await typed
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline().strip().lower()
