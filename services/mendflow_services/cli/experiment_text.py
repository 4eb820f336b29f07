"""An optimization's report card for a terminal or as a page, and an experiment as it goes."""

import argparse
import asyncio
from collections.abc import Iterator
from pathlib import Path

from mendflow.client import Client
from mendflow.model.experiments import ExperimentDetail
from mendflow.model.optimization import Figures, Optimization
from mendflow.model.report_card import ReportCard
from mendflow_services.cli import console
from mendflow_services.cli.new_files import check_output, write_output

_POLL_SECONDS = 0.5


def add_flags(parser: argparse.ArgumentParser, *, waits: bool = True) -> None:
    if waits:
        parser.add_argument("--wait", action="store_true", help="follow it until it ends")
    parser.add_argument("--html", type=Path, metavar="FILE", help="for the report card as a page")


def check_flags(args: argparse.Namespace) -> None:
    if args.html:
        check_output(args.html)


async def show(client: Client, experiment: str, args: argparse.Namespace) -> int:
    said = None
    while (found := ExperimentDetail(**await client.experiment(experiment))).is_open and args.wait:
        if found.message != said:
            console.say(console.printable(said := found.message))
        await asyncio.sleep(_POLL_SECONDS)
    text = console.printable(f"{found.id} is {found.status}: {found.message}")
    if found.report:
        text += f"\n\n{describe(found.report)}"
        write_page(args.html, found.report)
    elif args.html:
        console.say("it has no report card, so no page was written")
    console.print_reply(args, found, text)
    return int(found.status == "failed")


def write_page(path: Path | None, card: ReportCard) -> None:
    if path:
        from mendflow_services.monitor.dashboard.card_page import standalone

        write_output(path, standalone(card))
        console.say(f"wrote {path}")


def describe(card: ReportCard) -> str:
    assert card.optimization is not None
    return console.printable_lines(_lines(card.optimization))


def _lines(found: Optimization) -> Iterator[str]:
    yield f"{found.outcome}: {found.reason}"
    yield from (f"  {change.kind}: {change.summary}" for change in found.changes)
    if found.before and found.after:
        yield ""
        yield f"before  {_figures(found.before)}"
        yield from [f"after   {_figures(found.after)}"] if found.changes else []
    if found.diff:
        yield from ("", *found.diff.splitlines())
    spent = found.offline
    usd = "" if spent.usd is None else f", ${spent.usd:.4f}"
    yield ""
    yield (
        f"{spent.candidates} candidates, {spent.dropped_early} "
        f"dropped; {spent.model_calls:,} model "
        f"calls made and {spent.replayed_calls:,} replayed; {spent.seconds:.0f} s{usd}"
    )
    yield from (f"note: {note}" for note in found.notes)


def _figures(figures: Figures) -> str:
    quality, usd = figures.quality, f", ${figures.usd.mean:.6f}" if figures.usd else ""
    return (
        f"quality {quality.mean:.1%} ({quality.low:.0%} to {quality.high:.0%}), "
        f"{figures.tokens.mean:,.0f} tokens{usd}, {figures.seconds.mean:.2f} s a run"
    )
