"""The `mendflow` command with a simpler policy in the planner: POLICY=static or round-robin.

Both deal the runs out in equal shares, and deal a lost executor's out again, so that both finish.
Round-robin also deals all the queued runs again when an executor joins.
"""

import os
import sys
from itertools import count

from mendflow.allocation.board import Board, Entry
from mendflow_services.cli.main import main
from mendflow_services.planner import dispatch


class DealingBoard(Board):
    def __init__(self, term: int) -> None:
        super().__init__(term)
        self._turns = count()
        self._hands: list[str] = []

    def put(self, ticket, sequence) -> None:
        if not self.entries:
            self._hands = sorted(self.executors)
        super().put(ticket, sequence)

    def hear(self, executor_id, capacity, now) -> None:
        is_new = executor_id not in self.executors
        own = {"capabilities": [*capacity.capabilities, executor_id]}
        super().hear(executor_id, capacity.model_copy(update=own), now)
        if is_new and os.environ["POLICY"] == "round-robin":
            self._hands = sorted(self.executors)
            self._deal_again(lambda entry: True)

    def lose(self, executor_id) -> None:
        self._hands = [hand for hand in self._hands if hand != executor_id]
        super().lose(executor_id)
        self._deal_again(lambda entry: entry.ticket.needs == [[executor_id]])

    def _relieve(self, busy, now) -> None:
        """Neither baseline moves a run that has begun."""

    def _deal_again(self, chosen) -> None:
        for entry in self.entries.values():
            if entry.is_queued and chosen(entry):
                self._enqueue(entry)

    def _enqueue(self, entry: Entry) -> None:
        if self._hands:
            hand = self._hands[next(self._turns) % len(self._hands)]
            entry.ticket = entry.ticket.model_copy(update={"needs": [[hand]]})
        super()._enqueue(entry)


if __name__ == "__main__":
    if os.environ["POLICY"] != "mendflow":
        dispatch.Board = DealingBoard
    sys.exit(main())
