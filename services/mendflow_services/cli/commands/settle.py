"""Say whether an effect in doubt happened. The task then goes on, and gets a new Result."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    console.add_task_arguments(parser)
    word = parser.add_mutually_exclusive_group(required=True)
    word.add_argument("--happened", action="store_true", help="it is not sent again")
    word.add_argument("--not-happened", action="store_true", help="it is sent")
    parser.add_argument("--value", default="null", metavar="JSON", help="the answer that it got")


def main(args: argparse.Namespace) -> int:
    value = console.json_argument("--value", args.value)
    done = with_client(
        lambda client: client.settle(args.workflow, args.id, happened=args.happened, value=value)
    )
    return console.print_done(args, done)
