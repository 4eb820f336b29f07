"""Every open run, and who holds it.

The board is a cache: tickets and heartbeats rebuild it. Whenever it is in doubt about a run it
assigns it again, since an executor learns the truth from the run's log, and the log is fenced.
"""

import heapq
import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from mendflow.allocation.placement import Executor, can_serve, objection, precedence, propose
from mendflow.model.allocation import BoardSummary, Capacity, Order, Released, Ticket, Waiting

# An order or a release was lost if so many heartbeats in a row leave the run out.
UNLISTED_BEATS = 4
SUSPECT_AFTER_LOSSES = 2
# Suspects that died together are tried again in this many groups, until one is left alone.
SUSPECT_GROUPS = 4
PROBATION_SECONDS = 1.0
OVERLOADED = 0.5
MOVE_AFTER_SECONDS = 1.0
# An executor that was slow once would otherwise never get the work that proves it quick.
FORGET_PACE_SECONDS = 5.0


@dataclass(eq=False)
class Entry:
    ticket: Ticket
    sequence: int
    holder: Executor | None = None
    held_since: float = 0.0
    unlisted: int = 0
    losses: int = 0
    company: int = 1
    is_convicted: bool = False
    is_moving: bool = False
    awaits_sequence: int = 0
    # Heaps cannot remove an item, so each carries the stamp that the entry had when it was added.
    stamp: int = 0
    is_queued: bool = False


# Runs to which the same objections apply queue together, so only each queue's head is looked at.
Lane = tuple[str, tuple[tuple[str, ...], ...], bool, bool]
Queued = tuple[int, int, int, str]


class Board:
    def __init__(self, term: int) -> None:
        self.term = term
        self.entries: dict[str, Entry] = {}
        self.executors: dict[str, Executor] = {}
        self._lanes: dict[Lane, list[Queued]] = {}
        self._timers: list[tuple[float, int, str]] = []
        self._running: Counter[str] = Counter()
        self._stamps = 0
        self._orders: list[tuple[str, Order]] = []

    def put(self, ticket: Ticket, sequence: int) -> None:
        entry = self.entries.setdefault(ticket.run, Entry(ticket, sequence))
        entry.ticket, entry.sequence = ticket, sequence
        if entry.holder is None:
            self._enqueue(entry)
        elif not ticket.parked:
            self._order(entry.holder, "check", entry)

    def release(self, released: Released, now: float) -> None:
        entry = self.entries.get(released.run)
        if entry is None or (entry.holder and entry.holder.id != released.executor):
            return
        if entry.holder and released.closed:
            entry.holder.note_pace(entry.ticket.workflow, now - entry.held_since, now)
        self._unhold(entry)
        entry.losses, entry.is_convicted = 0, False
        if released.closed and entry.sequence <= released.sequence:
            del self.entries[released.run]
        else:
            entry.awaits_sequence = released.sequence
            self._enqueue(entry)

    def hear(self, executor_id: str, capacity: Capacity, now: float) -> None:
        executor = self.executors.get(executor_id)
        if executor is None:
            executor = Executor(executor_id, capacity, frozenset())
            self.executors[executor_id] = executor
        executor.capacity, executor.capabilities = capacity, frozenset(capacity.capabilities)
        if capacity.blocked:
            return
        listed = set(capacity.runs)
        for run in listed - executor.runs:
            if entry := self.entries.get(run):
                self._reconcile(entry, executor, now)
        for entry in [self.entries[run] for run in executor.runs]:
            entry.unlisted = 0 if entry.ticket.run in listed else entry.unlisted + 1
            if entry.unlisted >= UNLISTED_BEATS:
                self._requeue(entry)
            elif (
                entry.losses and now - entry.held_since >= PROBATION_SECONDS and not entry.unlisted
            ):
                entry.losses, entry.is_convicted = 0, False
                executor.on_probation.pop(entry.ticket.run, None)
        if not executor.runs and now - executor.paced_at > FORGET_PACE_SECONDS:
            executor.pace.clear()
            executor.has_stalled = False
        self._relieve(executor, now)

    def lose(self, executor_id: str) -> None:
        if executor := self.executors.pop(executor_id, None):
            self.take_back(executor, list(executor.runs))

    def take_back(self, executor: Executor, runs: list[str], now: float = 0) -> None:
        lost, tried = executor.runs.intersection(runs), set(executor.on_probation)
        executor.has_stalled, executor.paced_at = True, now
        for entry in [self.entries[run] for run in lost]:
            group = tried if entry.ticket.run in tried else lost
            entry.losses += 1
            entry.company = math.ceil(len(group) / SUSPECT_GROUPS)
            entry.is_convicted = tried == {entry.ticket.run}
            self._requeue(entry)

    @property
    def next_timer(self) -> float | None:
        return self._timers[0][0] if self._timers else None

    def plan(self, now: float) -> list[tuple[str, Order]]:
        """Assign all that can be assigned, and return every order to send, with its executor."""
        while self._timers and self._timers[0][0] <= now:
            _, stamp, run = heapq.heappop(self._timers)
            if entry := self._current(run, stamp):
                entry.ticket = entry.ticket.model_copy(update={"parked": False, "needs": []})
                self._enqueue(entry)
        open_lanes = set(self._lanes)
        while heads := {lane: head for lane in open_lanes if (head := self._head(lane))}:
            lane = min(heads, key=lambda lane: self._precedence(heads[lane]))
            open_lanes = set(heads)
            if not self._place(heads[lane], now):
                open_lanes.remove(lane)
        orders, self._orders = self._orders, []
        return orders

    def summary(self) -> BoardSummary:
        queued = Counter(_lane(entry) for entry in self.entries.values() if entry.is_queued)
        heads = ((self._head(lane), count) for lane, count in queued.items())
        running = self._running.total()
        return BoardSummary(
            executors={one.id: one.capacity for one in self.executors.values()},
            running=running,
            parked=len(self.entries) - running - queued.total(),
            waiting=[self._explain(head, count) for head, count in heads if head],
        )

    def _place(self, entry: Entry, now: float) -> bool:
        for executor in propose(entry.ticket, self.executors.values()):
            if self._objection(entry, executor) is None:
                self._order(executor, "take", entry)
                self._hold(entry, executor, now)
                return True
        return False

    def _objection(self, entry: Entry, executor: Executor) -> str | None:
        company = entry.company if _is_suspect(entry) else None
        return objection(entry.ticket, executor, self._running, company=company)

    def _precedence(self, entry: Entry) -> tuple[int, ...]:
        return precedence(entry.ticket, entry.sequence, self._running)

    def _explain(self, entry: Entry, count: int) -> Waiting:
        ticket, missing = entry.ticket, []
        able = [one for one in self.executors.values() if can_serve(ticket, one)]
        if able:
            reason = self._objection(entry, able[0]) or "it is about to be assigned"
        elif ticket.needs:
            missing = sorted({need for needs in ticket.needs for need in needs})
            wanted = " or ".join(" and ".join(needs) for needs in ticket.needs)
            reason = f"no executor has {wanted}; start one with --tools or --label"
        else:
            reason = "no executor is running; start one with `mendflow serve executor`"
        return Waiting(workflow=ticket.workflow, runs=count, reason=reason, missing=missing)

    def _reconcile(self, entry: Entry, executor: Executor, now: float) -> None:
        """The executor says that it holds a run which the board does not have on it."""
        if entry.holder is None:
            self._hold(entry, executor, now)
        self._order(executor, "check", entry)

    def _relieve(self, busy: Executor, now: float) -> None:
        """Move runs off an overloaded executor for as long as that evens the load."""
        if busy.load_with(0) < OVERLOADED or len(self.executors) < 2:
            return
        staying = [self.entries[run] for run in busy.runs if not self.entries[run].is_moving]
        moving = len(busy.runs) - len(staying)
        for entry in staying:
            best = propose(entry.ticket, self.executors.values())[0]
            evens_out = best.load_with(moving + 1) <= busy.load_with(-moving - 1)
            is_settled = now - entry.held_since >= MOVE_AFTER_SECONDS
            if best is not busy and evens_out and is_settled and not self._objection(entry, best):
                entry.is_moving = True
                self._order(busy, "release", entry)
                moving += 1

    def _hold(self, entry: Entry, executor: Executor, now: float) -> None:
        self._dequeue(entry)
        entry.holder, entry.held_since, entry.unlisted = executor, now, 0
        if entry.ticket.admission:
            entry.ticket = entry.ticket.model_copy(update={"admission": None})
        executor.runs.add(entry.ticket.run)
        self._running[entry.ticket.workflow] += 1
        if _is_suspect(entry):
            executor.on_probation[entry.ticket.run] = entry.company

    def _unhold(self, entry: Entry) -> None:
        if holder := entry.holder:
            holder.runs.discard(entry.ticket.run)
            self._running[entry.ticket.workflow] -= 1
            holder.on_probation.pop(entry.ticket.run, None)
        entry.holder, entry.is_moving = None, False

    def _requeue(self, entry: Entry) -> None:
        """What its holder did with it is unknown, so it must be looked at, parked or not."""
        self._unhold(entry)
        entry.ticket = entry.ticket.model_copy(update={"parked": False, "needs": []})
        entry.awaits_sequence = 0
        self._enqueue(entry)

    def _enqueue(self, entry: Entry) -> None:
        self._dequeue(entry)
        ticket = entry.ticket
        if entry.sequence < entry.awaits_sequence:
            return
        if ticket.parked and ticket.until is not None:
            heapq.heappush(self._timers, (ticket.until, entry.stamp, ticket.run))
        if ticket.needs or not ticket.parked:
            entry.is_queued = True
            item = (-ticket.priority, entry.sequence, entry.stamp, ticket.run)
            heapq.heappush(self._lanes.setdefault(_lane(entry), []), item)

    def _dequeue(self, entry: Entry) -> None:
        self._stamps += 1
        entry.stamp, entry.is_queued = self._stamps, False

    def _head(self, lane: Lane) -> Entry | None:
        queue = self._lanes.get(lane, [])
        while queue:
            *_, stamp, run = queue[0]
            if entry := self._current(run, stamp):
                return entry
            heapq.heappop(queue)
        self._lanes.pop(lane, None)
        return None

    def _current(self, run: str, stamp: int) -> Entry | None:
        entry = self.entries.get(run)
        return entry if entry and entry.stamp == stamp else None

    def _order(
        self, executor: Executor, action: Literal["take", "check", "release"], entry: Entry
    ) -> None:
        order = Order(
            action=action,
            term=self.term,
            ticket=entry.ticket,
            sequence=entry.sequence,
            clock=executor.capacity.clock,
            convicted=entry.is_convicted,
        )
        self._orders.append((executor.id, order))


def _is_suspect(entry: Entry) -> bool:
    return entry.losses >= SUSPECT_AFTER_LOSSES


def _lane(entry: Entry) -> Lane:
    ticket = entry.ticket
    return (ticket.workflow, tuple(map(tuple, ticket.needs)), ticket.urgent, _is_suspect(entry))
