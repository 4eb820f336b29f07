"""The recorded runs that `diagnose` and `repair` read: mendflow's own logs, and a platform's."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mendflow.engine.ports import Runtime
from mendflow.engine.secrets import Secrets
from mendflow.engine.state import RunState
from mendflow.formats.log_file import MARK, read_log
from mendflow.formats.platforms.imported import Imported
from mendflow.formats.platforms.opening import Opened
from mendflow.formats.platforms.playback import is_run_of
from mendflow.formats.surroundings import survey
from mendflow.formats.traces import read_traces
from mendflow.model.base import BadInputError
from mendflow.model.events import Event
from mendflow.model.identity import RunId
from mendflow.model.settings import Settings
from mendflow.model.trace import Trace
from mendflow.model.validation.outline import Outline
from mendflow.model.validation.references import ReferenceCheck
from mendflow.repair import RecordedCase
from mendflow.repair.reach import Reach
from mendflow_services.cli import console


@dataclass(frozen=True)
class RecordedRuns:
    own: list[RecordedCase]
    foreign: list[tuple[str, Trace]]
    """A platform's runs, each with a title that says where it was read."""


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (one for one in path.iterdir() if one.is_file() and not one.name.startswith("."))
    return sorted(one for one in files if not one.name.endswith(".workflow.json"))


def is_own_log(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return MARK.encode() in file.read(256)
    return False


def titled(path: Path, traces: list[Trace]) -> list[tuple[str, Trace]]:
    if len(traces) == 1:
        return [(str(path), traces[0])]
    return [(f"{path} ({one.id or number})", one) for number, one in enumerate(traces, 1)]


def read_runs(place: Path, opened: Opened) -> RecordedRuns:
    """Every run of this workflow in a folder or a file; there is at least one."""
    if not place.exists():
        raise BadInputError(f"{place}: no such folder or file; check the path")
    logs, foreign = [], []
    for path in _files_at(place):
        if is_own_log(path) or (path.suffix == ".jsonl" and not opened.imported):
            logs.append(read_log(path))
        elif opened.imported and not path.samefile(opened.path):
            foreign += _runs_in(path, opened.imported)
    runs = RecordedRuns(_by_task(logs, opened.workflow.name), foreign)
    if not runs.own and not runs.foreign:
        fix = "write some with `mendflow run --record`"
        if opened.imported:
            fix = f"save some of its runs from {opened.imported.platform.title} there"
        raise BadInputError(f"{place}: holds no log of {opened.workflow.name}; {fix}")
    return runs


def _runs_in(path: Path, imported: Imported) -> list[tuple[str, Trace]]:
    try:
        found = titled(path, read_traces(path))
    except BadInputError as error:
        console.say(console.printable(f"skipped {error}"))
        return []
    runs = []
    for title, trace in found:
        if not is_run_of(trace, imported):
            console.say(console.printable(f"skipped {title}: it is a run of another workflow"))
        elif trace.status not in ("succeeded", "failed"):
            console.say(console.printable(f"skipped {title}: the run is {trace.status}"))
        else:
            runs.append((title, trace))
    return runs


def _by_task(logs: list[list[Event]], workflow: str) -> list[RecordedCase]:
    runs: dict[str, list[list[Event]]] = {}
    for log in logs:
        task = RunState.of(log).admitted.task
        if task.workflow == workflow:
            runs.setdefault(task.id, []).append(log)
    cases = []
    for some in runs.values():
        some.sort(key=lambda log: RunId.parse(RunState.of(log).admitted.run).number)
        last = RunState.of(some[-1])
        expected = last.expected
        task = last.admitted.task.model_copy(update={"expected": expected or None})
        cases.append(RecordedCase(task, some))
    return cases


def with_credentials(runtime: Runtime, opened: Opened) -> Runtime:
    """Those written in a platform's file serve where MENDFLOW_SECRET_* names no other."""
    if opened.foreign is None:
        return runtime
    given = {name: runtime.secrets.lookup(name) for name in runtime.secrets.names}
    return replace(runtime, secrets=Secrets({**opened.foreign.imported.credentials, **given}))


def reach_of(runtime: Runtime, opened: Opened, settings: Settings) -> Reach:
    secrets = set(ReferenceCheck(Outline(opened.workflow)).secrets)
    return Reach(runtime, secrets, survey(settings, []))
