"""The workflows that a workflow calls, at any depth."""

from contextlib import suppress

from mendflow.engine.ports import Library
from mendflow.model.failures import StepError
from mendflow.model.steps import CallStep
from mendflow.model.workflow import Workflow, walk


async def called_by(workflow: Workflow, library: Library) -> dict[str, Workflow]:
    """One that is missing is left out, since the run that needs it says so."""
    called: dict[str, Workflow] = {}
    callers = [workflow]
    for caller in callers:
        for _, step in walk(caller.steps):
            if isinstance(step, CallStep) and step.workflow not in (*called, workflow.name):
                with suppress(StepError):
                    called[step.workflow], _ = await library.find(step.workflow, None)
                    callers.append(called[step.workflow])
    return called
