"""Name the step and the cause of recorded failures. Traces given together inform one another."""

import argparse
import asyncio
from pathlib import Path

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.diagnosis import Profile, refine, trace_of, with_workflow
from mendflow.engine.callees import called_by
from mendflow.engine.trial import Trial, run_trial
from mendflow.formats.log_file import read_log
from mendflow.formats.platforms.node_names import in_node_names
from mendflow.formats.platforms.opening import Opened, open_workflow
from mendflow.formats.settings_file import load_settings
from mendflow.formats.traces import read_traces
from mendflow.model.base import BadInputError
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.events import Event
from mendflow.model.trace import Trace
from mendflow.model.values import preview
from mendflow_services.cli import console
from mendflow_services.cli.played_runs import Replay, faithful_replays
from mendflow_services.cli.recorded_runs import (
    is_own_log,
    reach_of,
    titled,
    with_credentials,
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces",
        nargs="+",
        type=Path,
        metavar="TRACE",
        help="a run's log, or a trace from OpenTelemetry, Dify, n8n, Coze or a chat",
    )
    parser.add_argument(
        "--workflow",
        type=Path,
        metavar="FILE",
        help="the workflow that was run, or its platform's file",
    )
    parser.add_argument("--model", metavar="NAME", help="a model to ask as well")


def main(args: argparse.Namespace) -> int:
    return asyncio.run(_diagnose_all(args))


async def _diagnose_all(args: argparse.Namespace) -> int:
    # Nothing outside is called, so no tool is loaded and no server started.
    settings = load_settings(model=args.model).model_copy(update={"tools": [], "mcp": {}})
    library = FolderLibrary.beside(args.workflow or ".")
    found = [one for path in args.traces for one in titled(path, _read(path))]
    traces = [trace for _, trace in found]
    opened = open_workflow(args.workflow) if args.workflow else None
    if opened:
        traces = await _bound(traces, opened, library)
    async with open_runtime(settings, library) as runtime:
        replays: list[Replay | None] = [None] * len(traces)
        if opened and opened.imported:
            runtime = reach_of(with_credentials(runtime, opened), opened, settings).runtime
            replays = await faithful_replays(traces, opened, runtime)
        everything = [*traces, *(replay.trace for replay in replays if replay)]
        profiles: dict[tuple[str, str | None], Profile] = {}
        for trace in everything:
            profiles.setdefault((trace.platform, trace.workflow), Profile()).learn(trace)

        async def offline(trial: Trial) -> list[Event]:
            return await run_trial(trial.model_copy(update={"offline": True}), runtime)

        for (title, _), given, replay in zip(found, traces, replays, strict=True):
            trace = replay.trace if replay and given.status == "failed" else given
            diagnosis = await refine(
                trace,
                logs=[replay.log] if replay else [],
                run_trial=offline,
                chat=runtime.chat,
                model=settings.model,
                profile=profiles[trace.platform, trace.workflow],
                others=everything,
            )
            if opened and opened.imported and trace is not given:
                diagnosis = in_node_names(diagnosis, opened.imported.conversion)
            console.print_reply(args, diagnosis, _described(title, diagnosis))
    return 0


def _read(path: Path) -> list[Trace]:
    return [trace_of(read_log(path))] if is_own_log(path) else read_traces(path)


async def _bound(traces: list[Trace], opened: Opened, library: FolderLibrary) -> list[Trace]:
    workflow, file = opened.workflow, opened.path
    names = {trace.workflow for trace in traces if trace.platform == "mendflow"}
    if names and workflow.name not in names:
        raise BadInputError(
            f"{file}: this is the workflow {workflow.name}, but the traces are runs of "
            f"{', '.join(sorted(map(str, names)))}; give that workflow's file"
        )
    called = await called_by(workflow, library)
    return [
        with_workflow(trace, workflow, called)
        if (trace.platform, trace.workflow) == ("mendflow", workflow.name)
        else trace
        for trace in traces
    ]


def _described(title: str, diagnosis: Diagnosis) -> str:
    if diagnosis.cause is None:
        return console.printable(f"{title}: {diagnosis.summary}")
    lines = [f"{title}: {diagnosis.cause} in {diagnosis.path or diagnosis.step or 'the outputs'}"]
    for evidence in diagnosis.evidence:
        lines.append(f"  {evidence.text}")
        if evidence.assertion:
            lines.append(f"    {evidence.assertion}")
            lines.append(f"    seen: {preview(evidence.seen)}")
        if evidence.assertion and evidence.passing:
            lines.append(f"    in passing runs: {', '.join(map(preview, evidence.passing))}")
    if others := [f"{one.step or 'the outputs'} ({one.cause})" for one in diagnosis.suspects[1:3]]:
        lines.append(f"  Less likely: {', '.join(others)}")
    return console.printable_lines(lines)
