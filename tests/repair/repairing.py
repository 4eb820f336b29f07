"""Repairing workflow text with the real engine, and running what comes of it."""

from dataclasses import dataclass
from functools import partial
from textwrap import dedent

from mendflow.engine.trial import run_trial
from mendflow.formats.patching import diff_of, patch_text
from mendflow.local import new_task, run_task
from mendflow.model.repair import RepairReport
from mendflow.repair import RecordedCase, repair
from tests.support.running import run_yaml, runtime_with, workflow_of


@dataclass
class Repaired:
    report: RepairReport
    before: str
    provided: dict

    @property
    def verdict(self):
        return self.report.verdict

    @property
    def text(self):
        assert self.report.patch, self.report.reason
        return patch_text(self.before, self.report.patch)

    @property
    def added(self):
        lines = diff_of(self.before, self.text).splitlines()[2:]
        return [line[1:].strip() for line in lines if line.startswith("+")]

    async def outputs(self, **inputs):
        """What a verified patch gives for a case that the repair never saw."""
        assert self.verdict == "verified", (self.report.reason, self.report.patch)
        return (await run_yaml(self.text, inputs, **self.provided)).outputs


async def repaired(text, cases, *, effects=False, provided=None, **options):
    """Each case is its inputs, or a pair of its inputs and what is expected."""
    text, provided = f"mendflow: 1\nname: test\n{dedent(text).lstrip()}", provided or {}
    workflow = workflow_of(text)
    pairs = [case if isinstance(case, tuple) else (case, None) for case in cases]
    tasks = [new_task(workflow, *pair) for pair in pairs]
    called = {name: workflow_of(one, name) for name, one in provided.get("called", {}).items()}
    async with runtime_with(**provided) as runtime:
        recorded = [
            RecordedCase(task, [await run_task(workflow, task, runtime)] if effects else [])
            for task in tasks
        ]
        trials = partial(run_trial, runtime=runtime)
        report = await repair(workflow, recorded, trials, called=called, **options)
    return Repaired(report, text, provided)
