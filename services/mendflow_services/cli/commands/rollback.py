"""Go back to the version that was live before this one."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")


def main(args: argparse.Namespace) -> int:
    live = with_client(lambda client: client.rollback(args.workflow))
    return console.print_live(args, args.workflow, live)
