"""Runs candidates against cases by the cheapest means that can tell, and keeps the accounts.

A preview is the engine in this process with nothing but the record: it runs no code and calls
nothing. What that leaves open goes to a trial, first without reads and only then with them.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, cast

from pydantic_core import to_json

from mendflow.engine.ports import Runtime, Tool
from mendflow.engine.recording import Question, Recorded, Rehearsal, Verdict
from mendflow.engine.run import admit, run_in_memory
from mendflow.engine.secrets import MASK, Secrets
from mendflow.engine.state import Attempt, Execution
from mendflow.engine.trial import Trial, TrialRunner
from mendflow.model.base import Json
from mendflow.model.events import Event
from mendflow.model.kinds import CODE, OUTSIDE
from mendflow.model.messages import Task, Usage
from mendflow.model.repair import RepairBudget, Trials
from mendflow.repair.outcomes import Outcome, Past
from mendflow.repair.versions import Version

_LEAST_PATIENCE = 8.0


class BudgetSpentError(Exception):
    """The budget allows no trial of this kind any more."""


class TooSlowError(BudgetSpentError):
    """A trial took far longer than the case's own runs."""


class Lab:
    def __init__(self, run_trial: TrialRunner, budget: RepairBudget) -> None:
        self.budget = budget
        self.screened = 0
        self.held_back = 0.0
        """The share of the budget that is kept for later."""
        self._run_trial = run_trial
        self._started = time.monotonic()
        self._deadline = self._started + budget.seconds
        self._counts: Counter[str] = Counter()
        self._tools: dict[str, Tool] = {}
        self._before: Counter[str] = Counter()
        self._usage = self._usage_before = Usage()
        # By task: what trials were answered, so that the next candidate need not ask again.
        self._answers: dict[str, dict[bytes, Attempt]] = defaultdict(dict)

    @property
    def trials(self) -> Trials:
        return Trials(screened=self.screened, **self._counts)

    @property
    def usage(self) -> Usage:
        return self._usage.model_copy(update={"seconds": round(self._elapsed, 3)})

    @property
    def seconds_left(self) -> float:
        return self._deadline - self.held_back * self.budget.seconds - time.monotonic()

    @property
    def may_spend(self) -> bool:
        tokens = self._usage.tokens - self._usage_before.tokens
        usd = (self._usage.usd or 0) - (self._usage_before.usd or 0)
        share = 1 - self.held_back
        return tokens < share * self.budget.tokens and usd <= share * self.budget.usd

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def start_the_search(self) -> None:
        """Running the cases once takes what it takes; the budget is for what follows."""
        self._deadline = time.monotonic() + self.budget.seconds
        self._before, self._usage_before = Counter(self._counts), self._usage

    def charge(self, usage: Usage) -> None:
        self._usage += usage

    async def preview(
        self, version: Version, task: Task, past: Past, answers: Mapping[str, Json] | None = None
    ) -> Outcome:
        await asyncio.sleep(0)
        rerun = version.paths_to_rerun(past)
        known = {} if rerun else self._answers[task.id]
        rehearsal = _RecordOnly(past.recording, rerun=rerun, answers=answers or {}, known=known)
        nothing = cast(Any, None)
        self._note_tools(past.recording.calls.values())
        runtime = Runtime(
            nothing, nothing, nothing, nothing, nothing, version, self._tools, _Masked()
        )
        log = await run_in_memory(version.main, admit(task), runtime, past=rehearsal)
        return Outcome(task, log, past, is_preview=True)

    async def settle(self, version: Version, previewed: Outcome) -> Outcome:
        """What a preview's case really comes to."""
        outcome, task, past = previewed, previewed.task, previewed.past
        if not is_open(outcome):
            return outcome
        if all(one.kind in CODE for one in outcome.withheld):
            outcome = await self.trial(version, task, past, offline=True)
            if not any(one.status == "unknown" for one in outcome.withheld):
                return outcome
        return await self.trial(version, task, past)

    async def trial(
        self, version: Version, task: Task, past: Past, *, offline: bool = False
    ) -> Outcome:
        """A trial within the budget."""
        spent = self._counts - self._before
        share = 1 - self.held_back
        may_read = spent["live_calls"] < share * self.budget.live_calls and self.may_spend
        if spent["live"] + spent["replayed"] >= share * self.budget.trials or not (
            offline or may_read
        ):
            raise BudgetSpentError
        # Code that a candidate sent into an endless loop must not use up the whole budget.
        usual = max((log[-1].at - log[0].at for log in past.logs), default=0)
        patience = _LEAST_PATIENCE + 3 * usual if offline else self.budget.seconds
        try:
            async with asyncio.timeout(min(self.seconds_left, patience)):
                return await self.run(version, task, past, offline=offline)
        except TimeoutError:
            raise (TooSlowError if self.seconds_left > 0 else BudgetSpentError) from None

    async def run(
        self,
        version: Version,
        task: Task,
        past: Past,
        *,
        offline: bool = False,
        answers: Mapping[str, Json] | None = None,
    ) -> Outcome:
        """A trial that is counted, but made whatever is left of the budget."""
        trial = Trial(
            workflow=version.main,
            task=task,
            logs=past.logs,
            called=dict(version.called),
            answers=dict(answers or {}),
            rerun=version.paths_to_rerun(past),
            offline=offline,
        )
        return await self._account(trial, past)

    async def counted(self, trial: Trial) -> list[Event]:
        """A `TrialRunner` for others, whose trials count as this repair's."""
        return (await self._account(trial, Past([]))).log

    async def _account(self, trial: Trial, past: Past) -> Outcome:
        outcome = Outcome(trial.task, await self._run_trial(trial), past)
        self._counts["live" if outcome.live else "replayed"] += 1
        self._counts["live_calls"] += sum(len(one.attempts) for one in outcome.live)
        self.charge(outcome.state.usage)
        self._note_tools(outcome.executions.values())
        for one in outcome.executions.values():
            is_answered = one.kind in OUTSIDE | CODE and one.status == "succeeded"
            if is_answered and not one.attempts[-1].reused:
                self._answers[trial.task.id][_key(one.path, one.request)] = one.attempts[-1]
        return outcome

    def _note_tools(self, calls: Iterable[Recorded | Execution]) -> None:
        """A preview has no tools, but must know which of them only read."""
        for call in calls:
            name = call.request.get("use") if isinstance(call.request, dict) else None
            if name and name not in self._tools:
                self._tools[name] = Tool(name, "", {}, call.effect, cast(Any, None))


def is_open(previewed: Outcome) -> bool:
    """Whether a trial could tell more than this preview."""
    if previewed.failure and previewed.outputs is not None:
        return False
    return any(
        one.status == "held" or (one.kind == "call" and one.status == "unknown")
        for one in previewed.executions.values()
        if one.kind in OUTSIDE | CODE | {"call"}
    )


@dataclass(frozen=True)
class _RecordOnly(Rehearsal):
    known: Mapping[bytes, Attempt] = field(default_factory=dict)

    def decide(self, question: Question) -> Verdict:
        verdict = super().decide(question)
        if verdict != "perform":
            return verdict
        return self.known.get(_key(question.path, question.request), "hold")


def _key(path: str, request: Json) -> bytes:
    return blake2b(to_json([path, request]), digest_size=16).digest()


class _Masked(Secrets):
    """Secrets as the logs show them, so that a request with one still matches its record."""

    def lookup(self, name: str) -> str:
        return MASK
