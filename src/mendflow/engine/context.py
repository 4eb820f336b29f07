"""What all the steps of one run share: its state, its log and its host."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from mendflow.engine.kinds import CallKind
from mendflow.engine.ports import Runtime
from mendflow.engine.recording import Continuation, Rehearsal
from mendflow.engine.sealing import seal
from mendflow.engine.state import RunState
from mendflow.engine.strands import Strands, wake
from mendflow.model.events import Event, Signalled, StepWaiting
from mendflow.model.messages import Token

if TYPE_CHECKING:
    from mendflow.engine.frame import FlowKind


class JournalError(Exception):
    """The log takes no more from this owner, which must stop at once."""


class Journal(Protocol):
    def append(self, event: Event) -> None:
        """Queue an event. Events become durable in order."""

    async def durable(self) -> None:
        """Return when all that was appended is durable, or raise JournalError."""


class MemoryJournal:
    def __init__(self, events: list[Event]) -> None:
        self.events = events

    def append(self, event: Event) -> None:
        self.events.append(event)

    async def durable(self) -> None:
        return None


async def _ignore(_: object) -> None:
    return None


@dataclass(frozen=True)
class Host:
    """How the place where a run runs differs from a bare process."""

    capabilities: Set[str] | None = None
    """An executor's, such as `tool:pay` and `label:gpu`. Without them a run never parks."""
    publish_token: Callable[[Token], Awaitable[None]] = _ignore
    announce: Callable[[StepWaiting], Awaitable[Signalled | None]] = _ignore
    """Told of each wait for a person or an event, once that is durable. It may answer at once."""


class UnknownValueError(Exception):
    """In a trial, something depends on an effect that was held back."""

    def __init__(self, reason: str, *, held: bool = False) -> None:
        super().__init__(reason)
        self.held = held


class RunContext:
    def __init__(
        self,
        state: RunState,
        journal: Journal,
        runtime: Runtime,
        host: Host,
        strands: Strands,
        kinds: "Mapping[str, CallKind | FlowKind]",
        past: Continuation | Rehearsal | None,
    ) -> None:
        self.state = state
        self.journal = journal
        self.runtime = runtime
        self.host = host
        self.strands = strands
        self.kinds = kinds
        self.past = past
        self.trial = past if isinstance(past, Rehearsal) else None
        self.continuation = past if isinstance(past, Continuation) else None
        self.has_history = bool(state.executions)
        """Whether a block may find steps that ended before it began: after a resume or a retry."""
        self._is_catching_up = self.has_history
        self.is_releasing = False
        self.is_leaving = False
        # In a trial: executions that follow a held effect, and checks that could not be tested.
        self.assumed: set[str] = set()
        self.undecided: list[str] = []
        self.calls_due: dict[str, float] = {}
        """When each call in flight must have ended, by the monotonic clock."""
        self._listeners: dict[str, asyncio.Future[None]] = {}

    def record(self, event: Event) -> None:
        if not self.is_leaving:
            self.state.apply(event)
            self.journal.append(seal(event, self.runtime.secrets))

    def receive(self, signal: Signalled) -> None:
        """Take in a signal that is already in the log."""
        self.state.apply(signal)
        for path, listener in self._listeners.items():
            if path not in self.state.waiting:
                wake(listener)

    async def require(self, needs: frozenset[str]) -> None:
        """Go on only if this host can and should; otherwise idle, so that the run moves."""
        if self._is_catching_up:
            # A failure on record must stop the run again before any strand makes a new call.
            await self.strands.lull()
            self._is_catching_up = False
        capabilities = self.host.capabilities
        if capabilities is not None and not needs <= capabilities:
            await self.strands.block(needs=needs)
        if self.is_releasing:
            await self.strands.block()

    async def signal_for(self, wait: StepWaiting) -> Signalled:
        execution = self.state.executions[wait.path]
        until = math.inf if wait.until is None else wait.until
        while execution.signal is None:
            if time.time() >= until:
                await self.send(Signalled(at=time.time(), action="expire", step=wait.path))
                continue
            listener = self._listeners[wait.path] = asyncio.get_running_loop().create_future()
            try:
                await self.strands.block(listener, until=until)
            finally:
                del self._listeners[wait.path]
        return execution.signal

    async def send(self, signal: Signalled) -> None:
        # Applied only once durable, since another's signal may reach the log first.
        self.journal.append(seal(signal, self.runtime.secrets))
        await self.journal.durable()
        self.receive(signal)
