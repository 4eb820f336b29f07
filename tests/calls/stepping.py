"""Runs a workflow of one step, called `it`, through the real engine."""

import json
from dataclasses import dataclass, field, replace

from mendflow.engine.context import Host, MemoryJournal
from mendflow.engine.run import Run, admit
from mendflow.local import new_task
from tests.support.running import Ran, runtime_with, workflow_of


@dataclass
class RanStep(Ran):
    tokens: list = field(default_factory=list)

    @property
    def value(self):
        return self.outputs["value"]

    @property
    def failure(self):
        assert self.error
        return self.events[-1].failure

    def of_type(self, name):
        return [event for event in self.events if event.type == name]


async def run_step(step, inputs=None, *, budget=None, events=None, tools=None, **provided):
    """`tools` maps names to `Tool`s. With `events`, the run goes on from that log."""
    document = {
        "inputs": {name: {} for name in inputs or {}},
        "steps": {"it": step},
        "outputs": {"value": "${{ steps.it }}"},
    }
    document |= {"budget": budget} if budget else {}
    workflow = workflow_of("\n".join(f"{k}: {json.dumps(v)}" for k, v in document.items()))
    tokens = []

    async def publish(token):
        tokens.append(token)

    log = list(events or [admit(new_task(workflow, inputs or {}))])
    async with runtime_with(**provided) as runtime:
        runtime = replace(runtime, tools=tools or {})
        await Run(workflow, log, MemoryJournal(log), runtime, Host(publish_token=publish)).drive()
    return RanStep(workflow, log, tokens=tokens)
