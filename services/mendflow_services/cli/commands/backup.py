"""Copy everything that mendflow keeps in NATS into one file, while the system runs."""

import argparse
import os
from pathlib import Path

from mendflow.adapters.bus.backups import back_up
from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.model.base import BadInputError, MendflowError
from mendflow_services.cli import console
from mendflow_services.cli.new_files import check_output
from mendflow_services.cli.remote import with_bus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a new file, such as mendflow.zip")


def main(args: argparse.Namespace) -> int:
    path: Path = args.file
    check_output(path)
    if path.exists():
        raise BadInputError(f"{path}: it is there already; name a new file")
    draft = path.with_name(f".{path.name[:100]}.{os.getpid()}")
    try:
        # It holds every task's data, so it is for its owner alone.
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            manifest = with_bus(lambda bus: back_up(bus, file, console.say))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BUS_ERRORS as error:
        raise MendflowError(f"NATS broke off the backup ({cause_of(error)}); try again") from None
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}; choose another place") from None
    finally:
        draft.unlink(missing_ok=True)
    counts = {"streams": len(manifest.streams), "messages": manifest.messages}
    text = "Wrote {path}: {messages:,} messages of {streams} streams.".format(path=path, **counts)
    return console.print_reply(args, counts, text)
