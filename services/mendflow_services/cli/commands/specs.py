"""Show what holds in every good run of a workflow, by its own text and by its passing runs."""

import argparse

from mendflow.model.incidents import SpecAction
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client

DONE: dict[SpecAction, str] = {
    "pin": "{id} is a check in version {version} of {workflow}, which is live. "
    "Get its file with: mendflow versions {workflow} --show {version}",
    "mute": "{id} is muted.",
    "unmute": "{id} counts again.",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--pin", metavar="ID", help="deploy a version that has it as a check")
    action.add_argument("--mute", metavar="ID", help="leave it out of diagnoses and warnings")
    action.add_argument("--unmute", metavar="ID")


def main(args: argparse.Namespace) -> int:
    action: SpecAction = next((one for one in DONE if getattr(args, one) is not None), "list")
    chosen = getattr(args, action, None)
    specs = with_client(lambda client: client.specs(args.workflow, action, chosen))
    if args.json:
        console.print_json(specs["specifications"])
    elif action in DONE:
        print(DONE[action].format(id=chosen, **specs))
    else:
        rows = [
            (
                one["id"],
                one["step"],
                one["kind"],
                "muted" if one["muted"] else one["source"],
                one["support"] or None,
                f"assert {one['predicate']}",
            )
            for one in specs["specifications"]
        ]
        console.print_table(("id", "step", "kind", "source", "runs", "assertion"), rows)
        print(f"\nLearned from {specs['runs']:,} passing run(s).")
    return 0
