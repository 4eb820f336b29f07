"""Search by trials for a version of a workflow that is more accurate, cheaper or faster."""

import argparse
import asyncio
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.adapters.tools.files import import_file
from mendflow.engine.ports import Runtime
from mendflow.engine.trial import run_trial
from mendflow.formats.cases import read_cases
from mendflow.formats.patching import diff_of, patch_text
from mendflow.formats.platforms.opening import open_workflow
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import read_source
from mendflow.local import run_task, task_for
from mendflow.model.base import BadInputError
from mendflow.model.checkpoint import Checkpoint
from mendflow.model.optimization import SearchOptions
from mendflow.model.report_card import ReportCard
from mendflow.model.workflow import Workflow
from mendflow.optimization.lab import Save, key_of
from mendflow.optimization.optimizer import optimize, resumable
from mendflow.optimization.scoring import Metric
from mendflow.repair import RecordedCase
from mendflow_services.cli import console, experiment_text, search_flags
from mendflow_services.cli.new_files import check_output, write_output
from mendflow_services.cli.recorded_runs import read_runs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path)
    parser.add_argument("--cases", type=Path, metavar="FILE", help="JSON Lines or CSV")
    parser.add_argument("--traces", type=Path, metavar="DIR", help="logs of its runs")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="for the better version")
    experiment_text.add_flags(parser, waits=False)
    parser.add_argument(
        "--metric", metavar="FILE[:NAME]", help="a function metric(inputs, outputs, expected)"
    )
    parser.add_argument(
        "--allow-effects", action="store_true", help="first run each case for real, once"
    )
    parser.add_argument("--library", metavar="DIR", help="where `call` also finds workflows")
    console.add_tools_flag(parser)
    search_flags.add_flags(parser)


def main(args: argparse.Namespace) -> int:
    opened = open_workflow(args.file)
    if opened.foreign:
        raise BadInputError(f"{args.file}: make a workflow of it first, with `mendflow import`")
    if not args.cases and not args.traces:
        raise BadInputError("there is nothing to go by; give --cases FILE or --traces DIR")
    for path in filter(None, (args.output, args.html)):
        check_output(path, *filter(None, (args.cases, args.traces)))
    workflow = opened.workflow
    given = read_cases(args.cases, workflow) if args.cases else []
    cases = [RecordedCase(task_for(workflow, case)) for case in given]
    cases += read_runs(args.traces, opened).own if args.traces else []
    # What tools print must not get into the report.
    with redirect_stdout(sys.stderr):
        card = asyncio.run(_optimize(args, workflow, cases))
    found = card.optimization
    assert found is not None
    if found.patch:
        before = read_source(args.file)
        after = patch_text(before, found.patch)
        found = found.model_copy(update={"diff": diff_of(before, after, str(args.file))})
        card = card.model_copy(update={"optimization": found})
        if args.output:
            write_output(args.output, after)
            console.say(f"wrote {args.output}")
    experiment_text.write_page(args.html, card)
    if args.output and found.stopped == "finished":
        _checkpoint_path(args.output).unlink(missing_ok=True)
    return console.print_reply(args, card, experiment_text.describe(card))


async def _optimize(
    args: argparse.Namespace, workflow: Workflow, cases: list[RecordedCase]
) -> ReportCard:
    settings = load_settings(tools=args.tools, model=args.model)
    options = search_flags.options_of(args, SearchOptions, model=settings.model)
    metric = _metric(args.metric) if args.metric else None
    path = _checkpoint_path(args.output) if args.output else None
    checkpoint = resumable(_read(path), workflow, cases)
    if checkpoint.answers:
        console.say(f"going on from {path}; delete it to start afresh")

    async def save(current: Checkpoint) -> None:
        if path:
            write_output(path, current.model_dump_json())

    async with open_runtime(settings, FolderLibrary.beside(args.file, args.library)) as runtime:
        for number, case in enumerate(cases) if args.allow_effects else ():
            if not case.logs and key_of(case.task) not in checkpoint.real_runs:
                console.say(f"running case {number + 1} of {len(cases)} for real")
                await _run_once(workflow, case, runtime, checkpoint, save)
        return await optimize(
            workflow,
            [_with_real_run(case, checkpoint) for case in cases],
            partial(run_trial, runtime=runtime),
            options=options,
            models=settings.models,
            metric=metric,
            checkpoint=checkpoint,
            save=save,
            progress=lambda message: console.say(console.printable(message)),
        )


async def _run_once(
    workflow: Workflow, case: RecordedCase, runtime: Runtime, checkpoint: Checkpoint, save: Save
) -> None:
    """Noted before it starts, so that a resumed search repeats no effect."""
    checkpoint.real_runs[key_of(case.task)] = []
    await save(checkpoint)
    checkpoint.real_runs[key_of(case.task)] = await run_task(workflow, case.task, runtime)


def _with_real_run(case: RecordedCase, checkpoint: Checkpoint) -> RecordedCase:
    log = checkpoint.real_runs.get(key_of(case.task))
    return RecordedCase(case.task, [log]) if log and not case.logs else case


def _checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.search")


def _read(path: Path | None) -> Checkpoint | None:
    try:
        return Checkpoint.model_validate_json(path.read_bytes()) if path and path.exists() else None
    except (OSError, ValidationError):
        raise BadInputError(
            f"{path}: this is not a search that this version can go on with; delete it, "
            "or name another file with -o"
        ) from None


def _metric(argument: str) -> Metric:
    file, _, name = argument.partition(".py:")
    path = Path(f"{file}.py" if name else file)
    if not path.is_file():
        raise BadInputError(f"--metric: there is no file {path}; name a Python file")
    metric: Metric | None = getattr(import_file(path), name or "metric", None)
    if not callable(metric):
        raise BadInputError(f"{path}: define {name or 'metric'}(inputs, outputs, expected) in it")
    return metric
