"""List a workflow's versions."""

import argparse

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("--show", type=int, metavar="VERSION", help="print that version's file")


def main(args: argparse.Namespace) -> int:
    if args.show is not None:
        source = with_client(lambda client: client.source(args.workflow, args.show))
        return console.print_reply(args, {"source": source}, source.removesuffix("\n"))
    versions = with_client(lambda client: client.versions(args.workflow))
    if args.json:
        console.print_json(versions)
        return 0
    rows = [
        (
            one["version"],
            "live" if one["live"] else _standing(one["standing"], one["origin"]),
            console.moment(one["at"]),
            "deployed" if one["origin"] == "deploy" else f"{one['origin']} of {one['parent']}",
            one["incident"],
        )
        for one in versions
    ]
    console.print_table(("version", "", "stored", "origin", "incident"), rows)
    return 0


def _standing(standing: str, origin: str) -> str:
    is_plain = standing == "promoted" or (standing, origin) == ("proposed", "edit")
    return "" if is_plain else standing
