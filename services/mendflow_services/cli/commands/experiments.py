"""List the experiments on deployed workflows; or show one with its report card, or stop it."""

import argparse

from mendflow.model.base import BadInputError
from mendflow.model.experiments import Experiment
from mendflow_services.cli import console, experiment_text
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", help="show this one")
    parser.add_argument("--workflow", help="list only its experiments")
    parser.add_argument("--stop", action="store_true", help="end it, and propose nothing")
    experiment_text.add_flags(parser)


def main(args: argparse.Namespace) -> int:
    if args.id and args.stop:
        stopped = with_client(lambda client: client.stop_experiment(args.id))
        return console.print_reply(args, stopped, f"{stopped['id']} is {stopped['status']}.")
    if args.id:
        experiment_text.check_flags(args)
        return with_client(lambda client: experiment_text.show(client, args.id, args))
    if args.stop or args.wait or args.html:
        raise BadInputError("name the experiment; `mendflow experiments` lists them")
    listed = with_client(lambda client: client.experiments(args.workflow))
    if args.json or not listed:
        return console.print_reply(args, listed, "None yet; start one with `mendflow experiment`.")
    rows = [
        (
            *(one.id, one.workflow, one.parent, one.cause),
            *(console.moment(one.at), one.status, one.version),
        )
        for one in map(Experiment.model_validate, listed)
    ]
    console.print_table(("id", "workflow", "on", "cause", "started", "status", "version"), rows)
    return 0
