"""Show a task's latest Result."""

import argparse

from mendflow.model.base import MendflowError
from mendflow.model.goals import standing
from mendflow.model.messages import GOAL
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client

configure = console.add_task_arguments


def main(args: argparse.Namespace) -> int:
    result = with_client(lambda client: client.result(args.workflow, args.id))
    if result is None and args.workflow == GOAL:
        goal = with_client(lambda client: client.goal(args.id))
        if goal:
            raise MendflowError(f"{args.id} has no Result yet: {standing(args.id, goal['stage'])}")
    if result is None:
        raise MendflowError(
            f"{args.workflow} has no Result for {args.id!r}: the task is still open, or was "
            "never sent; `mendflow status` shows what runs are waiting for"
        )
    return console.print_result(args, result)
