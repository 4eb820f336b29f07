"""Drives one run from wherever its log ends, until it finishes or has nothing to do here."""

import logging
import math
import secrets
import time
from collections.abc import Sequence

from mendflow.engine.attempts import internal, placed
from mendflow.engine.budget import Ledger
from mendflow.engine.checks import compute_outputs, require_expected, require_workflow_checks
from mendflow.engine.context import Host, Journal, JournalError, MemoryJournal, RunContext
from mendflow.engine.frame import run_block
from mendflow.engine.ports import Runtime
from mendflow.engine.recording import Continuation, Rehearsal, outcome_unknown
from mendflow.engine.scope import Scope, admit_value
from mendflow.engine.sealing import seal, unseal
from mendflow.engine.state import RunState
from mendflow.engine.steps.registry import STEP_KINDS
from mendflow.engine.strands import AbortedError, Blocker, Strands, within
from mendflow.model.base import Json
from mendflow.model.events import (
    Event,
    RunAdmitted,
    RunFinished,
    RunParked,
    Signalled,
    StepFailed,
)
from mendflow.model.failures import Failure, StepError
from mendflow.model.graph import compile_workflow
from mendflow.model.identity import RunId
from mendflow.model.messages import Result, Task
from mendflow.model.workflow import Budget, Workflow

logger = logging.getLogger(__name__)

# A shorter wait costs less than handing the run back and reading its log again.
PARK_AFTER_SECONDS = 1.0
STALL_SECONDS = 3.0
# Only a person takes these further.
BEYOND_REPAIR = frozenset({"outcome_unknown", "effect_changed", "quarantined"})


class Run:
    def __init__(
        self,
        workflow: Workflow,
        events: Sequence[Event],
        journal: Journal,
        runtime: Runtime,
        host: Host | None = None,
        past: Continuation | Rehearsal | None = None,
    ) -> None:
        """Raises StepError if the log names a secret that `runtime` lacks."""
        self.state = RunState.of(unseal(event, runtime.secrets) for event in events)
        self._graph = compile_workflow(workflow)
        self._strands = Strands(self._on_idle)
        self._context = RunContext(
            self.state, journal, runtime, host or Host(), self._strands, STEP_KINDS, past
        )
        if self._context.continuation:
            self._context.continuation.catch_up(self.state)
        self._outputs: dict[str, Json] | None = None
        self._parked: RunParked | None = None
        self._stuck: Failure | None = None

    async def drive(self) -> RunFinished | RunParked:
        """Return the last event once it is durable. Raises JournalError if fenced."""
        failure = None
        try:
            await self._run_unless_cancelled()
        except AbortedError:
            failure = self._stuck
        except StepError as error:
            failure = error.failure
        except JournalError:
            raise
        except Exception as error:
            logger.exception("the run %s met a fault of mendflow's", self.state.admitted.run)
            failure = internal(error).failure
        if self._context.is_leaving and self._parked is None:
            raise JournalError("the run was abandoned")
        last = seal(self._parked or self._finish(failure), self._context.runtime.secrets)
        self.state.apply(last)
        self._context.journal.append(last)
        await self._context.journal.durable()
        return last

    def receive(self, signal: Signalled) -> None:
        """Take in a signal that someone else put in the log."""
        self._context.receive(signal)
        if self.state.cancelled:
            self._strands.abort()

    def release(self) -> None:
        """Start no further call, and park when those in flight have ended."""
        self._context.is_releasing = True
        self._strands.report_if_idle()

    def park_unless_effects_are_in_flight(self) -> None:
        """Hurry a release: reads in flight are dropped, and will be made again elsewhere."""
        if self._context.is_releasing and not self._strands.any_shielded:
            self._on_idle([Blocker()])

    @property
    def is_stalled(self) -> bool:
        """A call has outlived its time limit, and does not let itself be cancelled."""
        overdue = time.monotonic() - STALL_SECONDS
        return any(due < overdue for due in self._context.calls_due.values())

    def abandon(self) -> None:
        """Stop at once and record nothing more: the run has another owner."""
        self._context.is_leaving = True
        self._strands.abort()

    async def _run_unless_cancelled(self) -> None:
        if self.state.cancelled:
            return
        self._refuse_writes_in_doubt()
        admitted = self.state.admitted
        ledger = Ledger(
            _tighter(self._graph.workflow.budget, admitted.task.budget),
            started=admitted.at,
            spent=self.state.usage,
            steps=self.state.steps_started,
        )
        scope = Scope(
            self._context, self._graph.block, "", {"inputs": admitted.task.inputs}, ledger
        )
        await within(self._strands, lambda: self._run(scope), ledger.deadline, ledger.out_of_time)

    async def _run(self, scope: Scope) -> None:
        await run_block(scope)
        scope.ledger.check()
        self._outputs = admit_value(compute_outputs(self._graph, scope), "the outputs")
        outputs = self._outputs or {}
        require_workflow_checks(self._graph, scope, outputs)
        require_expected(self.state.admitted.task, outputs, scope)

    def _refuse_writes_in_doubt(self) -> None:
        """Before all else, or a failure that came first would hide them."""
        past = self._context.continuation
        for execution in list(self.state.executions.values()):
            if execution.effect != "write" or not execution.attempts:
                continue
            path, failure = execution.path, execution.attempts[-1].failure
            if execution.in_flight and not (past and past.has_answer(path)):
                error = outcome_unknown("its executor was lost as the write was sent")
                failure = placed(error.failure, path)
            if failure and failure.type == "outcome_unknown":
                if not execution.failure:
                    self._context.record(
                        StepFailed(at=time.time(), path=path, kind=execution.kind, failure=failure)
                    )
                raise StepError.of(failure)

    def _on_idle(self, blockers: list[Blocker]) -> None:
        context, now = self._context, time.time()
        if context.is_leaving or self.state.cancelled or self.state.finished:
            return
        until = now if context.is_releasing else min(blocker.until for blocker in blockers)
        if context.host.capabilities is None:
            if until == math.inf and self.state.waiting:
                self._stuck = placed(_nobody_answers(), next(iter(self.state.waiting)))
                self._strands.abort()
            return
        needs = sorted(map(sorted, {blocker.needs for blocker in blockers if blocker.needs}))
        if needs or context.is_releasing or until - now > PARK_AFTER_SECONDS:
            self._parked = RunParked(at=now, until=until if until < math.inf else None, needs=needs)
            self.abandon()

    def _finish(self, failure: Failure | None) -> RunFinished:
        on_bus = self._context.host.capabilities is not None
        finished = finish(
            self.state, failure, self._outputs, heals=on_bus and self._graph.workflow.heal != "off"
        )
        undecided = self._context.undecided
        return finished.model_copy(update={"undecided": undecided}) if undecided else finished


def finish(
    state: RunState,
    failure: Failure | None,
    outputs: dict[str, Json] | None = None,
    *,
    heals: bool = False,
) -> RunFinished:
    admitted, now = state.admitted, time.time()
    if state.cancelled:
        failure, outputs = None, None
    result = Result(
        id=admitted.task.id,
        workflow=admitted.task.workflow,
        version=admitted.version,
        run=admitted.run,
        status="cancelled" if state.cancelled else "failed" if failure else "succeeded",
        outputs=outputs,
        error=failure.as_error() if failure else None,
        may_heal=heals and failure is not None and failure.type not in BEYOND_REPAIR,
        healed_from=admitted.fork.of if admitted.fork else None,
        trace_id=admitted.trace_id,
        usage=state.usage.model_copy(update={"seconds": round(now - admitted.at, 6)}),
    )
    return RunFinished(at=now, result=result, failure=failure)


def _nobody_answers() -> Failure:
    return Failure(
        type="no_answer",
        message="it waits for a decision or an event, and in one process nobody can send one; "
        "give it with --approve, --reject or --event, or deploy the workflow",
    )


def _tighter(first: Budget | None, second: Budget | None) -> Budget | None:
    """A task may lower its workflow's budget, but not raise it."""
    if first is None or second is None:
        return first or second
    limits = [budget.model_dump(exclude_none=True) for budget in (first, second)]
    names = limits[0].keys() | limits[1].keys()
    return Budget(**{name: min(one[name] for one in limits if name in one) for name in names})


def admit(task: Task, version: int | None = None) -> RunAdmitted:
    """The first event of a task's first run. The task's inputs must have been resolved."""
    run = RunId(task.workflow, task.id)
    return RunAdmitted(
        at=time.time(), run=str(run), task=task, version=version, trace_id=secrets.token_hex(16)
    )


async def run_in_memory(
    workflow: Workflow,
    admitted: RunAdmitted,
    runtime: Runtime,
    host: Host | None = None,
    past: Continuation | Rehearsal | None = None,
) -> list[Event]:
    """Drive a new run to its end in this process, and return its log."""
    journal = MemoryJournal([seal(admitted, runtime.secrets)])
    await Run(workflow, journal.events, journal, runtime, host, past).drive()
    return journal.events
