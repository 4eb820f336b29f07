"""Tools that count their calls, and that a test can hold up or break."""

import asyncio
from collections import defaultdict
from typing import Any

import mendflow
from mendflow.model.failures import StepError

FAULTS = {
    "refused": lambda: mendflow.ToolError("no"),
    "busy": lambda: mendflow.ToolError("later", retryable=True),
    "broken": lambda: RuntimeError("half done"),
    "lost": lambda: StepError("connection", "it broke", retryable=True, outcome="unknown"),
}


class World:
    """`look` is a read, `put` idempotent and `send` a write. Each answers with its `x`."""

    def __init__(self):
        self.calls = []
        self.keys = []
        self.ended = []
        self.cancelled = []
        self._faults = defaultdict(list)
        self._gates = {}
        self._begun = defaultdict(asyncio.Event)
        effects = {"look": "read", "put": "idempotent", "send": "write"}
        self.tools = [self._tool(name, effect) for name, effect in effects.items()]

    def made(self, tool):
        return [x for name, x in self.calls if name == tool]

    def fail(self, x, *faults):
        """The next calls with this `x` meet these faults."""
        self._faults[repr(x)] += faults

    def hold(self, x, until=None):
        """Calls with this `x` wait for the returned event, or until one with `until` has begun."""
        gate = self._gates[repr(x)] = asyncio.Event() if until is None else self._begun[repr(until)]
        return gate

    async def begun(self, *xs):
        for x in xs:
            await self._begun[repr(x)].wait()

    def _tool(self, name, effect):
        @mendflow.tool(name=name, effect=effect)
        async def call(x: Any = None):
            self.calls.append((name, x))
            self.keys.append(mendflow.idempotency_key())
            self._begun[repr(x)].set()
            try:
                await (self._gates[repr(x)].wait() if repr(x) in self._gates else asyncio.sleep(0))
            except asyncio.CancelledError:
                self.cancelled.append(x)
                raise
            if self._faults[repr(x)]:
                raise FAULTS[self._faults[repr(x)].pop(0)]()
            self.ended.append(x)
            return x

        return call


async def settle():
    """Let every strand go as far as it can without time passing."""
    for _ in range(100):
        await asyncio.sleep(0)
