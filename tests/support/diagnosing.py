"""Running a workflow on several cases, and diagnosing the first that fails."""

from dataclasses import dataclass
from functools import partial

from hypothesis import strategies as st

from mendflow.diagnosis import Profile, diagnose, refine, trace_of
from mendflow.engine.trial import run_trial
from mendflow.local import new_task, run_task
from tests.support.running import runtime_with, workflow_of

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=8),
    lambda parts: (
        st.lists(parts, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "items", "in", "x y", "é"]), parts, max_size=3)
    ),
    max_leaves=8,
)


@dataclass
class Runs:
    traces: list
    logs: list
    provided: dict

    @property
    def failed(self):
        return next(trace for trace in self.traces if trace.status == "failed")

    @property
    def profile(self):
        profile = Profile()
        for trace in self.traces:
            profile.learn(trace)
        return profile

    def diagnosis(self, **evidence):
        return diagnose(self.failed, **{"others": self.traces} | evidence)

    async def refined(self, **evidence):
        logs = [self.logs[self.traces.index(self.failed)]]
        async with runtime_with(**self.provided) as runtime:
            trial = partial(run_trial, runtime=runtime)
            return await refine(
                self.failed, logs=logs, run_trial=trial, others=self.traces, **evidence
            )


async def runs_of(text, *cases, **provided):
    """A case is its inputs, or a pair of inputs and expected outputs."""
    workflow = workflow_of(text)
    called = {name: workflow_of(one, name) for name, one in provided.get("called", {}).items()}
    tasks = [new_task(workflow, *(c if isinstance(c, tuple) else [c])) for c in cases]
    async with runtime_with(**provided) as runtime:
        logs = [await run_task(workflow, task, runtime) for task in tasks]
    return Runs([trace_of(log, workflow, called) for log in logs], logs, provided)


def verdict(diagnosis):
    return diagnosis.step, diagnosis.cause
