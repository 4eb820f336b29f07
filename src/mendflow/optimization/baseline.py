"""The report card of a workflow as it stands: what its file says, beside what its runs show."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mendflow.model.report_card import (
    FailureExample,
    Graphs,
    ModelUse,
    Online,
    RealizedGraph,
    ReportCard,
    Representation,
    ToolUse,
    TraceStatistics,
    Verifier,
    WrittenGraph,
)
from mendflow.model.steps import AgentStep, ApprovalStep, ChatStep, ToolStep
from mendflow.model.values import as_text
from mendflow.model.workflow import Workflow, walk
from mendflow.optimization.graphs import Outline

_MAY_CHANGE = {
    "off": "only a new deployment",
    "propose": "a repair after a failure, once a person promotes it",
    "auto": "a repair after a failure, as soon as it is verified",
}


@dataclass(frozen=True)
class Recorded:
    """What the ended runs of one version add up to."""

    online: Online
    graph: RealizedGraph
    trace: TraceStatistics
    models: list[ModelUse]
    tools: list[ToolUse]
    refusals: Mapping[tuple[str | None, str], int]
    """By step and by the type of the error."""
    failures: list[FailureExample]


def baseline_card(workflow: Workflow, version: int | None, recorded: Recorded) -> ReportCard:
    kinds = Counter(str(step.kind) for _, step in walk(workflow.steps))
    written = WrittenGraph.model_validate(Outline(workflow).written()._asdict())
    return ReportCard(
        workflow=workflow.name,
        version=version,
        representation=Representation(
            steps=kinds, heal=workflow.heal, may_change=_MAY_CHANGE[workflow.heal]
        ),
        models=_models(workflow, recorded.models),
        tools=_tools(workflow, recorded.tools),
        verifiers=list(_verifiers(workflow, recorded.refusals)),
        online=recorded.online,
        trace=recorded.trace,
        graph=Graphs(written=written, realized=recorded.graph),
        failures=recorded.failures,
    )


def _models(workflow: Workflow, used: list[ModelUse]) -> list[ModelUse]:
    """Those that were asked, then those of steps that have asked none yet."""
    steps = {name: step for name, step in walk(workflow.steps) if isinstance(step, ChatStep)}
    params = {name: step.params for name, step in steps.items() if isinstance(step.params, dict)}
    asked = {one.step for one in used}
    unused = [ModelUse(step=name, model=steps[name].model) for name in steps if name not in asked]
    return [one.model_copy(update={"decoding": params.get(one.step, {})}) for one in used + unused]


def _tools(workflow: Workflow, used: list[ToolUse]) -> list[ToolUse]:
    named: set[str] = set()
    for _, step in walk(workflow.steps):
        if isinstance(step, ToolStep | AgentStep):
            named.update([step.use] if isinstance(step, ToolStep) else step.tools)
    return used + [ToolUse(tool=name) for name in sorted(named - {one.tool for one in used})]


def _verifiers(
    workflow: Workflow, refusals: Mapping[tuple[str | None, str], int]
) -> Iterator[Verifier]:
    for name, step in walk(workflow.steps):
        if isinstance(step, ChatStep) and step.schema_ is not None:
            yield Verifier(step=name, kind="schema", refusals=refusals.get((name, "schema"), 0))
        if isinstance(step, ApprovalStep):
            yield Verifier(step=name, kind="approval", refusals=refusals.get((name, "approval"), 0))
        if step.checks:
            rules, count = list(map(as_text, step.checks)), refusals.get((name, "check"), 0)
            yield Verifier(step=name, kind="check", rules=rules, refusals=count)
    # A task's `expected` is a check at the end too.
    if (count := refusals.get((None, "check"), 0)) or workflow.checks:
        rules = list(map(as_text, workflow.checks))
        yield Verifier(step=None, kind="check", rules=rules, refusals=count)
