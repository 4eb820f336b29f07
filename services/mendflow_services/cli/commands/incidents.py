"""List the incidents, or show one with its diagnosis, its repair and what to do next."""

import argparse

from mendflow.adapters.bus import healing
from mendflow.model.incidents import IncidentDetail
from mendflow_services.cli import console, incident_text
from mendflow_services.cli.remote import with_bus, with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="INCIDENT", help="show this one in full")
    parser.add_argument("--workflow", help="list only this workflow's")


def main(args: argparse.Namespace) -> int:
    if args.id is not None:
        detail = with_client(lambda client: client.incident(args.id))
        text = incident_text.in_full(IncidentDetail.model_validate(detail))
        return console.print_reply(args, detail, text)
    if args.json:
        console.print_json(with_client(lambda client: client.incidents(args.workflow)))
    else:
        print(
            incident_text.listing(with_bus(lambda bus: healing.read_incidents(bus, args.workflow)))
        )
    return 0
