"""Store a workflow file as a new version, and make that the live one."""

import argparse
from pathlib import Path

from mendflow.formats.workflow_file import read_workflow
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)


def main(args: argparse.Namespace) -> int:
    name = read_workflow(args.file).name
    return console.print_live(args, name, with_client(lambda client: client.deploy(args.file)))
