"""Runs trials for a search: within its budget, with replay, and with a checkpoint now and then."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from mendflow.engine.allowance import REFUSED
from mendflow.engine.budget import UNPRICED
from mendflow.engine.recording import request_key
from mendflow.engine.state import RunState
from mendflow.engine.trial import Trial, TrialRunner
from mendflow.model.base import BadInputError, Json, MendflowError
from mendflow.model.checkpoint import Checkpoint
from mendflow.model.events import Event
from mendflow.model.messages import Task
from mendflow.model.optimization import Offline, SearchOptions
from mendflow.model.workflow import Workflow
from mendflow.optimization.graphs import Outline
from mendflow.optimization.memory import Call, Known, Memory
from mendflow.optimization.purse import OutOfBudgetError, Purse
from mendflow.optimization.runs import Run
from mendflow.repair import RecordedCase

T = TypeVar("T")
Save = Callable[[Checkpoint], Awaitable[None]]

SAVE_SECONDS = 5


class ModelFailedError(MendflowError):
    """A model that helps the search gave no usable answer."""


class Lab:
    def __init__(
        self, trials: TrialRunner, options: SearchOptions, checkpoint: Checkpoint, save: Save | None
    ) -> None:
        self.purse = Purse(options.budget, checkpoint.spent, options.concurrency)
        self.counts = Counter[str]()
        self._trials, self._checkpoint, self._save = trials, checkpoint, save
        self._memory = Memory(checkpoint)
        self._judged = checkpoint.spent.judge_calls, checkpoint.spent.judge_usd
        self._started = self._saved_at = time.monotonic()

    def study(self, case: RecordedCase) -> None:
        """What its recorded runs asked is never asked again."""
        for log in case.logs:
            list(self._memory.absorb(key_of(case.task), log, RunState.of(log)))

    async def run(
        self,
        workflow: Workflow,
        case: RecordedCase,
        aliases: Mapping[str, str] = {},
        *,
        draw: str = "",
        known: Known | None = None,
        overrides: Mapping[str, Json] = {},
    ) -> Run:
        """Each `draw` has a memory of its own, so under a new one every model is asked afresh."""
        task, key = case.task, key_of(case.task) + draw
        # Scored here, so that a wrong run still shows its outputs.
        unchecked = task.model_copy(update={"expected": None, "expected_text": {}})
        for is_whole in (False, True):
            async with self.purse.share(whole=is_whole) as allowance:
                trial = Trial.model_construct(
                    workflow=workflow,
                    task=unchecked,
                    logs=[log for log in case.logs if _has_effects(log)],
                    overrides=dict(overrides),
                    known=self._memory.known(key, aliases) | (known or {}),
                    allowance=allowance,
                )
                log = await self._trials(trial)
                state = RunState.of(log)
                calls = list(self._memory.absorb(key, log, state, aliases))
                is_covered = self._charge(calls)
            if time.monotonic() > self._saved_at + SAVE_SECONDS:
                await self.save()
            if is_covered:
                return _measured(workflow, task, state, calls)
        raise OutOfBudgetError

    async def ask(
        self,
        model: str,
        prompt: str,
        schema: dict[str, Json] | None = None,
        *,
        judges: bool = False,
    ) -> Json:
        """As a trial too, so that it is counted and remembered, and runs where the keys are."""
        step = {"kind": "llm", "model": model, "prompt": "${{ inputs.prompt }}"}
        step |= {"schema": schema, "params": {"temperature": 0}} if schema else {}  # type: ignore[dict-item]
        workflow = Workflow.model_validate(
            {
                "mendflow": 1,
                "name": "question",
                "inputs": {"prompt": {"type": "string"}},
                "steps": {"answer": step},
                "outputs": {"answer": "${{ steps.answer }}"},
            }
        )
        task = Task(id="question", workflow=workflow.name, inputs={"prompt": prompt})
        run = await self.run(workflow, RecordedCase(task))
        if judges and not run.calls[0].execution.attempts[-1].reused:
            calls, usd = self._judged
            is_priced = usd is not None and run.usage.usd is not None
            usd = (usd or 0) + (run.usage.usd or 0) if is_priced else None
            self._judged = calls + run.model_calls, usd
        if run.failure:
            raise ModelFailedError(f"{model} failed: {run.failure.message}")
        return run.outputs["answer"]

    def offline(self) -> Offline:
        earlier, purse = self._checkpoint.spent, self.purse
        return Offline(
            trials=self.counts["trials"],
            replayed_calls=self.counts["replayed"],
            model_calls=purse.calls,
            judge_calls=self._judged[0],
            judge_usd=self._judged[1],
            tokens=purse.tokens,
            usd=purse.usd,
            seconds=round(earlier.seconds + time.monotonic() - self._started, 3),
            resumed=earlier.trials > 0,
        )

    async def save(self) -> None:
        self._saved_at = time.monotonic()
        if self._save:
            await self._save(self._checkpoint.model_copy(update={"spent": self.offline()}))

    def _charge(self, calls: Sequence[Call]) -> bool:
        """Whether the allowance covered all that the trial wanted."""
        self.counts["trials"] += 1
        is_covered = True
        for execution, _, _, attempts, _ in calls:
            if execution.kind != "llm":
                continue
            refusals = [one.failure for one in execution.attempts if one.failure]
            if unpriced := next((one for one in refusals if UNPRICED in one.details), None):
                raise BadInputError(unpriced.message)
            refused = sum(one.type == REFUSED for one in refusals)
            is_covered &= not refused
            made = sum(not one.reused for one in execution.attempts) - refused
            self.purse.charge(made, execution.usage.tokens, execution.usage.usd)
            self.counts["replayed"] += attempts if execution.attempts[-1].reused else 0
        return is_covered


def key_of(task: Task) -> str:
    return request_key(task.inputs)


async def all_of(work: Iterable[Awaitable[T]]) -> list[T]:
    """If one raises, the others still end, since what they spend must be counted."""
    results = await asyncio.gather(*work, return_exceptions=True)
    done = []
    for result in results:
        if isinstance(result, BaseException):
            raise result
        done.append(result)
    return done


def _has_effects(log: list[Event]) -> bool:
    return any(
        event.type == "signalled" or getattr(event, "effect", "read") != "read" for event in log
    )


def _measured(workflow: Workflow, task: Task, state: RunState, calls: list[Call]) -> Run:
    outline = Outline(workflow)
    graph = outline.realized(state, {call.execution.path: call.seconds for call in calls})
    in_a_row = outline.realized(state, {call.execution.path: 1 for call in calls})
    return Run(task, state, calls, graph, in_a_row.critical_path_seconds)
