"""Have failed runs go on in the live version: all of an incident's, or one task's.

What they had done is reused. A write that was answered with a server's error is sent again,
under the same idempotency key.
"""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--json] INCIDENT | WORKFLOW ID"
    parser.add_argument("what", metavar="INCIDENT | WORKFLOW")
    parser.add_argument("id", nargs="?", metavar="ID", help="the task's id")


def main(args: argparse.Namespace) -> int:
    if args.id is None:
        args.id = args.what
        return console.print_done(args, with_client(lambda one: one.retry_incident(args.id)))
    return console.print_done(args, with_client(lambda one: one.retry(args.what, args.id)))
