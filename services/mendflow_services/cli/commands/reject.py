"""Turn a proposed version down. It is never promoted again, unless by a person."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("version", type=int)


def main(args: argparse.Namespace) -> int:
    done = with_client(lambda client: client.reject_version(args.workflow, args.version))
    return console.print_reply(args, {"ok": True, "message": done}, done)
