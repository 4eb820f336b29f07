"""Record a run once, and replay it in tests with no broker, key, secret, tool or network."""

import json
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import unified_diff
from itertools import islice
from pathlib import Path
from typing import Any

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.sealing import unseal
from mendflow.engine.secrets import StandIns
from mendflow.engine.state import Execution, RunState
from mendflow.engine.trial import Trial, run_trial
from mendflow.formats.log_file import read_log, write_log
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import read_workflow
from mendflow.local import block_on, new_task, result_of, run_file
from mendflow.model.base import BadInputError
from mendflow.model.events import Event, RunFinished
from mendflow.model.identity import ancestors, step_id
from mendflow.model.messages import Result
from mendflow.model.problems import did_you_mean
from mendflow.model.values import same_json
from mendflow.model.workflow import walk

__all__ = ["Replay", "assert_fixed", "record", "replay"]

_ASK_NOTHING = frozenset({"set", "switch", "map", "loop", "call", "agent"})
_DIFF_LINES = 60


@dataclass(frozen=True)
class Replay:
    """How a replay went. Steps are named by path, such as `orders[3].review`."""

    result: Result
    steps: dict[str, Any]
    """The value of each step that has one."""
    requests: dict[str, Any]
    """The fields of each step that started, with their expressions evaluated."""

    @property
    def outputs(self) -> dict[str, Any]:
        """Fails the test, with the run's error, unless the run succeeded."""
        __tracebackhide__ = True
        _require_success(self.result)
        return self.result.outputs or {}


def record(
    file: str | Path,
    inputs: Mapping[str, Any] | None = None,
    *,
    to: str | Path,
    tools: Iterable[Callable[..., Any]] = (),
    library: str | Path | None = None,
) -> Result:
    """Run a workflow for real, effects included, and write its log to the file `to`."""
    log = run_file(file, inputs, None, tools, library)
    write_log(Path(to), log)
    return result_of(log)


def replay(
    file: str | Path,
    recording: str | Path | None = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    stubs: Mapping[str, Any] | None = None,
    library: str | Path | None = None,
) -> Replay:
    """Run a workflow with every answer taken from `stubs` or else the recording.

    `inputs` replace recorded ones. A request that has no answer fails the test.
    """
    __tracebackhide__ = True
    playback = _play(file, recording, inputs, stubs or {}, library)
    playback.refuse(playback.unanswered)
    return playback.summary()


def assert_fixed(
    file: str | Path,
    recording: str | Path,
    *,
    stubs: Mapping[str, Any] | None = None,
    library: str | Path | None = None,
) -> Replay:
    """Fail the test unless the workflow now gets past what ended a recorded run.

    That run never made the calls that follow, so those without a stub only cause a warning.
    """
    __tracebackhide__ = True
    playback = _play(file, recording, None, stubs or {}, library)
    playback.refuse([one for one in playback.unanswered if playback.had_answer(one.path)])
    _require_success(playback.finished.result)
    if playback.leaves_failure_open():
        playback.refuse(playback.unanswered, "It cannot be told whether the failure is fixed.\n")
    if paths := [one.path for one in playback.unanswered]:
        shown = ", ".join(paths[:10])
        warnings.warn(f"not tested, for lack of a stub: {shown}, and what reads them", stacklevel=2)
    return playback.summary()


class _Playback:
    def __init__(self, recorded: RunState | None, log: list[Event]) -> None:
        state = RunState.of(log)
        assert isinstance(log[-1], RunFinished)
        self.finished = log[-1]
        self.executions = state.executions
        self.unanswered = [
            one
            for one in state.executions.values()
            if one.status in ("held", "unknown") and one.attempts and one.kind not in _ASK_NOTHING
        ]
        self._before = recorded.executions if recorded else {}
        self._failure = recorded.finished.failure if recorded and recorded.finished else None

    def summary(self) -> Replay:
        return Replay(
            self.finished.result,
            {path: one.value for path, one in self.executions.items() if one.has_value},
            {path: one.request for path, one in self.executions.items() if one.attempts},
        )

    def had_answer(self, path: str) -> bool:
        return path in self._before and self._before[path].status == "succeeded"

    def leaves_failure_open(self) -> bool:
        """Whether what failed then was not reached now, for lack of an answer."""
        failure = self._failure
        if failure is None or failure.step is None:
            # A check or an output failed, or the time ran out, which only a whole run disproves.
            place = failure.details.get("place") if failure else None
            if place and place[0] == "outputs":
                return place[1] not in (self.finished.result.outputs or {})
            return not place or bool(self.finished.undecided)
        path = next(
            (p for p in (failure.step, *ancestors(failure.step)) if p in self.executions), ""
        )
        now, then = self.executions.get(path), self._before.get(path)
        if now is None or now.status not in ("held", "unknown"):
            return False
        asks_anew = not (then and then.attempts and same_json(now.request, then.request))
        return not (now in self.unanswered and asks_anew)

    def refuse(self, unanswered: list[Execution], heading: str = "") -> None:
        __tracebackhide__ = True
        if unanswered:
            first, more = unanswered[0], len(unanswered) - 1
            raise AssertionError(
                f"{heading}The step {first.path} has no answer on record for this request:\n"
                f"{_difference(self._before.get(first.path), first)}\n"
                f"Record the run again, or give its value: stubs={{{first.path!r}: …}}."
                + (f" {more:,} more step(s) have none." if more else "")
            )


def _play(
    file: str | Path,
    recording: str | Path | None,
    inputs: Mapping[str, Any] | None,
    stubs: Mapping[str, Any],
    library: str | Path | None,
) -> _Playback:
    workflow, log = read_workflow(file), read_log(recording) if recording else []
    secrets = StandIns(one.secret for event in log for one in event.redactions)
    if log:
        state = RunState.of(unseal(event, secrets) for event in log)
        old = state.admitted.task
        expected = None if inputs else state.expected
        task = new_task(workflow, {**old.inputs, **(inputs or {})}, expected)
        task = task.model_copy(update={"expected_text": old.expected_text, "budget": old.budget})
    else:
        task = new_task(workflow, inputs or {})
    logs = [log] if log else []
    trial = Trial(workflow=workflow, task=task, logs=logs, overrides=dict(stubs), offline=True)

    async def main() -> list[Event]:
        settings = load_settings().model_copy(update={"tools": [], "mcp": {}})
        async with open_runtime(settings, FolderLibrary.beside(file, library)) as runtime:
            return await run_trial(trial, replace(runtime, secrets=secrets))

    playback = _Playback(RunState.of(log) if log else None, block_on(main()))
    known = {*dict(walk(workflow.steps)), *map(step_id, playback.executions)}
    for name in stubs:
        if step_id(name) not in known:
            fix = did_you_mean(name, known, "name a step by its id or its path")
            raise BadInputError(f"stubs: {file} has no step {name!r}; {fix}")
    return playback


def _require_success(result: Result) -> None:
    __tracebackhide__ = True
    if error := result.error:
        where = f" at {error.step}" if error.step else ""
        raise AssertionError(f"{result.workflow} fails{where} ({error.type}): {error.message}")


def _difference(recorded: Execution | None, asked: Execution) -> str:
    old = _lines(recorded.request) if recorded and recorded.attempts else []
    new = _lines(asked.request)
    changes = list(islice(unified_diff(old, new, "recorded", "now", lineterm=""), _DIFF_LINES))
    return "\n".join(changes or new[:_DIFF_LINES])


def _lines(request: object) -> list[str]:
    text = json.dumps(request, indent=2, ensure_ascii=False, sort_keys=True)
    # A prompt is compared line by line.
    return text.replace("\\n", "\\n\n").splitlines()
