"""A platform's runs played back here, and what to say when one comes out otherwise."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mendflow.diagnosis import diagnose, trace_of
from mendflow.engine.ports import Runtime
from mendflow.engine.state import RunState
from mendflow.formats.platforms import Conversion
from mendflow.formats.platforms.opening import Opened
from mendflow.formats.platforms.playback import is_run_of, node_of, play_back
from mendflow.model.base import BadInputError
from mendflow.model.events import Event
from mendflow.model.identity import step_id
from mendflow.model.messages import Task
from mendflow.model.problems import listed
from mendflow.model.repair import RepairReport
from mendflow.model.trace import Trace
from mendflow.model.values import same_json
from mendflow.repair import RecordedCase
from mendflow_services.cli import console


class Replay(NamedTuple):
    log: list[Event]
    trace: Trace


@dataclass
class Played:
    cases: list[RecordedCase] = field(default_factory=list)
    other_tasks: list[Task] = field(default_factory=list)
    """The cases for which no run is on record."""
    unreproduced: list[tuple[str, Trace]] = field(default_factory=list)
    """Runs that failed on the platform, and do not here."""


async def played_back(
    runs: list[tuple[str, Trace]], opened: Opened, runtime: Runtime, tasks: list[Task]
) -> Played:
    """A case with the inputs of a run says what that run should have given."""
    played, recorded = Played(), set()
    for title, trace in runs:
        assert opened.imported is not None
        log = await play_back(trace, opened.imported, opened.workflow, runtime)
        state = RunState.of(log)
        task = state.admitted.task
        twins = [one for one in tasks if same_json(runtime.secrets.mask(one.inputs), task.inputs)]
        recorded |= {one.id for one in twins}
        expected = {name: value for one in twins for name, value in (one.expected or {}).items()}
        failure = state.finished.failure if state.finished else None
        node = opened.imported.conversion.node_of_step.get(
            step_id((failure and failure.step) or "")
        )
        if trace.status == "failed" and not failure and not expected:
            played.unreproduced.append((title, trace))
        elif trace.status != "failed" and node and node.fidelity == "unsupported":
            console.say(console.printable(f"skipped {title}: it reaches {node.node}: {node.why}"))
        else:
            inputs = twins[0].inputs if twins else task.inputs
            texts = {name: text for one in twins for name, text in one.expected_text.items()}
            given = {"inputs": inputs, "expected": expected or None, "expected_text": texts}
            task = task.model_copy(update=given)
            played.cases.append(RecordedCase(task, [log]))
    played.other_tasks = [task for task in tasks if task.id not in recorded]
    return played


def with_caveats(report: RepairReport, played: Played, missed: list[str]) -> RepairReport:
    """A failure that was never seen here has not been shown to be repaired."""
    changes: dict[str, object] = {}
    reason = report.reason
    if missed and report.verdict in ("unproven", "unrepaired"):
        reason += f"; trials could tell more with {listed(missed, 'and', 4)}"
    if played.unreproduced:
        title, trace = played.unreproduced[0]
        said = f" ({trace.error.message[:200]})" if trace.error else ""
        caveat = (
            f"{len(played.unreproduced)} of the logged failures did not recur here, such as "
            f"{title}{said}: the file was changed since, or a node works otherwise in mendflow"
        )
        reason = caveat if report.verdict == "healthy" else f"{reason}; {caveat}"
        changes["verdict"] = {"healthy": "unrepaired", "verified": "partial"}.get(
            report.verdict, report.verdict
        )
        changes |= {"diagnosis": diagnose(trace)} if report.verdict == "healthy" else {}
    return report.model_copy(update=changes | {"reason": reason})


async def faithful_replays(
    traces: list[Trace], opened: Opened, runtime: Runtime
) -> list[Replay | None]:
    """For each of a platform's runs, its replay, if that ends as the run did."""
    imported = opened.imported
    assert imported is not None
    theirs = [trace for trace in traces if trace.platform == imported.platform.name]
    if theirs and not any(is_run_of(trace, imported) for trace in theirs):
        raise BadInputError(
            f"{opened.path}: it lacks the nodes that these runs name; give the file that was run"
        )
    replays: list[Replay | None] = []
    for trace in traces:
        replay = None
        if is_run_of(trace, imported):
            log = await play_back(trace, imported, opened.workflow, runtime)
            own = trace_of(log, opened.workflow).model_copy(update={"started_at": trace.started_at})
            replay = Replay(log, own) if _ends_alike(trace, own, imported.conversion) else None
        replays.append(replay)
    return replays


def _ends_alike(theirs: Trace, own: Trace, conversion: Conversion) -> bool:
    if not theirs.error or not own.error:
        return theirs.status == own.status
    here = conversion.node_of_step.get(step_id(own.error.step or ""))
    there = next(
        (node_of(n, conversion) for n in theirs.nodes if n.path == theirs.error.step), None
    )
    if here is None:
        return there is not None and bool(there.outputs)
    return here is there and here.fidelity != "unsupported"
