"""A trial runs a candidate workflow against what a task's runs recorded, with no effects."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from pydantic import Field

from mendflow.engine.ports import Library, Runtime
from mendflow.engine.recording import Recording, Rehearsal
from mendflow.engine.run import admit, run_in_memory
from mendflow.engine.sealing import unseal
from mendflow.engine.state import RunState
from mendflow.model.base import Json, Record
from mendflow.model.events import Event
from mendflow.model.messages import Task
from mendflow.model.workflow import Workflow


class Trial(Record):
    workflow: Workflow
    task: Task
    logs: list[list[Event]] = Field([], description="The task's recorded runs, oldest first.")
    called: dict[str, Workflow] = Field({}, description="Candidates for called workflows.")
    overrides: dict[str, Json] = Field({}, description="Values for steps, by path or id.")
    rerun: frozenset[str] = Field(frozenset(), description="Reads to make afresh, by path or id.")
    offline: bool = Field(False, description="Make no read either.")


# Returns the trial's log. In one process it is `run_trial`; on the bus, an executor's.
TrialRunner = Callable[[Trial], Awaitable[list[Event]]]


async def run_trial(trial: Trial, runtime: Runtime) -> list[Event]:
    recording = Recording(
        RunState.of(unseal(event, runtime.secrets) for event in log) for log in trial.logs
    )
    past = Rehearsal(recording, trial.overrides, trial.rerun, trial.offline)
    runtime = replace(runtime, library=_WithCandidates(trial.called, runtime.library))
    return await run_in_memory(trial.workflow, admit(trial.task), runtime, past=past)


@dataclass(frozen=True)
class _WithCandidates:
    candidates: dict[str, Workflow]
    library: Library

    async def find(self, name: str, version: int | None) -> tuple[Workflow, int | None]:
        if name in self.candidates:
            return self.candidates[name], None
        return await self.library.find(name, version)
