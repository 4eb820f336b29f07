"""The processes that may be struck, and the strikes."""

import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from random import Random

from mendflow import MendflowError
from mendflow.adapters.bus import layout
from mendflow.adapters.bus.connection import BUS_ERRORS
from tests.support.cluster import Cluster, eventually

SABOTEUR = [sys.executable, "-P", str(Path(__file__).with_name("saboteur.py"))]
# Long enough for a paused process to be taken for dead.
PAUSE_SECONDS = 4.0
SETTLE_SECONDS = 150


class Fleet:
    """Keeps `replicas` of each service alive. It never strikes a service that another started."""

    def __init__(
        self, cluster: Cluster, random: Random, replicas: Mapping[str, int], env: Mapping[str, str]
    ) -> None:
        self._cluster, self._random, self._replicas, self._env = cluster, random, replicas, env
        self._pids: set[int] = set()

    def strike(self, how: str, whom: str, point: str = "") -> None:
        if how == "crash":
            self._crash(whom, point)
            return
        cluster = self._cluster
        victim = self._random.choice(cluster.brokers if whom == "broker" else self._alive(whom))
        if how == "kill":
            cluster.kill(victim)
            time.sleep(self._random.uniform(0, 2))
        else:
            os.kill(victim.pid, signal.SIGSTOP)
            time.sleep(PAUSE_SECONDS)
            os.kill(victim.pid, signal.SIGCONT)

    def replenish(self) -> None:
        cluster = self._cluster
        for node, broker in enumerate(cluster.brokers):
            if broker.poll() is not None:
                cluster.start_broker(node)
        started = [
            self._spawn(service)
            for service, wanted in self._replicas.items()
            for _ in range(wanted - len(self._alive(service)))
        ]
        cluster.await_running(*started)

    def settle(self) -> None:
        """Wait for the open runs to end. The audit names those that never do."""

        async def backlog(bus) -> int:
            streams = (layout.TASKS, layout.TICKETS)
            return sum([(await bus.js.stream_info(one.name)).state.messages for one in streams])

        def is_empty() -> bool:
            return not despite_outages(lambda: self._cluster.on_bus(backlog))

        with suppress(AssertionError):
            eventually(is_empty, SETTLE_SECONDS, every=0.5)

    def _alive(self, service: str) -> list:
        return [one for one in self._cluster.alive(service) if one.pid in self._pids]

    def _crash(self, service: str, point: str) -> None:
        doomed = self._spawn(service, CRASH_AT=f"{point}:{self._random.randint(1, 8)}")
        eventually(lambda: doomed.poll() is not None)
        assert doomed.returncode == 9, self._cluster.log[-2000:]

    def _spawn(self, service: str, **env: str):
        process = self._cluster.spawn(service, env={**self._env, **env}, program=SABOTEUR)
        self._pids.add(process.pid)
        return process


def despite_outages(action: Callable):
    def attempt():
        with suppress(MendflowError, *BUS_ERRORS):
            return [action()]

    return eventually(attempt, SETTLE_SECONDS, every=0.2)[0]
