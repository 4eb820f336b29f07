"""List the goal tasks whose plans wait for approval; or show one goal task with its plan."""

import argparse
from collections.abc import Iterator

from mendflow.model.base import BadInputError
from mendflow.model.goals import GoalInfo, standing
from mendflow.model.values import preview
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", help="show this one")


def main(args: argparse.Namespace) -> int:
    if args.id:
        fields = with_client(lambda client: client.goal(args.id))
        if fields is None:
            raise BadInputError(f"no goal task {args.id!r} was admitted, or it was erased")
        lines = _describe(GoalInfo.model_validate(fields))
        return console.print_reply(args, fields, console.printable_lines(lines))
    listed = with_client(lambda client: client.waiting_goals())
    if args.json or not listed:
        return console.print_reply(args, listed, "No plan waits for approval.")
    rows = [(one["id"], ", ".join(one["plan"]["effects"]), one["goal"][:80]) for one in listed]
    console.print_table(("id", "effects", "goal"), rows)
    return 0


def _describe(goal: GoalInfo) -> Iterator[str]:
    yield f"{goal.id}: {standing(goal.id, goal.stage)}"
    facts = {"Goal": goal.goal, "Inputs": preview(goal.inputs)}
    if goal.error:
        facts["Why"] = goal.error.message
    if plan := goal.plan:
        facts["Plan"] = f"{plan.workflow} ({'new' if goal.source else 'reused'})"
        facts |= {"Uses": ", ".join(plan.uses), "Effects": ", ".join(plan.effects) or "none"}
    if goal.task:
        facts["Task"] = f"{goal.task.workflow} {goal.task.id}"
    yield from (f"  {label:<9}{text}" for label, text in facts.items())
    yield from ["", *goal.source.splitlines()] if goal.source else []
