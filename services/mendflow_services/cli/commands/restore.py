"""Put a backup into an empty data folder, or into the empty NATS that MENDFLOW_NATS_URL names."""

import argparse
import asyncio
from contextlib import aclosing
from pathlib import Path

from mendflow.adapters.bus.backups import Manifest, read_manifest, restore
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.formats.settings_file import load_settings
from mendflow.model.base import MendflowError
from mendflow_services.cli import console
from mendflow_services.supervisor import open_folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="from `mendflow backup`")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder for `mendflow up`")


def main(args: argparse.Namespace) -> int:
    manifest = read_manifest(args.file)
    try:
        asyncio.run(_restore(args, manifest))
    except BUS_ERRORS as error:
        raise MendflowError(
            f"NATS broke off the restore ({cause_of(error)}); run it again"
        ) from None
    counts = {"streams": len(manifest.streams), "messages": manifest.messages}
    text = (
        f"Restored {manifest.messages:,} messages. Runs that were open go on from where the backup "
        "saw them, so they make again any effect that they made after it."
    )
    return console.print_reply(args, counts, text)


async def _restore(args: argparse.Namespace, manifest: Manifest) -> None:
    settings = load_settings(data=args.data)
    if settings.nats_url and not args.data:
        async with aclosing(await Bus.connect(settings, "mendflow-restore")) as bus:
            await restore(bus, args.file, manifest, console.say)
    else:
        async with open_folder(settings.data, console.say) as bus:
            await restore(bus, args.file, manifest, console.say)
