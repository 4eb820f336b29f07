"""Write a workflow as a file for Dify, n8n or Coze, in which only the edited nodes differ."""

import argparse
import os
from pathlib import Path

from mendflow.engine.secrets import Secrets
from mendflow.formats.platforms import InexpressibleError, Refusal, UnconvertibleError
from mendflow.formats.platforms.exporting import export
from mendflow.formats.platforms.table import PLATFORMS
from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import BadInputError, Json
from mendflow_services.cli import console
from mendflow_services.cli.new_files import check_output, write_output


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a workflow, best one that `import` wrote")
    parser.add_argument(
        "--to",
        type=str.lower,
        choices=[one.name for one in PLATFORMS],
        help="the platform (default: the one that it came from)",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", required=True)


def main(args: argparse.Namespace) -> int:
    check_output(args.output, args.file)
    workflow = read_workflow(args.file)
    name = args.to or (workflow.origin or {}).get("platform")
    platform = next((one for one in PLATFORMS if one.name == name), None)
    if platform is None:
        raise BadInputError(f"{args.file}: it came from no platform; name one with --to")
    secrets = Secrets.from_environment(os.environ)
    try:
        text, left = export(
            workflow, args.file, platform, {name: secrets.lookup(name) for name in secrets.names}
        )
    except UnconvertibleError as error:
        raise BadInputError(f"{args.file}: origin: {error}") from None
    except InexpressibleError as error:
        if args.json:
            console.print_json(_as_json(error.refusals, refused=True))
        heading = f"{args.file}: nothing was written, since {platform.title} cannot express this:"
        fix = "Undo that, or say it in a `python` or `javascript` step; or run it with mendflow."
        raise BadInputError("\n".join([heading, *_as_lines(error.refusals), fix])) from None
    write_output(args.output, text)
    lines = [f"Wrote {args.output}; import it in {platform.title}."]
    lines += ["Not carried over:", *_as_lines(left)] if left else []
    return console.print_reply(args, _as_json(left, refused=False), "\n".join(lines))


def _as_json(refusals: list[Refusal], *, refused: bool) -> list[Json]:
    return [{"place": one.place, "why": one.why, "refused": refused} for one in refusals]


def _as_lines(refusals: list[Refusal]) -> list[str]:
    return [console.printable(f"  {one.place}: {one.why}") for one in refusals]
