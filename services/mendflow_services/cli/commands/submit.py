"""Send a task to the running system."""

import argparse

from mendflow.client import Client
from mendflow.model.base import MendflowError
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("--input", default="{}", metavar="JSON")
    parser.add_argument("--id", help="sending the same id again starts no second run")
    parser.add_argument("--expected", metavar="JSON", help="outputs that it must give")
    parser.add_argument("--priority", type=int, default=0, help="higher goes first")
    parser.add_argument("--version", type=int, help="instead of the live one")
    parser.add_argument("--wait", action="store_true", help="print its first Result")
    parser.add_argument("--healing", action="store_true", help="wait for a repair too")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="stop waiting then")


def main(args: argparse.Namespace) -> int:
    inputs = console.object_argument("--input", args.input)
    expected = args.expected and console.object_argument("--expected", args.expected)

    async def submit(client: Client) -> int:
        task = await client.submit(
            args.workflow,
            inputs,
            id=args.id,
            version=args.version,
            expected=expected,
            priority=args.priority,
        )
        later = f"mendflow result {args.workflow} {task}"
        if not (args.wait or args.healing):
            sent = {"id": task, "workflow": args.workflow}
            return console.print_reply(args, sent, f"Sent {task}. See its Result with: {later}")
        console.say(f"Sent {task}; waiting.")
        try:
            result = await client.wait(
                args.workflow, task, healing=args.healing, timeout=args.timeout
            )
        except TimeoutError:
            raise MendflowError(f"no Result yet; the task goes on, see `{later}`") from None
        return console.print_result(args, result)

    return with_client(submit)
