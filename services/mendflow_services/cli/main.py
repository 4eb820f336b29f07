"""Picks a command and imports only that one, so that `--help` and `validate` answer at once."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

# Each is a module of `commands`, with `configure(parser)` and `main(args)`.
COMMANDS = {
    "Start here": {
        "demo": "watch a workflow break and heal",
        "init": "write a small working project",
    },
    "On files, with no broker": {
        "validate": "report every problem in workflow files",
        "run": "run a workflow on one input or on a file of cases",
        "index": "fill a collection from a folder of documents",
        "diagnose": "name the step and the cause of recorded failures",
        "repair": "find and verify a patch for a workflow's failing cases",
        "plan": "make a workflow for a goal from the workflows and tools at hand",
        "optimize": "search for a version that is more accurate, cheaper or faster",
    },
    "Dify, n8n and Coze": {
        "import": "turn a platform's file into a workflow",
        "export": "take a workflow's edits back to the platform",
    },
    "The running system": {
        "up": "start NATS and the six services",
        "serve": "start one service",
        "status": "list the live services, and what runs are waiting for",
        "deploy": "store a workflow as a new version and make it live",
        "versions": "list a workflow's versions",
        "promote": "make a version live",
        "rollback": "go back to the version that was live before",
    },
    "Operations": {
        "doctor": "check this machine and the running system",
        "backup": "copy all that is stored into one file",
        "restore": "put a backup into an empty folder or server",
        "dead": "list the messages that a service gave up on; replay or drop them",
    },
    "Healing": {
        "incidents": "list incidents, or show one with its diagnosis and repair",
        "reject": "turn a proposed version down",
        "retry": "have an incident's failed runs, or one task, go on",
        "stop": "stop finishing an incident's runs",
        "specs": "show what holds in every good run; pin or mute it",
    },
    "Goals and experiments": {
        "agents": "list what plans are made of, with their life values",
        "goals": "list the plans that wait for approval, or show a goal's plan",
        "experiment": "look for a better version of a workflow, on its recorded runs",
        "experiments": "list experiments, or show one with its report card",
    },
    "Tasks": {
        "submit": "send a task, for a workflow or a goal",
        "result": "show a task's latest Result",
        "cancel": "stop a task, and rule out healing it",
        "approve": "decide a waiting approval",
        "event": "send an event to a task",
        "feedback": "say what a task's answer should have been",
        "settle": "say whether an effect in doubt happened",
        "record": "turn a task's run into a test",
        "erase": "delete a task's data everywhere",
    },
    "Insight": {
        "report": "show a deployed workflow's report card",
        "sql": "query runs, steps, spans, llm_calls and incidents",
    },
}
SUMMARIES = {name: summary for group in COMMANDS.values() for name, summary in group.items()}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    name = _command_name(arguments)
    command = import_module(f"mendflow_services.cli.commands.{name}")
    parser = argparse.ArgumentParser(
        prog=f"mendflow {name}", description=command.__doc__, allow_abbrev=False
    )
    parser.add_argument("--json", action="store_true", help="print only JSON on standard output")
    command.configure(parser)
    arguments.remove(name)
    args = parser.parse_intermixed_args(arguments)

    from mendflow.model.base import BadInputError, MendflowError

    try:
        status: int = command.main(args)
        sys.stdout.flush()
    except MendflowError as error:
        print(f"mendflow {name}: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInputError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _command_name(arguments: list[str]) -> str:
    name = next((argument for argument in arguments if argument != "--json"), "--help")
    if name in SUMMARIES:
        return name
    if name == "--version":
        from importlib.metadata import version

        print(f"mendflow {version('mendflow')}")
        sys.exit(0)
    if name in ("-h", "--help", "help"):
        print(_overview())
        sys.exit(0)

    from difflib import get_close_matches

    close = get_close_matches(name, SUMMARIES, n=1)
    fix = f"did you mean {close[0]!r}?" if close else "`mendflow --help` lists them"
    print(f"mendflow: there is no command {name!r}; {fix}", file=sys.stderr)
    sys.exit(2)


def _overview() -> str:
    lines = ["usage: mendflow COMMAND [--json] [--help] …", ""]
    lines.append("LLM workflows that repair themselves.")
    for title, group in COMMANDS.items():
        lines += ["", f"{title}:", *(f"  {name:<13}{text}" for name, text in group.items())]
    return "\n".join(lines)
