"""Run a read-only query over the views runs, steps, spans, llm_calls and incidents."""

import argparse
import sys
from pathlib import Path

from mendflow.adapters.bus import insight
from mendflow.formats.csv_table import csv_of
from mendflow.model.base import BadInputError
from mendflow_services.cli import console
from mendflow_services.cli.new_files import check_output
from mendflow_services.cli.remote import with_bus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", help="one SELECT in DuckDB's dialect; try 'DESCRIBE runs'")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--csv", action="store_true", help="print CSV that is safe in a spreadsheet")
    form.add_argument("--parquet", type=Path, metavar="FILE", help="write the answer to this file")


def main(args: argparse.Namespace) -> int:
    if args.csv and args.json:
        raise BadInputError("--csv and --json both say what to print; give one of them")
    if args.parquet:
        return _export(args)
    table = with_bus(lambda bus: insight.table(bus, args.query))
    if table.is_behind:
        console.say("The monitor is still reading a backlog, so the latest runs are missing.")
    if args.json:
        console.print_json(table.as_objects())
    elif args.csv:
        sys.stdout.write(csv_of(table.columns, table.rows))
    else:
        console.print_table([console.printable(name) for name in table.columns], table.rows)
    return 0


def _export(args: argparse.Namespace) -> int:
    check_output(args.parquet)
    content, rows = with_bus(lambda bus: insight.parquet(bus, args.query))
    try:
        args.parquet.write_bytes(content)
    except OSError as error:
        raise BadInputError(f"{args.parquet}: {error.strerror}; name another file") from None
    written = {"file": args.parquet, "rows": rows}
    return console.print_reply(args, written, f"Wrote {rows:,} rows to {args.parquet}.")
