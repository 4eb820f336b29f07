"""List the messages that a service gave up on; or have some handled again, or drop them."""

import argparse
from functools import partial

from mendflow.adapters.bus import dead_letters
from mendflow.adapters.bus.connection import Bus
from mendflow.model.base import BadInputError, MendflowError
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_bus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("numbers", nargs="*", default=[], type=int, metavar="N", help="only these")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--replay", action="store_true", help="hand them to their service again")
    action.add_argument("--drop", action="store_true", help="delete those that are named")


def main(args: argparse.Namespace) -> int:
    if args.drop and not args.numbers:
        raise BadInputError("name the ones to drop; `mendflow dead` lists them")
    return with_bus(partial(_act, args))


async def _act(args: argparse.Namespace, bus: Bus) -> int:
    letters = await dead_letters.read_dead_letters(bus)
    if unknown := [number for number in args.numbers if number not in letters]:
        raise BadInputError(f"there is no dead letter {unknown[0]}; `mendflow dead` lists them")
    rows = []
    for number in dict.fromkeys(args.numbers) or letters:
        letter, outcome = letters[number], "kept"
        try:
            if args.replay:
                await dead_letters.replay(bus, number, letter)
                outcome = "handled"
            elif args.drop:
                await dead_letters.drop(bus, number)
                outcome = "dropped"
        except MendflowError as error:
            letter = letter.model_copy(update={"error": str(error)})
        shown = letter.model_dump(include={"service", "subject", "error", "body"})
        rows.append({"number": number, "outcome": outcome, **shown})
    if args.json or not rows:
        console.print_reply(args, rows, "There are no dead letters.")
    else:
        columns = ("number", "outcome", "service", "subject", "error")
        console.print_table(columns, ([str(row[name])[:120] for name in columns] for row in rows))
    return int(args.replay and any(row["outcome"] == "kept" for row in rows))
