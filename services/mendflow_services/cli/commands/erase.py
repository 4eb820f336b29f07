"""Delete all that is stored about a task that has ended."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client

configure = console.add_task_arguments


def main(args: argparse.Namespace) -> int:
    with_client(lambda client: client.erase(args.workflow, args.id))
    return console.print_done(args, "it is erased")
