"""Write a small project that runs at once, with no key and no network."""

import argparse
import json
import shlex
from importlib.resources import files
from pathlib import Path

from mendflow.model.editor_schema import workflow_schema
from mendflow_services.cli import console
from mendflow_services.cli.new_files import write_new

# The starter's files have this suffix, so that no tool takes them for mendflow's own.
_SUFFIX = ".txt"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR")


def main(args: argparse.Namespace) -> int:
    starter = files("mendflow_services.cli") / "starter"
    texts = {
        file.name.removesuffix(_SUFFIX): file.read_text(encoding="utf-8")
        for file in starter.iterdir()
    }
    texts["workflow.schema.json"] = json.dumps(workflow_schema(), indent=2) + "\n"
    if (args.folder / "README.md").exists():
        del texts["README.md"]
    new = {args.folder / name: texts[name] for name in sorted(texts)}
    write_new(new)
    lines = [*(f"Wrote {path}" for path in new), "", "Try it:"]
    lines += [f"  cd {shlex.quote(str(args.folder))}"] if args.folder != Path() else []
    lines += [
        "  mendflow run refund.yaml --cases cases.csv",
        "  python -m pytest  # once pytest is installed beside mendflow",
    ]
    return console.print_reply(args, {"files": list(map(str, new))}, "\n".join(lines))
