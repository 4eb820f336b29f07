"""Runs a block's steps in order, and gives the kinds that steer a run their means."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from mendflow.engine.attempts import Attempts, labels, placed, timed_out
from mendflow.engine.context import RunContext, UnknownValueError
from mendflow.engine.kinds import Answer, CallKind, Request
from mendflow.engine.ports import Runtime
from mendflow.engine.retry import to_forget
from mendflow.engine.scope import Names, Scope, admit_value, evaluate, read_skipped
from mendflow.engine.strands import Group, gravity, within
from mendflow.model.base import Json
from mendflow.model.events import Signalled, StepFailed, StepPassedOver, StepReopened, StepWaiting
from mendflow.model.expressions import Skipped
from mendflow.model.failures import Failure, StepError
from mendflow.model.graph import Node
from mendflow.model.identity import ancestors
from mendflow.model.steps import Retry


@dataclass(slots=True)
class Frame:
    """One execution of one step."""

    scope: Scope
    node: Node
    path: str

    @property
    def run(self) -> RunContext:
        return self.scope.run

    @property
    def runtime(self) -> Runtime:
        return self.scope.run.runtime

    @property
    def started_at(self) -> float:
        """When this attempt began, which a resumed run remembers."""
        return self.run.state.executions[self.path].attempts[-1].started_at

    def render(self) -> dict[str, Json]:
        node, names = self.node, self.scope.names
        fields = {name: evaluate(node.templates[name], names, name) for name in node.rendered}
        return node.verbatim | fields

    async def run_round(self, index: int, names: Names) -> Scope:
        """Run the step's inner block once, and return what can be read afterwards."""
        assert self.node.inner is not None
        scope = Scope(
            self.run,
            self.node.inner,
            f"{self.path}[{index}].",
            {**names, "index": index},
            self.scope.ledger,
            outer=self.scope,
            call_depth=self.scope.call_depth,
        )
        await run_block(scope)
        return scope

    async def call(
        self,
        name: str,
        kind: str,
        request: Request,
        *,
        retry: Retry | None = None,
        absorb: bool = False,
    ) -> Json:
        """Make a logged call at the path `<this path><name>`, such as `helper[2].model`.

        It returns the logged value when the run is resumed. Say `absorb` if its failure, though
        raised here, will not end this step.
        """
        run, path, call_kind = self.run, self.path + name, self.run.kinds[kind]
        assert isinstance(call_kind, CallKind)
        await run.strands.checkpoint()
        done = run.state.executions.get(path)
        if done and done.failure:
            raise StepError.of(done.failure)
        request = admit_value(request, "its request")
        effect = call_kind.effect(request, run.runtime)
        attempts = Attempts(self.scope, path, kind, request, effect, retry)
        try:
            if run.trial and (override := run.trial.override(path)):
                attempts.replay(override)
            return await attempts.call(call_kind)
        except StepError as error:
            failure = placed(error.failure, path)
            handled = "branch" if absorb and not failure.is_fatal else None
            run.record(
                StepFailed(at=time.time(), path=path, kind=kind, failure=failure, handled=handled)
            )
            raise StepError.of(failure) from None
        except UnknownValueError as error:
            _pass_over_unknown(run, path, kind, error)
            raise UnknownValueError(f"it depends on {path}, whose answer is unknown") from None
        except asyncio.CancelledError:
            _note_cancelled(run, path, kind)
            raise

    async def wait(
        self, *, until: float | None = None, ask: str | None = None, event: str | None = None
    ) -> Signalled | None:
        """Wait for a decision if there is something to `ask`, for an event, or else a time."""
        run = self.run
        if run.trial and (ask is not None or event is not None):
            raise UnknownValueError("no answer to it is on record")
        if run.trial:
            return None
        execution = run.state.executions[self.path]
        wait = execution.waiting
        if wait is None:
            wait = StepWaiting(at=time.time(), path=self.path, until=until, ask=ask, event=event)
            run.record(wait)
        if ask is None and event is None:
            await run.strands.sleep_until(until or 0)
            return None
        if execution.signal is None:
            await run.journal.durable()
            shown = wait.model_copy(update={"ask": run.runtime.secrets.mask(ask)})
            if answer := await run.host.announce(shown):
                await run.send(answer)
        return await run.signal_for(wait)


@dataclass(frozen=True, slots=True)
class FlowKind:
    """A kind that calls nothing outside itself. After a restart, `run` is simply called again."""

    run: Callable[[Request, Frame], Coroutine[Any, Any, Json]]
    """Returns the step's value, or an `Answer` if there are details to log beside it."""
    prepare: Callable[[Frame], Awaitable[Request]] | None = None
    """Makes the request, where that is more than evaluating the step's fields."""
    attempts: int = 1
    remembered: bool = False
    """Whether a later run of the task reuses its value, as it does a call's."""


async def run_block(scope: Scope) -> None:
    """Run each step once all that it waits for have settled."""
    block, run = scope.block, scope.run
    if run.has_history:
        _raise_recorded_failure(scope)
    waits = dict(block.waits)
    group = Group(run.strands)

    async def follow(node: Node) -> None:
        while True:
            await _run_step(Frame(scope, node, scope.prefix + node.id))
            ready = []
            for follower in node.followers:
                waits[follower.id] -= 1
                if not waits[follower.id]:
                    ready.append(follower)
            if not ready:
                return
            node, *others = ready
            for other in others:
                group.spawn(follow, other)

    await run.strands.checkpoint()
    if block.is_chain:
        await follow(block.roots[0])
        return
    for root in block.roots:
        group.spawn(follow, root)
    await group.join()


def _raise_recorded_failure(scope: Scope) -> None:
    """A block that had already failed starts nothing more."""
    executions = scope.run.state.executions
    known = filter(None, (executions.get(scope.prefix + name) for name in scope.block.nodes))
    in_order = sorted(known, key=lambda one: one.last_event)
    if errors := [StepError.of(one.failure) for one in in_order if one.failure and not one.handled]:
        raise max(errors, key=gravity)


async def _run_step(frame: Frame) -> None:
    run, node, path = frame.run, frame.node, frame.path
    await run.strands.checkpoint()
    done = run.state.executions.get(path)
    if done and done.failure and not done.handled:
        raise StepError.of(done.failure)
    if done and done.is_settled:
        return
    try:
        try:
            await _execute(frame)
        except StepError as error:
            _handle(frame, placed(error.failure, path))
    except UnknownValueError as error:
        _pass_over_unknown(run, path, node.step.kind, error)
        run.undecided += [check.source for check in node.conditions.get("checks", ())]
    except asyncio.CancelledError:
        _note_cancelled(run, path, node.step.kind)
        raise


async def _execute(frame: Frame) -> None:
    run, scope, node, step = frame.run, frame.scope, frame.node, frame.node.step
    kind = run.kinds[step.kind]
    if node.edges and (reason := scope.why_skipped(node)):
        return _skip(frame, reason)
    if run.assumed and (
        scope.follows_held_effect(node) or not run.assumed.isdisjoint(ancestors(frame.path))
    ):
        run.assumed.add(frame.path)
    try:
        request = await _request(frame, kind)
    except Skipped as skipped:
        if node.edges:
            raise read_skipped("it", skipped) from None
        return _skip(frame, f"it reads {skipped.step}, which was skipped")
    attempts = Attempts(
        scope,
        frame.path,
        step.kind,
        request,
        retry=step.retry,
        timeout=step.timeout,
        checks=node.conditions.get("checks", ()),
        needs=step.needs,
        reshape=node.templates.get("reshape"),
    )
    if isinstance(kind, CallKind):
        attempts.effect = step.effect or kind.effect(request, run.runtime)
    if run.trial and (override := run.trial.override(frame.path)):
        attempts.reshape = None
        attempts.replay(override)
    if isinstance(kind, CallKind):
        await attempts.call(kind)
        return None
    may_retry = (step.retry.attempts if step.retry else kind.attempts) > 1
    with run.strands.catching() if may_retry or step.on_error != "fail" else nullcontext():
        await attempts.repeat(lambda _: _attempt_flow(frame, kind, attempts), kind.attempts)
    return None


async def _request(frame: Frame, kind: CallKind | FlowKind) -> Request:
    begun = frame.run.state.executions.get(frame.path)
    if begun and begun.attempts:
        request: Request = begun.request
    elif isinstance(kind, FlowKind) and kind.prepare:
        request = admit_value(await kind.prepare(frame), "its request")
    else:
        request = admit_value(frame.render(), "its request")
    return request


async def _attempt_flow(frame: Frame, kind: FlowKind, attempts: Attempts) -> None:
    run, path = frame.run, frame.path
    if attempts.needs:
        await run.require(labels(attempts.needs))
    if run.continuation:
        run.continuation.note_block(path, attempts.request)
    if kind.remembered and (recorded := attempts.ask_the_past()):
        return attempts.replay(recorded)
    begun = run.state.executions.get(path)
    if not (begun and begun.in_flight):
        if begun and (forget := to_forget(run.state.inside(path))):
            run.record(StepReopened(at=time.time(), path=path, forget=forget))
            run.has_history = True
        attempts.start()
    try:
        if (timeout := attempts.timeout) is None:
            value = await kind.run(attempts.request, frame)
        else:
            value = await within(
                run.strands,
                lambda: kind.run(attempts.request, frame),
                attempts.deadline(),
                lambda: timed_out(timeout),
            )
    except StepError as error:
        return attempts.failed(error)
    return attempts.answered(value if isinstance(value, Answer) else Answer(value))


def _handle(frame: Frame, failure: Failure) -> None:
    """Apply the step's `on_error`."""
    node = frame.node
    failed: dict[str, Json] = {"path": frame.path, "kind": node.step.kind}
    if not failure.is_fatal and node.step.on_error == "branch":
        failed["handled"] = "branch"
    elif not failure.is_fatal and node.step.on_error != "fail":
        try:
            value = evaluate(node.templates["on_error"], frame.scope.names, "on_error", "value")
            failed |= {"value": admit_value(value, "on_error.value"), "handled": "value"}
        except Skipped as skipped:
            failure = placed(read_skipped("on_error.value", skipped).failure, frame.path)
        except StepError as error:
            failure = placed(error.failure, frame.path)
    frame.run.record(StepFailed(at=time.time(), failure=failure, **failed))
    if "handled" not in failed:
        raise StepError.of(failure)


def _skip(frame: Frame, reason: str) -> None:
    path, kind = frame.path, frame.node.step.kind
    frame.run.record(
        StepPassedOver(at=time.time(), path=path, kind=kind, status="skipped", reason=reason)
    )


def _pass_over_unknown(run: RunContext, path: str, kind: str, error: UnknownValueError) -> None:
    if error.held:
        run.assumed.update([path, *ancestors(path)])
    status = "held" if error.held else "unknown"
    run.record(
        StepPassedOver(at=time.time(), path=path, kind=kind, status=status, reason=str(error))
    )


def _note_cancelled(run: RunContext, path: str, kind: str) -> None:
    execution = run.state.executions.get(path)
    if execution and not execution.is_settled:
        reason = "it was stopped before it ended"
        run.record(
            StepPassedOver(at=time.time(), path=path, kind=kind, status="cancelled", reason=reason)
        )
