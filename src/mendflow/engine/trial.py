"""A trial runs a candidate workflow against what a task's runs recorded, with no effects."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from pydantic import Field, field_serializer

from mendflow.engine.allowance import Allowance, RationedChat
from mendflow.engine.kinds import Request
from mendflow.engine.ports import Library, Runtime, Tool
from mendflow.engine.recording import Question, Recording, Rehearsal, request_key
from mendflow.engine.run import admit, run_in_memory
from mendflow.engine.sealing import unseal
from mendflow.engine.secrets import Secrets
from mendflow.engine.state import Attempt, RunState
from mendflow.engine.steps.tool import find_tool
from mendflow.model.base import Json, Record
from mendflow.model.events import AttemptFailed, Event, StepSucceeded
from mendflow.model.failures import Failure, StepError
from mendflow.model.messages import Task
from mendflow.model.schemas import schema_problems, violations
from mendflow.model.workflow import Workflow


class Trial(Record):
    workflow: Workflow
    task: Task
    logs: list[list[Event]] = Field([], description="The task's recorded runs, oldest first.")
    called: dict[str, Workflow] = Field({}, description="Candidates for called workflows.")
    overrides: dict[str, Json] = Field({}, description="Values for steps, by path or id.")
    answers: dict[str, Json] = Field({}, description="Answers by path, whatever is asked there.")
    rerun: frozenset[str] = Field(frozenset(), description="Reads to make afresh, by path or id.")
    offline: bool = Field(False, description="Make no read either.")
    known: dict[str, dict[str, StepSucceeded | AttemptFailed]] = Field(
        {}, description="How reads ended in other trials, by path and by `request_key`."
    )
    allowance: Allowance | None = None

    # With its defaults spelled out a workflow would differ: `json: null` sends a body.
    @field_serializer("workflow")
    def _workflow_as_written(self, workflow: Workflow) -> dict[str, Json]:
        return workflow.as_written()

    @field_serializer("called")
    def _called_as_written(self, called: dict[str, Workflow]) -> dict[str, Json]:
        return {name: workflow.as_written() for name, workflow in called.items()}


# Returns the trial's log. In one process it is `run_trial`; on the bus, an executor's.
TrialRunner = Callable[[Trial], Awaitable[list[Event]]]


async def run_trial(
    trial: Trial,
    runtime: Runtime,
    is_out_of_reach: Callable[[Request], bool] = lambda request: False,
) -> list[Event]:
    recording = Recording(
        RunState.of(unseal(event, runtime.secrets) for event in log) for log in trial.logs
    )
    past = Rehearsal(
        recording,
        trial.overrides,
        trial.rerun,
        trial.offline,
        trial.answers,
        partial(_refusal, runtime.tools),
        is_out_of_reach,
        partial(_recall, trial, runtime.secrets),
    )
    if trial.allowance:
        runtime = replace(runtime, chat=RationedChat(runtime.chat, trial.allowance))
    runtime = replace(runtime, library=_WithCandidates(trial.called, runtime.library))
    return await run_in_memory(trial.workflow, admit(trial.task), runtime, past=past)


def _recall(trial: Trial, secrets: Secrets, question: Question) -> Attempt | None:
    answers = trial.known.get(question.path)
    if not answers or not (event := answers.get(request_key(secrets.mask(question.request)))):
        return None
    event = unseal(event, secrets)
    attempt = Attempt(0, 0, answered=True, value=event.value, usage=event.usage)
    if isinstance(event, AttemptFailed) and not event.answered:
        attempt.answered, attempt.failure = False, event.failure
    return attempt


def _refusal(tools: Mapping[str, Tool], request: Request) -> Failure | None:
    """A held tool call is never made, but its name and arguments must fit all the same."""
    if "use" not in request:
        return None
    try:
        tool = find_tool(request["use"], tools)
    except StepError as error:
        # With no name like it here, the tool may well be elsewhere.
        return error.failure if error.failure.details["close"] else None
    schema = {key: value for key, value in tool.parameters.items() if key != "$schema"}
    if schema_problems(schema) or not (misfits := violations(schema, request.get("with", {}))):
        return None
    return Failure(
        type="tool_arguments",
        message=f"the arguments of {tool.name} do not fit: {'; '.join(misfits)}",
        details={"tool": tool.name, "parameters": schema},
    )


@dataclass(frozen=True)
class _WithCandidates:
    candidates: dict[str, Workflow]
    library: Library

    async def find(self, name: str, version: int | None) -> tuple[Workflow, int | None]:
        if name in self.candidates:
            return self.candidates[name], None
        return await self.library.find(name, version)
