"""Name the step and the cause of recorded failures. Traces given together inform one another."""

import argparse
import asyncio
from contextlib import suppress
from pathlib import Path

from mendflow.adapters.runtime import FolderLibrary, open_runtime
from mendflow.diagnosis import Profile, refine, trace_of, with_workflow
from mendflow.engine.trial import Trial, run_trial
from mendflow.formats.log_file import MARK, read_log
from mendflow.formats.settings_file import load_settings
from mendflow.formats.traces import read_traces
from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import BadInputError
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.events import Event
from mendflow.model.failures import StepError
from mendflow.model.steps import CallStep
from mendflow.model.trace import Trace
from mendflow.model.values import preview
from mendflow.model.workflow import Workflow, walk
from mendflow_services.cli import console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces",
        nargs="+",
        type=Path,
        metavar="TRACE",
        help="a run's log, or a trace from OpenTelemetry, Dify, n8n, Coze or a chat",
    )
    parser.add_argument("--workflow", type=Path, metavar="FILE", help="the workflow that was run")
    parser.add_argument("--model", metavar="NAME", help="a model to ask as well")


def main(args: argparse.Namespace) -> int:
    return asyncio.run(_diagnose_all(args))


async def _diagnose_all(args: argparse.Namespace) -> int:
    # Nothing outside is called, so no tool is loaded and no server started.
    settings = load_settings(model=args.model).model_copy(update={"tools": [], "mcp": {}})
    library = FolderLibrary.beside(args.workflow or ".")
    found = [one for path in args.traces for one in _titled(path, _read(path))]
    traces = [trace for _, trace in found]
    if args.workflow:
        traces = await _bound(traces, args.workflow, library)
    profiles: dict[tuple[str, str | None], Profile] = {}
    for trace in traces:
        profiles.setdefault((trace.platform, trace.workflow), Profile()).learn(trace)
    async with open_runtime(settings, library) as runtime:

        async def offline(trial: Trial) -> list[Event]:
            return await run_trial(trial.model_copy(update={"offline": True}), runtime)

        for (title, _), trace in zip(found, traces, strict=True):
            diagnosis = await refine(
                trace,
                run_trial=offline,
                chat=runtime.chat,
                model=settings.model,
                profile=profiles[trace.platform, trace.workflow],
                others=traces,
            )

            console.print_reply(args, diagnosis, _described(title, diagnosis))
    return 0


def _titled(path: Path, traces: list[Trace]) -> list[tuple[str, Trace]]:
    if len(traces) == 1:
        return [(str(path), traces[0])]
    return [(f"{path} ({one.id or number})", one) for number, one in enumerate(traces, 1)]


def _read(path: Path) -> list[Trace]:
    with suppress(OSError), path.open("rb") as file:
        if MARK.encode() in file.read(256):
            return [trace_of(read_log(path))]
    return read_traces(path)


async def _bound(traces: list[Trace], file: Path, library: FolderLibrary) -> list[Trace]:
    workflow = read_workflow(file)
    names = {trace.workflow for trace in traces if trace.platform == "mendflow"}
    if names and workflow.name not in names:
        raise BadInputError(
            f"{file}: this is the workflow {workflow.name}, but the traces are runs of "
            f"{', '.join(sorted(map(str, names)))}; give that workflow's file"
        )
    called: dict[str, Workflow] = {}
    callers = [workflow]
    for caller in callers:
        for _, step in walk(caller.steps):
            if isinstance(step, CallStep) and step.workflow not in called:
                with suppress(StepError):
                    called[step.workflow], _ = await library.find(step.workflow, None)
                    callers.append(called[step.workflow])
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
    return "\n".join(map(console.printable, lines))
