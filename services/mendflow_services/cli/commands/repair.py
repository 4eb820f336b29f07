"""Find a patch for a workflow's failing cases, and verify it by trials that perform no effect."""

import argparse
import asyncio
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.callees import called_by
from mendflow.engine.trial import run_trial
from mendflow.formats.cases import read_cases
from mendflow.formats.patching import diff_of, patch_text
from mendflow.formats.platforms.opening import Opened, open_workflow, patched_file
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import parse_workflow, read_source
from mendflow.local import run_task, task_for
from mendflow.model.base import BadInputError
from mendflow.model.messages import Task
from mendflow.model.patch import Edit, Patch
from mendflow.model.repair import RepairBudget, RepairReport
from mendflow.model.steps import CallStep
from mendflow.repair import RecordedCase, repair
from mendflow.repair.sites import placed_steps
from mendflow_services.cli import console
from mendflow_services.cli.new_files import check_output, write_output
from mendflow_services.cli.played_runs import played_back, with_caveats
from mendflow_services.cli.recorded_runs import RecordedRuns, reach_of, read_runs, with_credentials


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a workflow, or a file from Dify, n8n or Coze")
    parser.add_argument("--cases", type=Path, metavar="FILE", help="JSON Lines or CSV")
    parser.add_argument(
        "--traces", type=Path, metavar="DIR", help="logs of its runs, mendflow's or its platform's"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="for the patched file")
    parser.add_argument(
        "--allow-effects", action="store_true", help="first run each case for real, once"
    )
    parser.add_argument("--library", metavar="DIR", help="where `call` also finds workflows")
    console.add_tools_flag(parser)
    parser.add_argument("--model", help="a model that proposes patches too")
    parser.add_argument("--previous", type=Path, metavar="FILE", help="the last good version")
    parser.add_argument(
        "--seconds",
        type=console.seconds_argument,
        default=60,
        metavar="N",
        help="how long to search (default: 60)",
    )


def main(args: argparse.Namespace) -> int:
    opened = open_workflow(args.file)
    workflow = opened.workflow
    _check_flags(args)
    given = read_cases(args.cases, workflow) if args.cases else []
    tasks = [task_for(workflow, case) for case in given]
    runs = read_runs(args.traces, opened) if args.traces else RecordedRuns([], [])
    library = FolderLibrary.beside(args.file, args.library)
    # What tools print must not get into the report.
    with redirect_stdout(sys.stderr):
        report = asyncio.run(_repair(args, opened, tasks, runs, library))
    report = report.model_copy(update={"diagnosis": opened.told(report.diagnosis)})
    diff = None
    if report.patch:
        callee = library.path_of(report.workflow) if report.workflow != workflow.name else None
        path = callee or args.file
        if opened.foreign and not callee:
            after, diff = patched_file(opened.foreign, report.patch)
        else:
            before = read_source(path)
            after = patch_text(before, report.patch)
            diff = diff_of(before, after, str(path))
        if args.output:
            _write(args, path, after)
    data = report.model_dump(mode="json", exclude={"learned"}) | {"diff": diff}
    console.print_reply(args, data, _describe(report, diff, args))
    return 0 if report.verdict in ("healthy", "verified") else 1


def _check_flags(args: argparse.Namespace) -> None:
    if not args.cases and not args.traces:
        raise BadInputError("there is nothing to go by; give --cases FILE or --traces DIR")
    # Found out now, and not after the cases have had their effects.
    if args.output:
        check_output(args.output, *filter(None, (args.cases, args.traces)))


async def _repair(
    args: argparse.Namespace,
    opened: Opened,
    tasks: list[Task],
    runs: RecordedRuns,
    library: FolderLibrary,
) -> RepairReport:
    settings, workflow = load_settings(tools=args.tools, model=args.model), opened.workflow
    previous = open_workflow(args.previous).workflow if args.previous else None
    async with open_runtime(settings, library) as bare:
        runtime = with_credentials(bare, opened)
        reach = reach_of(runtime, opened, settings)
        played = await played_back(runs.foreign, opened, reach.runtime, tasks)
        cases = [*runs.own, *played.cases]
        for number, task in enumerate(played.other_tasks, 1):
            if args.allow_effects:
                console.say(f"running case {number} of {len(played.other_tasks)} for real")
            logs = [await run_task(workflow, task, runtime)] if args.allow_effects else []
            cases.append(RecordedCase(task, logs))
        report = await repair(
            workflow,
            cases,
            reach.run_trial if runs.foreign else partial(run_trial, runtime=runtime),
            previous=previous,
            # A platform's file has no place for a patch to a workflow that it calls.
            called={} if opened.foreign else await called_by(workflow, library),
            models=settings.models,
            chat=runtime.chat,
            model=settings.model,
            budget=RepairBudget(seconds=args.seconds),
            progress=lambda message: console.say(console.printable(message)),
            round_trip=opened.foreign.imported.round_trip if opened.foreign else None,
        )
    return with_caveats(report, played, list(reach.missed))


def _write(args: argparse.Namespace, patched: Path, text: str) -> None:
    """A patched callee goes beside OUT, where OUT finds it, under a name that is free."""
    files = {args.output: text}
    if patched != args.file:
        name, source = f"{patched.stem}-repaired", read_source(args.file)
        renamed = Patch(edits=[Edit(operator="replace", target=("name",), content=name)])
        files = {args.output.with_name(name + patched.suffix): patch_text(text, renamed)}
        files[args.output] = patch_text(source, _calling(source, patched.stem, name))
    for path, content in files.items():
        write_output(path, content)
        console.say(f"wrote {path}")


def _calling(source: str, old: str, new: str) -> Patch:
    return Patch(
        edits=[
            Edit(operator="replace", target=(*placed.path, "workflow"), content=new)
            for placed in placed_steps(parse_workflow(source, "").steps)
            if isinstance(placed.step, CallStep) and placed.step.workflow == old
        ]
    )


def _advice(report: RepairReport, args: argparse.Namespace) -> list[str]:
    if report.verdict == "unproven" and args.output:
        return [f"next: read the patch; `mendflow run {args.output}` tries it with real effects"]
    if report.verdict == "unrepaired" and report.diagnosis.workflow_at_fault:
        return ["next: more cases with `expected`, --model or --previous widen the search"]
    return []


def _describe(report: RepairReport, diff: str | None, args: argparse.Namespace) -> str:
    trials, usage = report.trials, report.usage
    lines = [f"{report.verdict}: {report.reason}"]
    if report.diagnosis.cause:
        where = f" at {report.diagnosis.step}" if report.diagnosis.step else ""
        lines.append(f"diagnosis: {report.diagnosis.cause}{where}. {report.diagnosis.summary}")
    if report.patch and diff:
        lines += [f"patch: {report.patch.summary}", "", *diff.splitlines(), ""]
    lines += [f"for a person to decide: {reason}" for reason in report.needs_person]
    lines += _advice(report, args)
    cost = f", {usage.tokens:,} tokens" if usage.tokens else ""
    lines.append(
        f"{trials.screened:,} candidates screened; {trials.replayed:,} trials replayed "
        f"and {trials.live:,} live; {usage.seconds:.1f} s{cost}"
    )
    return console.printable_lines(lines)
