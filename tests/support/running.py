"""Running workflow text through the real engine, in memory."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from textwrap import dedent

from mendflow.adapters.runtime import open_runtime
from mendflow.engine.context import Host, MemoryJournal
from mendflow.engine.recording import Continuation, Recording
from mendflow.engine.run import Run, admit, run_in_memory
from mendflow.engine.sealing import unseal
from mendflow.engine.secrets import Secrets
from mendflow.engine.state import RunState
from mendflow.formats.workflow_file import parse_workflow
from mendflow.local import new_task, result_of
from mendflow.model.events import Fork, Settlement, Signalled
from mendflow.model.identity import RunId
from mendflow.model.settings import Settings
from mendflow.model.workflow import Workflow


def workflow_of(text, name="test"):
    """The lines `mendflow:` and `name:` may be left out."""
    if isinstance(text, Workflow):
        return text
    text = dedent(text)
    if "mendflow: 1" not in text:
        text = f"mendflow: 1\nname: {name}\n{text}"
    return parse_workflow(text, f"{name}.yaml")


@dataclass
class Ran:
    workflow: Workflow
    events: list
    earlier: tuple = ()
    """The failed runs that it continues."""

    def upto(self, type, path=None):
        """How many events there are up to and with the first one like this."""
        return next(
            number
            for number, event in enumerate(self.events, 1)
            if event.type == type and path in (None, getattr(event, "path", None))
        )

    @property
    def result(self):
        return result_of(self.events)

    @property
    def state(self):
        return RunState.of(self.events)

    @property
    def steps(self):
        return self.state.executions

    @property
    def outputs(self):
        assert self.result.status == "succeeded", self.result.error
        return self.result.outputs

    @property
    def error(self):
        assert self.result.status == "failed", self.result
        return self.result.error


class _Library:
    def __init__(self, called):
        self._called = {name: workflow_of(text, name) for name, text in called.items()}

    async def find(self, name, version):
        return self._called[name], None


@asynccontextmanager
async def runtime_with(*, tools=(), called=None, secrets=None, settings=None, **ports):
    """`called` maps names to workflow text; `ports` replace fields of Runtime, such as `chat`."""
    library = _Library(called or {})
    async with open_runtime(settings or Settings(), library, tools=tools) as runtime:
        yield replace(runtime, secrets=Secrets(secrets), **ports)


async def run_yaml(text, inputs=None, *, expected=None, host=None, **provided):
    workflow = workflow_of(text)
    admitted = admit(new_task(workflow, inputs or {}, expected))
    async with runtime_with(**provided) as runtime:
        return Ran(workflow, await run_in_memory(workflow, admitted, runtime, host))


async def resume(ran, upto=None, *, signals=(), host=None, **provided):
    """Go on from the first `upto` events of a log, as another executor would after a crash."""
    journal = MemoryJournal([*ran.events[:upto], *signals])
    async with runtime_with(**provided) as runtime:
        past = _continuation(ran, runtime.secrets) if ran.earlier else None
        await Run(ran.workflow, journal.events, journal, runtime, host, past).drive()
    return replace(ran, events=journal.events)


async def finish_on(text, *earlier, by_person=False, settled=None, host=None, **provided):
    """Continue a task's failed runs, oldest first, on another version of the workflow."""
    last = earlier[-1].events[0]
    settled = {path: Settlement(**word) for path, word in (settled or {}).items()}
    fork = Fork(of=last.run, by_person=by_person, settled=settled)
    run = str(RunId.parse(last.run).following())
    admitted = admit(last.task).model_copy(update={"run": run, "fork": fork})
    return await resume(Ran(workflow_of(text), [admitted], earlier), host=host, **provided)


def _continuation(ran, secrets):
    fork = ran.events[0].fork
    runs = [RunState.of(unseal(event, secrets) for event in one.events) for one in ran.earlier]
    return Continuation(Recording(runs, fork), ran.workflow, by_person=fork.by_person)


def executor(*capabilities):
    """A host on which runs park."""
    return Host(frozenset(capabilities))


def signal(action, step=None, data=None):
    return Signalled(at=time.time(), action=action, step=step, data=data)


@asynccontextmanager
async def driving(text, inputs=None, *, host=None, journal=MemoryJournal, **provided):
    """Yields the `Run`, the task that drives it and the `Ran`, for a test to act meanwhile."""
    workflow = workflow_of(text)
    ran = Ran(workflow, [admit(new_task(workflow, inputs or {}))])
    async with runtime_with(**provided) as runtime:
        run = Run(workflow, ran.events, journal(ran.events), runtime, host)
        driver = asyncio.create_task(run.drive())
        try:
            yield run, driver, ran
        finally:
            run.abandon()
            await asyncio.gather(driver, return_exceptions=True)
