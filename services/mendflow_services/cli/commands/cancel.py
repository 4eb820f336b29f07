"""Stop a task. If it has failed, no repair will finish it."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client

configure = console.add_task_arguments


def main(args: argparse.Namespace) -> int:
    done = with_client(lambda client: client.cancel(args.workflow, args.id))
    return console.print_done(args, done)
