"""Feeds the board with tickets and heartbeats, and sends its orders.

Planners choose who does this by their heartbeats. Two may briefly think that they lead: executors
obey only the later term, and the run logs are fenced whatever happens.
"""

import asyncio
import logging
import time
from contextlib import suppress

from mendflow.adapters.bus import channels, layout, reading
from mendflow.adapters.bus.connection import BUS_ERRORS
from mendflow.allocation.board import Board
from mendflow.allocation.liveness import Liveness
from mendflow.model.allocation import (
    BoardSummary,
    ExecutorLost,
    Heartbeat,
    Nothing,
    Released,
    Ticket,
)
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

ALL_TICKETS = channels.TICKET.to(run=">")
BEAT_SECONDS = 0.7
# The monitor reports a lost executor much sooner. This is for when the monitor is down.
EXECUTOR_SILENCE_SECONDS = 6.0
PLANNER_SILENCE_SECONDS = 2.5
# How long a planner listens before it trusts its picture of who leads, or of who holds a run.
LISTEN_SECONDS = 1.2
RECOUNT_SECONDS = 5.0


class Dispatcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._liveness = Liveness(service.id, EXECUTOR_SILENCE_SECONDS)
        self._board: Board | None = None
        self._following: asyncio.Task[None] | None = None
        self._plans_from: float | None = None
        self._latest_term = self._followed_to = 0
        self._stirred = asyncio.Event()

    @property
    def is_leading(self) -> bool:
        return self._board is not None

    def attach(self) -> None:
        service = self._service
        service.beat_seconds = BEAT_SECONDS
        service.describe = lambda: {"term": self._board.term if self._board else 0}
        for peer in ("planner", "executor"):
            service.hear(channels.HEARTBEAT, self._on_heartbeat, service=peer)
        service.hear(channels.RELEASED, self._on_released)
        service.hear(channels.LOST, self._on_lost)
        service.answer(channels.BOARD, self._summarize, everyone=True)
        service.in_background(self._plan_when_stirred)
        service.in_background(self._find_strays)

    async def _on_heartbeat(self, heartbeat: Heartbeat) -> None:
        gone = self._liveness.hear(heartbeat)
        self._latest_term = max(self._latest_term, heartbeat.term)
        if heartbeat.service == "planner":
            self._review_leadership()
        if self._board:
            if heartbeat.capacity:
                self._board.hear(heartbeat.id, heartbeat.capacity, time.time())
            for one in gone:
                self._board.lose(one.id)
            self._stirred.set()

    async def _on_released(self, released: Released) -> None:
        if self._board:
            self._board.release(released, time.time())
            self._stirred.set()

    async def _on_lost(self, lost: ExecutorLost) -> None:
        executor = self._board.executors.get(lost.executor) if self._board else None
        if self._board and executor:
            logger.warning("%s is %s", lost.executor, "stalled" if lost.stalled else "lost")
            if lost.stalled:
                self._board.take_back(executor, lost.stalled, time.time())
            else:
                self._board.lose(lost.executor)
            self._stirred.set()

    async def _summarize(self, _: Nothing) -> BoardSummary | None:
        return self._board.summary() if self._board else None

    def _review_leadership(self) -> None:
        liveness = self._liveness
        if self._board:
            if self._latest_term > self._board.term or (self._following and self._following.done()):
                self._resign()
            return
        planners = [
            one
            for one in liveness.alive.values()
            if one.service == "planner" and liveness.silence(one.id) < PLANNER_SILENCE_SECONDS
        ]
        is_vacant = not any(one.term for one in planners if one.id != self._service.id)
        is_next = min((one.id for one in planners), default=None) == self._service.id
        if is_vacant and is_next and liveness.clock >= LISTEN_SECONDS:
            self._lead()

    def _lead(self) -> None:
        self._latest_term = max(self._latest_term + 1, time.time_ns() // 1_000_000)
        self._board, self._plans_from = Board(self._latest_term), None
        self._following = asyncio.create_task(self._follow_tickets(self._board))
        logger.info("%s assigns the runs now", self._service.id)

    def _resign(self) -> None:
        if self._following:
            self._following.cancel()
        self._board = None
        logger.info("%s no longer assigns the runs", self._service.id)

    async def _follow_tickets(self, board: Board) -> None:
        bus = self._service.bus
        async for entry in reading.follow(bus, layout.TICKETS.name, ALL_TICKETS):
            if entry is None:
                # Runs that were open before may be held; their executors will say so.
                waits = PLANNER_SILENCE_SECONDS if board.entries else 0
                self._plans_from = self._liveness.clock + waits
                continue
            ticket = await entry.read(bus, Ticket)
            board.put(_unvouched(ticket) if self._plans_from is None else ticket, entry.sequence)
            self._followed_to = entry.sequence
            self._stirred.set()

    async def _find_strays(self) -> None:
        """A broker that is killed may bring back tickets that had been closed."""
        bus = self._service.bus
        while True:
            await asyncio.sleep(RECOUNT_SECONDS)
            board = self._board
            if board is None or self._plans_from is None:
                continue
            with suppress(*BUS_ERRORS):
                stored = (await bus.js.stream_info(layout.TICKETS.name)).state
                if stored.messages > len(board.entries) and stored.last_seq <= self._followed_to:
                    for entry in await reading.scan(bus, layout.TICKETS.name, ALL_TICKETS):
                        ticket = await entry.read(bus, Ticket)
                        if ticket.run not in board.entries and entry.sequence <= stored.last_seq:
                            board.put(_unvouched(ticket), entry.sequence)

    async def _plan_when_stirred(self) -> None:
        timer: asyncio.TimerHandle | None = None
        while True:
            await self._stirred.wait()
            self._stirred.clear()
            board = self._board
            if not board or self._plans_from is None or self._liveness.clock < self._plans_from:
                continue
            # An order that is lost shows in the executor's heartbeats, and is given again.
            with suppress(*BUS_ERRORS):
                for executor, order in board.plan(time.time()):
                    await self._service.bus.send(channels.ORDER, order, id=executor)
            if timer:
                timer.cancel()
            if (due := board.next_timer) is not None:
                timer = asyncio.get_running_loop().call_later(due - time.time(), self._stirred.set)


def _unvouched(ticket: Ticket) -> Ticket:
    """An old ticket's run may have begun, so its executor must read the log."""
    return ticket.model_copy(update={"admission": None})
