"""Have the optimizer look for a better version of a deployed workflow, on its recorded runs."""

import argparse

from mendflow.client import Client
from mendflow.model.experiments import ExperimentOptions
from mendflow_services.cli import console, experiment_text, search_flags
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("--runs", type=int, metavar="N", help="the most to go by (300)")
    parser.add_argument(
        "--canary",
        type=console.share_argument,
        metavar="SHARE",
        help="give a better version this share, like 10%%",
    )
    experiment_text.add_flags(parser)
    search_flags.add_flags(parser)


def main(args: argparse.Namespace) -> int:
    options = search_flags.options_of(args, ExperimentOptions, runs=args.runs, canary=args.canary)
    experiment_text.check_flags(args)
    args.wait |= bool(args.html)

    async def start(client: Client) -> int:
        started = await client.start_experiment(args.workflow, **options.model_dump())
        return await experiment_text.show(client, started["id"], args)

    return with_client(start)
