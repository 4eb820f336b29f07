"""List a workflow's versions."""

import argparse
from datetime import datetime

from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")


def main(args: argparse.Namespace) -> int:
    versions = with_client(lambda client: client.versions(args.workflow))
    if args.json:
        console.print_json(versions)
        return 0
    rows = [
        (
            one["version"],
            "live" if one["live"] else "",
            f"{datetime.fromtimestamp(one['at']):%Y-%m-%d %H:%M:%S}",
            f"repair of {one['parent']}" if one["origin"] == "repair" else "deployed",
            one["incident"],
        )
        for one in versions
    ]
    console.print_table(("version", "", "stored", "origin", "incident"), rows)
    return 0
