"""Make a version live. Promoting a repair also finishes its incident's failed runs."""

import argparse
from typing import Any

from mendflow.client import Client
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("version", type=int)
    parser.add_argument(
        "--canary",
        type=console.share_argument,
        metavar="SHARE",
        help="only for this share of new tasks, such as 0.1 or 10%%; undone if it does worse",
    )


def main(args: argparse.Namespace) -> int:
    name, version, share = args.workflow, args.version, args.canary

    async def promote(client: Client) -> int:
        before = await client.versions(name)
        live = await client.promote(name, version, canary=share)
        _warn_of_lost_changes(before, version)
        return live

    live = with_client(promote)
    if share is None:
        return console.print_live(args, name, live)
    text = (
        f"Version {version} of {name} gets {share * 100:g}% of new tasks, and version {live} the "
        f"rest. Make it live with: mendflow promote {name} {version}"
    )
    return console.print_reply(args, {"workflow": name, "version": live, "canary": version}, text)


def _warn_of_lost_changes(versions: list[dict[str, Any]], promoted: int) -> None:
    live = next(one["version"] for one in versions if one["live"])
    for one in versions:
        is_new_repair = one["origin"] == "repair" and one["standing"] == "proposed"
        if one["version"] == promoted and is_new_repair and one["parent"] != live:
            console.say(
                f"Version {promoted} repairs version {one['parent']}, so it lacks what version "
                f"{live} changed. `mendflow rollback` undoes this."
            )
