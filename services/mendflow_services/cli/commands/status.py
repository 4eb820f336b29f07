"""List the live services, and say what any queued runs are waiting for."""

import argparse

from mendflow.client import Client
from mendflow.model.base import Json
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no arguments."""


def main(args: argparse.Namespace) -> int:
    status = with_client(Client.status)
    if args.json:
        console.print_json(status)
        return 0
    rows = [(one["service"], one["id"], one["pid"], _note(one)) for one in status["services"]]
    console.print_table(("service", "id", "pid", ""), rows)
    if "running" not in status:
        print("\nNo planner is assigning runs; start one with `mendflow serve planner`.")
        return 0
    print(f"\n{status['running']:,} running, {status['parked']:,} parked")
    for one in status["waiting"]:
        print(console.printable(f"{one['runs']:,} of {one['workflow']} waiting: {one['reason']}"))
    return 0


def _note(service: dict[str, Json]) -> str:
    if "slots" in service:
        return " ".join([f"{service['runs']}/{service['slots']} slots", *service["capabilities"]])
    return "assigns runs" if service.get("leads") else ""
