"""Begin to finish no more of an incident's runs. Those under way go on."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="INCIDENT")


def main(args: argparse.Namespace) -> int:
    return console.print_done(args, with_client(lambda client: client.stop_incident(args.id)))
