"""Who is alive, judged by heartbeats."""

import time
from collections.abc import Callable

from mendflow.model.allocation import Heartbeat

MISSED_BEATS = 3


class Liveness:
    """Time passes here only when the observer hears its own heartbeat come back.

    So an observer that is paused, overloaded or cut off from the broker blames nobody else.
    """

    def __init__(
        self, observer: str, patience: float, now: Callable[[], float] = time.monotonic
    ) -> None:
        self.clock = 0.0
        self.alive: dict[str, Heartbeat] = {}
        self._observer = observer
        self._patience = patience
        self._heard_at: dict[str, float] = {}
        self._now = now
        self._echoed_at = now()

    def hear(self, heartbeat: Heartbeat) -> list[Heartbeat]:
        """Take in a heartbeat, and return the last ones of those now known to be gone."""
        self.alive[heartbeat.id], self._heard_at[heartbeat.id] = heartbeat, self.clock
        gone = [heartbeat] if heartbeat.leaving else []
        if heartbeat.id == self._observer and not gone:
            # Beats that a stalled broker held back arrive at once, and count as one.
            echoed_at, self._echoed_at = self._echoed_at, self._now()
            self.clock += min(self._echoed_at - echoed_at, 2 * heartbeat.every)
            gone = [
                one
                for one in self.alive.values()
                if self.silence(one.id) >= max(self._patience, MISSED_BEATS * one.every)
            ]
        for one in gone:
            self.forget(one.id)
        return gone

    def silence(self, service_id: str) -> float:
        return self.clock - self._heard_at[service_id]

    def forget(self, service_id: str) -> None:
        self.alive.pop(service_id, None)
        self._heard_at.pop(service_id, None)
