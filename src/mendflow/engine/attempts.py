"""One execution's attempts: logged, timed, retried and replayed alike for every kind."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NoReturn

from mendflow.engine.checks import require_checks
from mendflow.engine.context import JournalError, RunContext, UnknownValueError
from mendflow.engine.kinds import Answer, Call, CallKind, Request
from mendflow.engine.recording import Question, outcome_unknown
from mendflow.engine.retry import next_attempt
from mendflow.engine.scope import Scope, admit_value, evaluate, read_skipped
from mendflow.engine.state import Attempt, Execution
from mendflow.model import limits
from mendflow.model.base import Effect, Json
from mendflow.model.events import AttemptFailed, StepStarted, StepSucceeded
from mendflow.model.expressions import Expression, Skipped, Template
from mendflow.model.failures import Failure, StepError
from mendflow.model.identity import idempotency_key, span_id
from mendflow.model.steps import Retry


@dataclass(slots=True)
class Attempts:
    """The attempts of the step at `path`, and the settings that they are made with."""

    scope: Scope
    path: str
    kind: str
    request: Request
    effect: Effect = "read"
    retry: Retry | None = None
    timeout: float | None = None
    checks: Sequence[Expression] = ()
    needs: Sequence[str] = ()
    reshape: Template | None = None

    @property
    def run(self) -> RunContext:
        return self.scope.run

    @property
    def execution(self) -> Execution:
        return self.scope.run.state.executions[self.path]

    async def repeat(
        self, attempt: Callable[[int], Awaitable[None]], default_attempts: int, targets: int = 1
    ) -> Json:
        """Call `attempt` with a target's number until the step has a value or has failed."""
        run = self.run
        while True:
            execution = run.state.executions.get(self.path)
            last = execution.attempts[-1] if execution and execution.attempts else None
            if execution and execution.status == "succeeded":
                return execution.value
            target = last.target if last else 0
            if run.is_leaving:
                # Nothing is recorded any more, so an attempt that has ended would look in flight.
                raise asyncio.CancelledError
            if execution and last and last.failure and not last.is_withdrawn:
                retry = self.retry or _default_retry(default_attempts)
                deadline, seed = self.scope.ledger.deadline, run.state.admitted.run
                following = next_attempt(execution, retry, targets, deadline, seed)
                if following is None:
                    raise StepError.of(last.failure)
                await run.strands.checkpoint()
                # The count of attempts must outlive a crash.
                await run.journal.durable()
                await run.strands.sleep_until(following.at)
                target = following.target
            await attempt(target)

    def start(self, target: int = 0) -> None:
        execution = self.run.state.executions.get(self.path)
        is_first = not (execution and execution.attempts)
        if is_first:
            self.scope.ledger.check()
            self.scope.ledger.count_step()
            if self.run.state.steps_started >= limits.RUN_EXECUTIONS:
                raise StepError(
                    "budget",
                    f"the run reached the limit of {limits.RUN_EXECUTIONS:,} executions; "
                    "split the work over several tasks",
                )
        past = self.run.continuation
        self.run.record(
            StepStarted(
                at=time.time(),
                path=self.path,
                kind=self.kind,
                effect=self.effect,
                request=self.request if is_first else None,
                target=target,
                moved_from=past.moves.get(self.path) if past else None,
            )
        )

    def answered(self, answer: Answer, *, reused: bool = False) -> None:
        """Record an answer: as the step's value, unless it is unfit or misses a check."""
        ended: dict[str, Json] = {"usage": answer.usage, "details": answer.details}
        ended |= {"at": time.time(), "path": self.path, "reused": reused}
        try:
            ended["value"] = admit_value(answer.value, "its answer")
            reshaped = self._reshaped(ended["value"])
            if self.checks:
                names = {**self.scope.names, "output": reshaped[0] if reshaped else ended["value"]}
                require_checks(self.checks, names, self.run.undecided)
        except StepError as error:
            is_answered = "value" in ended
            retryable = is_answered and self.effect != "write"
            changes = {"step": self.path, "retryable": retryable, "outcome": "failed"}
            failure = error.failure.model_copy(update=changes)
            self.run.record(AttemptFailed(failure=failure, answered=is_answered, **ended))
        else:
            self.run.record(StepSucceeded(reshaped=reshaped, **ended))

    def _reshaped(self, answer: Json) -> list[Json]:
        if self.reshape is None:
            return []
        try:
            value = evaluate(self.reshape, {**self.scope.names, "output": answer}, "reshape")
        except Skipped as skipped:
            raise read_skipped("reshape", skipped) from None
        return [admit_value(value, "reshape")]

    def failed(self, error: StepError, *, reused: bool = False) -> None:
        failure = error.failure
        if self.effect == "write" and failure.outcome == "unknown" and not failure.is_fatal:
            failure = outcome_unknown(f"the write was sent ({failure.message})").failure
        self.run.record(
            AttemptFailed(
                at=time.time(),
                path=self.path,
                failure=placed(failure, self.path),
                usage=error.usage,
                reused=reused,
            )
        )

    def replay(self, recorded: Attempt) -> None:
        self.start(recorded.target)
        if recorded.answered:
            self.answered(Answer(recorded.value, recorded.usage, recorded.details), reused=True)
        elif recorded.failure:
            self.failed(StepError.of(recorded.failure), reused=True)

    def ask_the_past(self) -> Attempt | None:
        """The recorded attempt to replay in place of the step's first, if there is one."""
        run = self.run
        if run.past is None:
            return None
        execution = run.state.executions.get(self.path)
        if execution and execution.attempts and execution.attempts[0].ended_at is not None:
            return None
        may_resend = self.retry is not None and self.retry.attempts > 1
        verdict = run.past.decide(Question(self.path, self.request, self.effect, may_resend))
        if verdict == "hold":
            self.withhold("a trial performs no effect", held=True)
        return verdict if isinstance(verdict, Attempt) else None

    def withhold(self, reason: str, *, held: bool = False) -> NoReturn:
        # Started all the same, so that the log shows what would have been sent.
        self.start()
        raise UnknownValueError(reason, held=held)

    async def call(self, kind: CallKind) -> Json:
        """Make the attempts of a step that calls the outside."""
        run, targets = self.run, kind.targets(self.request)
        tool = kind.tool(self.request)
        needs = labels(self.needs) | {f"tool:{tool}"} if tool else labels(self.needs)

        async def attempt(target: int) -> None:
            await run.require(needs)
            if recorded := self.ask_the_past():
                return self.replay(recorded)
            if run.trial and not kind.sandboxed:
                if run.trial.offline:
                    self.withhold("nothing is on record for this request")
                if kind.observes_effects and self.path in run.assumed:
                    self.withhold("it would read what a held effect was to change")
            return await self._admit(kind, targets[target], target)

        default_attempts = 1 if self.effect == "write" else kind.attempts
        return await self.repeat(attempt, default_attempts, len(targets))

    async def _admit(self, kind: CallKind, request: Request, target: int) -> None:
        if self.effect != "read":
            self.run.strands.shield()
        try:
            self.start(target)
            call = self._describe_call(kind)
            try:
                if kind.admit is None:
                    answer = await self._perform(kind, request, call)
                else:
                    async with kind.admit(request, call) as amended:
                        answer = await self._perform(kind, amended, call)
            except StepError as error:
                self.failed(error)
            else:
                self.answered(answer)
        finally:
            self.run.strands.unshield()
        self.scope.ledger.check()

    def _describe_call(self, kind: CallKind) -> Call:
        run, admitted = self.run, self.run.state.admitted
        first_path = run.continuation.first_path(self.path) if run.continuation else self.path
        return Call(
            runtime=run.runtime,
            ledger=self.scope.ledger,
            path=self.path,
            attempt=len(self.execution.attempts),
            effect=self.effect,
            timeout=self.timeout or kind.timeout,
            idempotency_key=idempotency_key(admitted.task.workflow, admitted.task.id, first_path),
            traceparent=f"00-{admitted.trace_id}-{span_id(admitted.run, self.path)}-01",
            publish_token=run.host.publish_token,
        )

    async def _perform(self, kind: CallKind, request: Request, call: Call) -> Answer:
        if self.effect != "read":
            await self._make_intent_durable()
        self.run.calls_due[self.path] = time.monotonic() + call.timeout
        try:
            async with asyncio.timeout(call.timeout):
                answer = await kind.perform(request, call)
        except StepError as error:
            if error.usage:
                call.ledger.charge(error.usage)
            raise
        except TimeoutError:
            raise timed_out(call.timeout) from None
        except JournalError:
            raise
        except Exception as error:
            raise internal(error) from error
        finally:
            del self.run.calls_due[self.path]
        if answer.usage:
            call.ledger.charge(answer.usage)
        return answer

    async def _make_intent_durable(self) -> None:
        try:
            await self.run.journal.durable()
            if self.run.strands.is_stopping:
                raise asyncio.CancelledError
        except asyncio.CancelledError:
            self.failed(StepError("cancelled", "the run was stopped before this was sent"))
            raise

    def deadline(self) -> float:
        return self.execution.attempts[-1].started_at + (self.timeout or math.inf)


@cache
def _default_retry(attempts: int) -> Retry:
    return Retry(attempts=attempts)


def labels(needs: Sequence[str]) -> frozenset[str]:
    return frozenset([f"label:{label}" for label in needs])


def placed(failure: Failure, path: str) -> Failure:
    """A failure keeps the path of the innermost step at fault."""
    return failure if failure.step else failure.model_copy(update={"step": path})


def timed_out(seconds: float) -> StepError:
    message = f"it did not end within {seconds:g} s; raise the step's `timeout` if it needs longer"
    return StepError("timeout", message, retryable=True, outcome="unknown")


def internal(error: Exception) -> StepError:
    message = f"mendflow itself failed ({type(error).__name__}: {error}); please report this"
    return StepError("internal", message, outcome="unknown")
