"""List the live services, and say what queued and parked runs are waiting for."""

import argparse

from mendflow.client import Client
from mendflow.model.base import Json
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client

_APPROVALS = """
SELECT workflow, id, path, left(ask, 80) AS ask
FROM approvals ORDER BY asked_at LIMIT 10
"""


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
    if status["parked"] and any(one["service"] == "monitor" for one in status["services"]):
        _print_approvals()
    return 0


def _print_approvals() -> None:
    if waiting := with_client(lambda client: client.sql(_APPROVALS)):
        print("\nWaiting longest for `mendflow approve WORKFLOW ID`:")
        console.print_table(list(waiting[0]), (list(one.values()) for one in waiting))


def _note(service: dict[str, Json]) -> str:
    if "slots" in service:
        return " ".join([f"{service['runs']}/{service['slots']} slots", *service["capabilities"]])
    return "assigns runs" if service.get("leads") else ""
