"""Say what a task's answer should have been. A wrong answer counts as a failure."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    console.add_task_arguments(parser)
    parser.add_argument("--expected", required=True, metavar="JSON", help="the right outputs")


def main(args: argparse.Namespace) -> int:
    expected = console.object_argument("--expected", args.expected)
    done = with_client(lambda client: client.feedback(args.workflow, args.id, expected))
    return console.print_done(args, done)
