"""Adds trials up as the monitor adds up recorded runs, so that both give one kind of card."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median, pstdev

from mendflow.model.identity import step_id, without_indexes
from mendflow.model.messages import Usage
from mendflow.model.report_card import (
    FailureExample,
    ModelUse,
    Online,
    RealizedGraph,
    ToolUse,
    TraceStatistics,
)
from mendflow.optimization.baseline import Recorded
from mendflow.optimization.memory import Call
from mendflow.optimization.runs import Run

_FAILURE_KINDS, _MESSAGE_CHARACTERS = 5, 500


def tally(runs: Sequence[Run]) -> Recorded:
    calls = [call for run in runs for call in run.calls]
    executions = [one for run in runs for one in run.state.executions.values()]
    models, tools = list(_models(calls)), list(_tools(calls))
    refusals: Counter[tuple[str | None, str]] = Counter(
        (step_id(one.path), attempt.failure.type)
        for one in executions
        for attempt in one.attempts
        if attempt.failure
    )
    refusals.update((None, "check") for run in runs if _ending(run) == (None, "check"))
    trace = TraceStatistics(
        executions=sum(bool(one.attempts) for one in executions),
        rounds=sum(one.calls for one in models),
        tool_calls=sum(one.calls for one in tools),
        tool_failures=sum(one.failures for one in tools),
        retries=sum(call.attempts - 1 for call in calls),
        fallbacks=sum(call.target > 0 for call in calls),
        handled_errors=sum(one.handled is not None for one in executions),
        editing_share=0 if runs else None,
        endings=Counter(_ending(run)[1] for run in runs),
    )
    return Recorded(_online(runs), _graph(runs), trace, models, tools, refusals, _failures(runs))


def _ending(run: Run) -> tuple[str | None, str]:
    if run.failure:
        return run.failure.step and without_indexes(run.failure.step), run.failure.type
    return None, "check" if run.wrong_outputs and run.score < 1 else "succeeded"


def _online(runs: Sequence[Run]) -> Online:
    if not runs:
        return Online()
    usage = sum((run.usage for run in runs), Usage())
    succeeded = sum(_ending(run)[1] == "succeeded" for run in runs)
    seconds = sorted(run.graph.critical_path_seconds for run in runs)
    p50, p95, p99 = (seconds[int(share * len(runs))] for share in (0.5, 0.95, 0.99))
    return Online(
        runs=len(runs),
        succeeded=succeeded,
        failed=len(runs) - succeeded,
        success_rate=succeeded / len(runs),
        tokens=usage.tokens,
        usd=usage.usd,
        usd_per_run=None if usage.usd is None else usage.usd / len(runs),
        usd_per_success=usage.usd / succeeded if succeeded and usage.usd is not None else None,
        tokens_per_success=usage.tokens / succeeded if succeeded else None,
        p50_seconds=p50,
        p95_seconds=p95,
        p99_seconds=p99,
    )


def _graph(runs: Sequence[Run]) -> RealizedGraph:
    if not runs:
        return RealizedGraph()
    graphs = [run.graph._asdict() for run in runs]
    means = {name: fmean(one[name] for one in graphs) for name in graphs[0] if name != "shape"}
    spread = pstdev(run.graph.nodes for run in runs)
    return RealizedGraph(**means, nodes_deviation=spread, shapes=len({r.graph.shape for r in runs}))


def _models(calls: Sequence[Call]) -> Iterator[ModelUse]:
    groups = defaultdict(list)
    for call in calls:
        if call.execution.kind == "llm":
            request = call.execution.request
            model = [request["model"], *request.get("fallbacks", ())][call.target]
            groups[step_id(call.execution.path), model].append(call)
    for (step, model), some in sorted(groups.items()):
        usage = sum((call.usage for call in some), Usage())
        yield ModelUse(
            step=step,
            model=model,
            calls=sum(call.attempts for call in some),
            failures=sum(map(_failed_attempts, some)),
            **usage.model_dump(exclude={"seconds"}),
        )


def _tools(calls: Sequence[Call]) -> Iterator[ToolUse]:
    groups = defaultdict(list)
    for call in calls:
        if call.execution.kind == "tool":
            groups[call.execution.request["use"]].append(call)
    for tool, some in sorted(groups.items()):
        yield ToolUse(
            tool=tool,
            calls=sum(call.attempts for call in some),
            failures=sum(map(_failed_attempts, some)),
            median_seconds=median(call.seconds for call in some),
        )


def _failed_attempts(call: Call) -> int:
    return call.attempts - (call.execution.status == "succeeded")


def _failures(runs: Sequence[Run]) -> list[FailureExample]:
    groups = defaultdict(list)
    for run in runs:
        if (ending := _ending(run))[1] != "succeeded":
            groups[ending].append(run)
    return [
        FailureExample(
            step=step,
            type=kind,
            runs=len(some),
            run=some[-1].state.admitted.run,
            message=some[-1].remark[:_MESSAGE_CHARACTERS],
        )
        for (step, kind), some in sorted(groups.items(), key=lambda one: -len(one[1]))[
            :_FAILURE_KINDS
        ]
    ]
