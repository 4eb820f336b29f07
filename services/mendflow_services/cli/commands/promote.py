"""Make a version live. Promoting a repair also finishes its incident's failed runs."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("version", type=int)


def main(args: argparse.Namespace) -> int:
    live = with_client(lambda client: client.promote(args.workflow, args.version))
    return console.print_live(args, args.workflow, live)
