"""Report every problem in workflow files, each with its line, its cause and a fix."""

import argparse
import json
from pathlib import Path

from mendflow.formats.settings_file import load_settings
from mendflow.formats.surroundings import survey
from mendflow.formats.workflow_file import check_workflow, read_source
from mendflow.model.base import BadInputError
from mendflow.model.problems import Problem, errors_among
from mendflow.model.settings import Settings
from mendflow_services.cli import console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--library", type=Path, metavar="DIR", help="where `call` also looks")
    console.add_tools_flag(parser)


def main(args: argparse.Namespace) -> int:
    if args.library and not args.library.is_dir():
        raise BadInputError(f"{args.library}: there is no such folder; correct --library")
    settings = load_settings(tools=args.tools)
    reports = [(file, _problems_in(file, settings, args.library)) for file in args.files]
    if args.json:
        listing = [
            {"file": file, "problems": [problem.model_dump() for problem in problems]}
            for file, problems in reports
        ]
        print(json.dumps(listing, ensure_ascii=False))
    else:
        for file, problems in reports:
            for problem in problems:
                print(problem.shown_in(file))
            print(f"{file}: {_summary(problems)}")
    return 2 if any(errors_among(problems) for _, problems in reports) else 0


def _problems_in(file: str, settings: Settings, library: Path | None) -> list[Problem]:
    try:
        text = read_source(file)
    except BadInputError as refusal:
        message = str(refusal).removeprefix(file).lstrip(": ")
        return [Problem(severity="error", place="file", message=message)]
    folders = [Path(file).parent, *([library] if library else [])]
    return check_workflow(text, file, survey(settings, folders))


def _summary(problems: list[Problem]) -> str:
    errors = len(errors_among(problems))
    counts = {"error": errors, "warning": len(problems) - errors}
    parts = [f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
    return ", ".join(parts if errors else ["valid", *parts])
