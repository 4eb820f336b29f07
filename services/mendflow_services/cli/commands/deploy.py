"""Store a workflow file as a new version, and make that the live one."""

import argparse
from contextlib import suppress
from pathlib import Path

from mendflow.client import Client
from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import BadInputError
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)


def main(args: argparse.Namespace) -> int:
    name = read_workflow(args.file).name

    async def deploy(client: Client) -> int:
        before = {}
        with suppress(BadInputError):
            before = {one["version"]: one for one in await client.versions(name)}
        deployed = await client.deploy(args.file)
        live = written = next((one for one in before.values() if one["live"]), None)
        while written and written["parent"] and written["origin"] != "deploy":
            written = before[written["parent"]]
        if live and written and live is not written:
            await _warn_of_lost_lines(client, name, written["version"], live["version"], deployed)
        return deployed

    return console.print_live(args, name, with_client(deploy))


async def _warn_of_lost_lines(client: Client, name: str, *versions: int) -> None:
    """The versions are the last that a person wrote, the one made from it, and the new one."""
    written, made, new = [
        set(map(str.strip, (await client.source(name, one)).splitlines())) for one in versions
    ]
    if made - written - new:
        console.say(
            f"This file lacks changes that mendflow made in version {versions[1]}. See them with "
            f"`mendflow versions {name} --show {versions[1]}`; `mendflow rollback` goes back."
        )
