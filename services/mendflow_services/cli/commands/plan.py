"""Make a workflow for a goal from a folder of workflows and from tools, and verify it by trials."""

import argparse
import asyncio
import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.retrieval import DEFAULT_MODEL
from mendflow.adapters.retrieval.embeddings import load_embedder
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.trial import run_trial
from mendflow.formats.cases import read_goal_cases
from mendflow.formats.library_folder import is_callable_name, read_library
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import dump_workflow
from mendflow.local import run_task
from mendflow.model.base import BadInputError
from mendflow.model.plans import Plan, PlanBudget
from mendflow.model.workflow import Workflow
from mendflow.planning import agent_of_tool, agent_of_workflow, parts_of, plan
from mendflow_services.cli import console
from mendflow_services.cli.new_files import check_output, write_output

_MOST_LEFT_OUT_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("goal", help="what the workflow is to do, in a sentence")
    parser.add_argument("--library", type=Path, metavar="DIR", help="the workflows to build on")
    parser.add_argument("--cases", type=Path, metavar="FILE", help="JSON Lines or CSV")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="for the workflow")
    console.add_tools_flag(parser)
    parser.add_argument("--model", help="a model that splits the goal and chooses among plans")
    parser.add_argument("--embeddings", action="store_true", help="find agents by meaning too")
    parser.add_argument(
        "--allow-effects", action="store_true", help="run the plan for real, once for each case"
    )
    parser.add_argument(
        "--seconds",
        type=console.seconds_argument,
        default=30,
        metavar="N",
        help="how long to search (default: 30)",
    )


def main(args: argparse.Namespace) -> int:
    workflows = _library(args.library) if args.library else {}
    if args.output:
        _make_room(args, workflows)
    # What tools print must not get into the report.
    with redirect_stdout(sys.stderr):
        made = asyncio.run(_plan(args, workflows))
    text = dump_workflow(made.workflow) if made.workflow else None
    if made.workflow and text and args.output:
        is_json = args.output.suffix.lower() == ".json"
        written = json.dumps(made.workflow.as_written(), indent=2) if is_json else text
        write_output(args.output, written)
        console.say(f"wrote {args.output}")
    data = made.model_dump(mode="json", exclude={"alternatives": {"__all__": {"workflow"}}})
    console.print_reply(args, data, _describe(made, None if args.output else text))
    return 0 if made.verdict == "verified" else 1


def _library(folder: Path) -> dict[str, Workflow]:
    workflows, left_out = read_library(folder)
    for why in left_out[:_MOST_LEFT_OUT_SHOWN]:
        console.say(f"left out {console.printable(why.splitlines()[0])}")
    if len(left_out) > _MOST_LEFT_OUT_SHOWN:
        console.say(f"left out {len(left_out)} files in all; `mendflow validate` says why")
    return workflows


def _make_room(args: argparse.Namespace, workflows: dict[str, Workflow]) -> None:
    """Found out now, and not after the cases have had their effects."""
    out: Path = args.output
    check_output(out, *filter(None, (args.cases, *(args.tools or ()))))
    is_in_library = args.library and out.resolve().parent == args.library.resolve()
    namesake = workflows.get(out.stem)
    if namesake and namesake.goal == args.goal.strip() and is_in_library and parts_of(namesake):
        del workflows[out.stem]  # An earlier plan, which this one replaces.
    elif namesake or (is_in_library and out.exists()):
        raise BadInputError(
            f"{out}: the library has a file of that name, which this would replace or hide from "
            "`call`; choose another name"
        )


async def _plan(args: argparse.Namespace, workflows: Mapping[str, Workflow]) -> Plan:
    settings = load_settings(tools=args.tools, model=args.model)
    async with open_runtime(settings, FolderLibrary([args.library or Path()])) as runtime:
        effects = {name: tool.effect for name, tool in runtime.tools.items()}
        agents = [
            *map(agent_of_tool, runtime.tools.values()),
            *(agent_of_workflow(one, workflows, effects) for one in workflows.values()),
        ]
        if not agents:
            raise BadInputError(
                f"{args.library or '--library'}: there is nothing to plan with; give a folder "
                "that holds workflow files, or --tools FILE"
            )
        stem = args.output.stem if args.output else ""
        return await plan(
            args.goal,
            agents,
            partial(run_trial, runtime=runtime),
            cases=read_goal_cases(args.cases, agents) if args.cases else (),
            name=stem if is_callable_name(stem) else None,
            chat=runtime.chat,
            model=settings.model,
            embed=load_embedder(DEFAULT_MODEL).embed if args.embeddings else None,
            perform=partial(run_task, runtime=runtime) if args.allow_effects else None,
            budget=PlanBudget(seconds=args.seconds),
            progress=console.say,
        )


def _describe(made: Plan, text: str | None) -> str:
    lines = [f"{made.verdict}: {made.reason}"]
    if made.uses:
        lines.append(f"uses: {', '.join(made.uses)}")
    if made.effects:
        lines.append(f"with effects: {', '.join(made.effects)}")
    lines += (f"or equally: {', '.join(other.uses)}" for other in made.alternatives if other.tied)
    lines += ["", *text.splitlines()] if text else []
    return console.printable_lines(lines)
