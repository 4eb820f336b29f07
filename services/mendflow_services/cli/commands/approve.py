"""Decide a waiting approval. The first decision stands."""

import argparse

from mendflow.client import Client
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    console.add_task_arguments(parser)
    parser.add_argument("path", nargs="?", help="if several wait: `review` or `orders[3].review`")
    parser.add_argument("--reject", action="store_true")
    parser.add_argument("--note", help="the workflow reads it as the `note` of the step")


def main(args: argparse.Namespace) -> int:
    decide = Client.reject if args.reject else Client.approve
    done = with_client(lambda client: decide(client, args.workflow, args.id, args.path, args.note))
    return console.print_done(args, done)
