"""What the commands share: reading JSON arguments, and printing."""

import argparse
import json
import math
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from mendflow.model.base import BadInputError, Json
from mendflow.model.messages import Result
from mendflow.model.values import as_text


def json_argument(flag: str, text: str) -> Json:
    try:
        return from_json(text.encode(errors="replace"), allow_inf_nan=False)
    except ValueError as error:
        raise BadInputError(
            f'{flag}: not valid JSON: {error}; write it like \'{{"name": "value"}}\''
        ) from None


def object_argument(flag: str, text: str) -> dict[str, Json]:
    value = json_argument(flag, text)
    if not isinstance(value, dict):
        raise BadInputError(f'{flag}: must be a JSON object, like \'{{"name": "value"}}\'')
    return value


def share_argument(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise argparse.ArgumentTypeError("give a share between 0 and 1, such as 0.1 or 10%")
    return share


def seconds_argument(text: str) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    raise argparse.ArgumentTypeError("must be a number above 0")


def add_tools_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tools", action="append", type=Path, metavar="FILE", help="a Python file of tools"
    )


def add_task_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("id", help="the task's id")


def say(text: str) -> None:
    """Progress goes to standard error, which leaves standard output to the answer."""
    print(text, file=sys.stderr, flush=True)


def print_json(value: BaseModel | Json) -> None:
    print(to_json(value, inf_nan_mode="null").decode(), flush=True)


def print_reply(args: argparse.Namespace, data: Json, text: str) -> int:
    if args.json:
        print_json(data)
    else:
        print(text)
    return 0


def print_table(header: Sequence[str], rows: Iterable[Sequence[Json]]) -> None:
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: Json) -> str:
    return "" if value is None else printable(as_text(value))


def printable(text: str) -> str:
    """Text from a user or a model must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"


def describe(result: Result) -> str:
    usage = result.usage
    facts = [f"{usage.seconds:.2f} s"] if result.run else []
    if usage.tokens:
        price = "cost unknown" if usage.usd is None else f"${usage.usd:.6f}"
        facts += [f"{usage.tokens:,} tokens", price]
    if result.healed_from:
        went = "healed" if result.status == "succeeded" else "continued"
        facts.append(f"{went} on version {result.version}")
    lines = [f"{result.status} ({', '.join(facts)})" if facts else result.status]
    if error := result.error:
        where = f"step {error.step}: " if error.step else ""
        lines += [f"  {where}{error.type}: {error.message}"]
    if result.may_heal:
        lines.append("  A repair may still finish it; see `mendflow incidents`.")
    if result.outputs:
        lines.append(json.dumps(result.outputs, indent=2, ensure_ascii=False))
    return "\n".join(printable(line) for text in lines for line in text.split("\n"))


def print_result(args: argparse.Namespace, result: Result) -> int:
    print_reply(args, result, describe(result))
    return {"succeeded": 0, "rejected": 2}.get(result.status, 1)


def print_live(args: argparse.Namespace, workflow: str, version: int) -> int:
    live = {"workflow": workflow, "version": version}
    return print_reply(args, live, f"Version {version} of {workflow} is live.")


def print_done(args: argparse.Namespace, message: str) -> int:
    return print_reply(args, {"ok": True, "message": message}, f"{args.id}: {printable(message)}")
