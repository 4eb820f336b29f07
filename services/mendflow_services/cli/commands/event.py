"""Send an event to a task. One that comes before its step waits is kept for it."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    console.add_task_arguments(parser)
    parser.add_argument("name", help="the name of the event, or the path of the step that waits")
    parser.add_argument("--data", default="null", metavar="JSON")


def main(args: argparse.Namespace) -> int:
    data = console.json_argument("--data", args.data)
    done = with_client(lambda client: client.event(args.workflow, args.id, args.name, data))
    return console.print_done(args, done)
