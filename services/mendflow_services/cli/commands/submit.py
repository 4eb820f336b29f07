"""Send a task to the running system: for a deployed workflow, or for a goal to be planned."""

import argparse
import asyncio
from contextlib import suppress
from pathlib import Path

from mendflow.client import Client
from mendflow.model.base import BadInputError, Json, MendflowError
from mendflow.model.goals import GOAL_CASES, standing
from mendflow.model.messages import GOAL
from mendflow.model.plans import Agent
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client

LOOK_SECONDS = 1.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow", nargs="?")
    parser.add_argument("--goal", metavar="TEXT", help="what is wanted, in place of a workflow")
    parser.add_argument("--cases", type=Path, metavar="FILE", help="for the goal's plan to pass")
    parser.add_argument("--input", default="{}", metavar="JSON")
    parser.add_argument("--id", help="sending the same id again starts no second run")
    parser.add_argument("--expected", metavar="JSON", help="outputs that it must give")
    parser.add_argument("--priority", type=int, default=0, help="higher goes first")
    parser.add_argument("--version", type=int, help="instead of the live one")
    parser.add_argument("--wait", action="store_true", help="print its first Result")
    parser.add_argument("--healing", action="store_true", help="wait for a repair too")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop waiting then")


def main(args: argparse.Namespace) -> int:
    if (args.workflow is None) == (args.goal is None):
        raise BadInputError("name either a deployed workflow, or --goal TEXT")
    if args.goal is None and args.cases:
        raise BadInputError("--cases: goes with --goal; for a workflow use `mendflow run --cases`")
    if args.goal is not None and args.version:
        raise BadInputError("--version: a goal has none; name the plan's workflow instead")
    if args.workflow and Path(args.workflow).suffix in (".yaml", ".yml", ".json"):
        raise BadInputError(
            f"{args.workflow}: this is a file; `mendflow deploy` it, then submit by its `name`"
        )
    workflow = GOAL if args.workflow is None else args.workflow
    inputs = console.object_argument("--input", args.input)
    expected = args.expected and console.object_argument("--expected", args.expected)
    shared = {"id": args.id, "expected": expected, "priority": args.priority}

    async def submit(client: Client) -> int:
        earlier = await client.result(workflow, args.id) if args.id else None
        if earlier and earlier.status != "rejected":
            console.say(
                f"{args.id} has run before, and an id runs once; use another for a new run."
            )
        if args.goal is None:
            task = await client.submit(workflow, inputs, version=args.version, **shared)
        else:
            cases = await _cases(client, args.cases) if args.cases else []
            task = await client.submit_goal(args.goal, inputs, cases=cases, **shared)
        later = f"mendflow result {workflow} {task}"
        if not (args.wait or args.healing):
            sent = {"id": task, "workflow": workflow}
            return console.print_reply(args, sent, f"Sent {task}. See its Result with: {later}")
        console.say(f"Sent {task}; waiting.")
        telling = asyncio.create_task(_tell_of_approval(client, task)) if args.goal else None
        try:
            result = await client.wait(workflow, task, healing=args.healing, timeout=args.timeout)
        except TimeoutError:
            raise MendflowError(f"no Result yet; the task goes on, see `{later}`") from None
        except asyncio.CancelledError:
            console.say(f"The task goes on; see `{later}`.")
            raise
        finally:
            if telling:
                telling.cancel()
        return console.print_result(args, result)

    return with_client(submit)


async def _cases(client: Client, file: Path) -> list[dict[str, Json]]:
    from mendflow.formats.cases import read_goal_cases

    cases = read_goal_cases(file, list(map(Agent.model_validate, await client.agents())))
    telling = [{"inputs": one.inputs, "expected": one.expected} for one in cases if one.expected]
    if not 0 < len(telling) <= GOAL_CASES:
        raise BadInputError(
            f"{file}: {len(telling)} of its cases say what is expected; give 1 to {GOAL_CASES}"
        )
    return telling


async def _tell_of_approval(client: Client, goal: str) -> None:
    stage = "planning"
    # This is only a courtesy, and a NATS user may be allowed to send tasks and no more.
    with suppress(MendflowError):
        while stage == "planning":
            await asyncio.sleep(LOOK_SECONDS)
            stage = (await client.goal(goal) or {}).get("stage", stage)
    if stage == "waiting":
        console.say(f"{goal}: {standing(goal, 'waiting')}; `mendflow goals {goal}` shows it.")
