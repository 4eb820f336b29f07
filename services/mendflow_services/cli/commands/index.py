"""Fill a collection from a folder of documents, for `retrieve` steps to search."""

import argparse
import asyncio
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mendflow.adapters.retrieval import DEFAULT_MODEL, build_collection
from mendflow.adapters.runtime import local_collections
from mendflow.formats.settings_file import load_settings
from mendflow.model.base import BadInputError
from mendflow.model.steps import Name
from mendflow_services.cli import console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="what a step calls it in `from`")
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--embeddings", nargs="?", const=DEFAULT_MODEL, metavar="MODEL", help="for hybrid search"
    )
    parser.add_argument(
        "--publish", action="store_true", help="give it to every executor of the running system"
    )


def main(args: argparse.Namespace) -> int:
    try:
        TypeAdapter(Name).validate_python(args.name)
    except ValidationError:
        raise BadInputError(f"{args.name!r}: use lower-case letters, digits, `_` and `-`") from None
    settings = load_settings()
    data = build_collection(args.folder, embeddings=args.embeddings, progress=console.say)
    local = local_collections(settings)
    if args.publish:
        from mendflow.adapters.bus.shared_stores import BusCollections
        from mendflow_services.cli.remote import with_bus

        with_bus(lambda bus: BusCollections(bus, local).write(args.name, data))
    else:
        asyncio.run(local.write(args.name, data))
    where = "on the bus" if args.publish else f"in {settings.data}"
    stored = {"collection": args.name, "bytes": len(data)}
    return console.print_reply(args, stored, f"The collection {args.name} is stored {where}.")
